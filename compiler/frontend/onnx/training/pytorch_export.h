// What the metadata of torch.onnx.export still tells of the module that a file was made from.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_TRAINING_PYTORCH_EXPORT_H_
#define INGOT_COMPILER_FRONTEND_ONNX_TRAINING_PYTORCH_EXPORT_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

inline bool IsFromPyTorch(const Model& model) { return model.producer == "pytorch"; }

// A line of the exported program's signature: "p_fc_weight: PARAMETER target='fc.weight'".
struct SignatureEntry {
  std::string_view placeholder;
  std::string_view kind;
  std::string_view target;
  bool is_persistent;
};

// Empty for a file of the TorchScript exporter.
std::vector<SignatureEntry> ReadExportSignature(const Model& model);

// "PARAMETER", "BUFFER", ... for each initializer that the exporter has marked.
std::map<std::string_view, std::string_view> KindsOfInitializers(const Model& model);

// The positional arguments of the call that a node was made from, if it called `function`, which
// reads like "embedding.default".
std::optional<Names> ArgumentsOfCall(const NodeDef& node, std::string_view function);

// Whether a batch norm's module was in evaluation mode.
bool WasInEvaluationMode(const NodeDef& node);

// Puts Ingot's own operators where the module called `detach`, or had a `padding_idx`.
void RestoreStoppedGradients(GraphDef& graph);

// The exporter keeps only one name of an embedding that is tied to the last layer. This gives the
// other, by that one, where there is no doubt about the two.
std::map<std::string, std::vector<std::string>> FindTiedNames(const Model& model);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_TRAINING_PYTORCH_EXPORT_H_
