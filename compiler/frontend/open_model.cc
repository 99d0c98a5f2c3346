#include "compiler/frontend/open_model.h"

#include "base/option.h"
#include "compiler/frontend/onnx/onnx_file.h"
#include "compiler/frontend/text/text_file.h"

namespace ingot {

Result<std::unique_ptr<ModelFile>> OpenModel(const std::string& path,
                                             const std::optional<std::string>& weights) {
  if (path.ends_with(".mlir")) return frontend::OpenText(path, weights, frontend::onnx::OpenOnnx);
  if (weights) {
    return BadInput(
        "{} is for a graph in text, and '{}' has its own; compile it as it is, and give the bundle "
        "other weights when it is loaded",
        Option("weights"), path);
  }
  return frontend::onnx::OpenOnnx(path);
}

}  // namespace ingot
