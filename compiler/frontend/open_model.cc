#include "compiler/frontend/open_model.h"

#include "base/option.h"
#include "compiler/frontend/onnx/onnx_file.h"
#include "compiler/frontend/text/text_file.h"

namespace ingot {

Result<std::unique_ptr<ModelFile>> OpenModel(const std::string& path,
                                             const std::optional<std::string>& weights,
                                             std::span<const std::string> op_libraries) {
  const auto open_onnx = [&](const std::string& file) {
    return frontend::onnx::OpenOnnx(file, op_libraries);
  };
  if (path.ends_with(".mlir")) return frontend::OpenText(path, weights, open_onnx);
  if (weights) {
    return BadInput(
        "{} is for a graph in text, and '{}' has its own; compile it as it is, and give the bundle "
        "other weights when it is loaded",
        Option("weights"), path);
  }
  return open_onnx(path);
}

}  // namespace ingot
