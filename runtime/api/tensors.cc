#include "runtime/api/tensors.h"

#include <optional>

namespace ingot::api {

Result<TensorView> ViewOf(const ingot_tensor& tensor) {
  if (tensor.name == nullptr) return BadInput("a tensor's name is a null pointer");
  const std::optional<ElementType> type = ElementTypeNumbered(tensor.type);
  if (!type) return BadInput("tensor '{}': {} is no ingot_type", tensor.name, tensor.type);
  if (tensor.rank < 0) return BadInput("tensor '{}': its rank is {}", tensor.name, tensor.rank);
  if (tensor.rank > 0 && tensor.shape == nullptr) {
    return BadInput("tensor '{}': its shape is a null pointer", tensor.name);
  }
  if (tensor.bytes > 0 && tensor.data == nullptr) {
    return BadInput("tensor '{}': its data is a null pointer", tensor.name);
  }
  return TensorView{tensor.name, *type, std::span(tensor.shape, tensor.rank),
                    std::span(static_cast<const std::byte*>(tensor.data), tensor.bytes)};
}

Result<std::span<const TensorView>> CallTensors::TakeInputs(const ingot_tensor* inputs,
                                                            size_t count) {
  if (count > 0 && inputs == nullptr) return BadInput("the array of inputs is a null pointer");
  inputs_.clear();
  for (size_t i = 0; i < count; ++i) {
    INGOT_ASSIGN_OR_RETURN(inputs_.emplace_back(), ViewOf(inputs[i]));
  }
  return std::span<const TensorView>(inputs_);
}

void CallTensors::SetOutputs(std::span<const TensorView> outputs) {
  outputs_.clear();
  for (const TensorView& output : outputs) outputs_.push_back(TensorOf(output));
}

ingot_tensor TensorOf(const TensorView& view) {
  return {view.name.begin(),
          static_cast<ingot_type>(view.type),
          static_cast<int32_t>(view.shape.size()),
          view.shape.data(),
          view.data.data(),
          view.data.size()};
}

}  // namespace ingot::api

const char* ingot_type_name(ingot_type type) {
  const std::optional<ingot::ElementType> known = ingot::ElementTypeNumbered(type);
  // The names are literals, so each ends in a null.
  return known ? Name(*known).begin() : nullptr;
}

size_t ingot_type_size(ingot_type type) {
  const std::optional<ingot::ElementType> known = ingot::ElementTypeNumbered(type);
  return known ? ByteSize(*known) : 0;
}
