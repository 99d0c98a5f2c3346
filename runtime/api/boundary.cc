#include "runtime/api/boundary.h"

#include <exception>
#include <new>

#include "base/version.h"
#include "runtime/api/spelling.h"

struct ingot_error {
  ingot::Status status;
};

namespace ingot::api {
namespace {

static_assert(INGOT_FAILED == static_cast<int>(StatusCode::kFailed) &&
              INGOT_BAD_INPUT == static_cast<int>(StatusCode::kBadInput) &&
              INGOT_DEADLINE == static_cast<int>(StatusCode::kDeadline));

// The one error that needs no allocation.
ingot_error out_of_memory{{StatusCode::kFailed, "out of memory"}};

}  // namespace

Status CheckPresent(std::string_view function, std::initializer_list<Required> arguments) {
  for (const auto& [name, pointer] : arguments) {
    if (pointer == nullptr) return BadInput("{}: '{}' is a null pointer", function, name);
  }
  return {};
}

ingot_error* ToError(const Status& status) {
  return status.ok() ? nullptr : new ingot_error{{status.code(), ForCaller(status.message())}};
}

ingot_error* CurrentError() noexcept try {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::exception& error) {
    return ToError(Failed("{}", error.what()));
  }
} catch (...) {
  return &out_of_memory;
}

}  // namespace ingot::api

const char* ingot_version() { return ingot::kVersion.begin(); }

int ingot_error_code(const ingot_error* error) {
  return error != nullptr ? static_cast<int>(error->status.code()) : INGOT_OK;
}

const char* ingot_error_message(const ingot_error* error) {
  return error != nullptr ? error->status.message().c_str() : "";
}

void ingot_error_free(ingot_error* error) {
  if (error != &ingot::api::out_of_memory) delete error;
}
