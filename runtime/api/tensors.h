// Between the caller's tensors and the runtime's.

#ifndef INGOT_RUNTIME_API_TENSORS_H_
#define INGOT_RUNTIME_API_TENSORS_H_

#include <cstddef>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"
#include "runtime/api/include/ingot.h"

namespace ingot::api {

// Checks what the runtime cannot: the pointers, the rank and the number of the type.
Result<TensorView> ViewOf(const ingot_tensor& tensor);
// The view's name ends in a null.
ingot_tensor TensorOf(const TensorView& view);

// The tensors of one call after another. It allocates only for more than it has held before.
class CallTensors {
 public:
  Result<std::span<const TensorView>> TakeInputs(const ingot_tensor* inputs, size_t count);

  // Each name ends in a null.
  void SetOutputs(std::span<const TensorView> outputs);

  // Empty unless the last run succeeded.
  std::span<const ingot_tensor> outputs() const { return outputs_; }

 private:
  std::vector<TensorView> inputs_;
  std::vector<ingot_tensor> outputs_;
};

}  // namespace ingot::api

#endif  // INGOT_RUNTIME_API_TENSORS_H_
