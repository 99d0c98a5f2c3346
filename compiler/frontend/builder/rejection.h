// How a front end gives up on a model. The exception never leaves it.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_REJECTION_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_REJECTION_H_

#include <format>
#include <stdexcept>
#include <utility>

#include "base/status.h"

namespace ingot::frontend {

class Rejection : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void Reject(std::format_string<Args...> format, Args&&... args) {
  throw Rejection(std::format(format, std::forward<Args>(args)...));
}

template <typename T>
T ValueOrReject(Result<T> result) {
  if (!result.ok()) throw Rejection(result.status().message());
  return *std::move(result);
}

// Turns what `import` throws into a status.
template <typename Import>
Result<std::invoke_result_t<Import>> CatchRejection(const std::string& path, Import import) {
  try {
    return import();
  } catch (const Rejection& rejection) {
    return BadInput("{}", rejection.what());
  } catch (const std::exception& error) {
    return Failed("cannot import '{}': {}", path, error.what());
  }
}

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_REJECTION_H_
