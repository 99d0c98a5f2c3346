#include "compiler/frontend/open_model.h"

#include <filesystem>

#include "base/option.h"
#include "compiler/frontend/model_folder.h"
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
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return open_onnx(path);
  INGOT_ASSIGN_OR_RETURN(const std::string file, FindModelIn(path));
  return open_onnx(file);
}

}  // namespace ingot
