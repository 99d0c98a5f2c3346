// Calls the programs of test_bundle.h.

#ifndef INGOT_RUNTIME_TESTING_TEST_CALLER_H_
#define INGOT_RUNTIME_TESTING_TEST_CALLER_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/context.h"

namespace ingot {

class TestCaller {
 public:
  // Runs on `n` rows whose elements are all `x`, and returns the error's message.
  std::string Call(int64_t n, float x, const std::vector<int64_t>& rows) {
    const std::vector<float> data(4 * n, x);
    const std::vector<int64_t> x_shape = {n, 4};
    const std::vector<int64_t> rows_shape = {std::ssize(rows)};
    const std::vector<TensorView> inputs = {
        {"x", ElementType::kF32, x_shape, std::as_bytes(std::span(data))},
        {"rows", ElementType::kI64, rows_shape, std::as_bytes(std::span(rows))}};
    const auto result = context->Run(inputs, step_times);
    if (result.ok()) outputs = *result;
    code = result.status().code();
    return result.status().message();
  }

  std::vector<float> Values(size_t output) const {
    const Bytes bytes = outputs[output].data;
    const std::span values(reinterpret_cast<const float*>(bytes.data()),
                           bytes.size() / sizeof(float));
    return {values.begin(), values.end()};
  }

  std::unique_ptr<Context> context;
  std::vector<std::chrono::nanoseconds> step_times;

  // Of the last call.
  StatusCode code = StatusCode::kOk;
  std::span<const TensorView> outputs;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_TESTING_TEST_CALLER_H_
