// What every function of the C API does at the library's edge: it checks pointers, and lets no
// exception out.

#ifndef INGOT_RUNTIME_API_BOUNDARY_H_
#define INGOT_RUNTIME_API_BOUNDARY_H_

#include <initializer_list>
#include <string_view>

#include "base/status.h"
#include "runtime/api/fork_guard.h"
#include "runtime/api/include/ingot.h"

namespace ingot::api {

// A pointer that must not be null.
struct Required {
  std::string_view name;
  const void* pointer;
};

Status CheckPresent(std::string_view function, std::initializer_list<Required> arguments);

// Null for success.
ingot_error* ToError(const Status& status);
// For the exception that is being handled.
ingot_error* CurrentError() noexcept;

template <typename Body>
ingot_error* Guarded(std::string_view function, std::initializer_list<Required> arguments,
                     const Body& body) noexcept try {
  const Status present = CheckPresent(function, arguments);
  return ToError(present.ok() ? body() : present);
} catch (...) {
  return CurrentError();
}

// Frees a handle.
template <typename Handle>
void Free(Handle* handle) {
  const ForkGuard guard;
  delete handle;
}

}  // namespace ingot::api

#endif  // INGOT_RUNTIME_API_BOUNDARY_H_
