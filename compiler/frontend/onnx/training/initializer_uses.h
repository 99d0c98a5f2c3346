// What an initializer's values and readers show of its purpose.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_TRAINING_INITIALIZER_USES_H_
#define INGOT_COMPILER_FRONTEND_ONNX_TRAINING_INITIALIZER_USES_H_

#include <map>
#include <string_view>

#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

// How the nodes of a graph use one initializer, directly or through Identity and Transpose.
struct Uses {
  int64_t count = 0;
  const NodeDef* as_statistic = nullptr;
  bool in_layer = false;  // As a layer's weight or bias.
  bool in_normalization = false;
  bool as_table = false;
  std::string_view bias_of;  // The weight of the matmul that it is added to.
};

// Has no entry for one that no node reads.
std::map<std::string_view, Uses> FindUses(const GraphDef& graph);

// Whether it is readable, and of an ordinary type of floats.
bool HoldsFloats(const StoredTensor& tensor);
bool IsUniform(const HostTensor& tensor);
bool IsMaskToAdd(const HostTensor& tensor);
bool IsMaskToMultiply(const HostTensor& tensor);
bool AreTransposes(const HostTensor& a, const HostTensor& b);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_TRAINING_INITIALIZER_USES_H_
