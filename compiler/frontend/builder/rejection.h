// How the importer gives up on a model. ImportOnnx turns the exception into a Status.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_REJECTION_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_REJECTION_H_

#include <format>
#include <stdexcept>
#include <utility>

#include "base/status.h"

namespace ingot::onnx {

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

}  // namespace ingot::onnx

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_REJECTION_H_
