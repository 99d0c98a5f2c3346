#include "compiler/driver/run_passes.h"

#include <filesystem>

#include "base/files/file.h"

namespace ingot {
namespace {

Status Dump(mlir::ModuleOp module, const std::string& directory, size_t number,
            std::string_view name) {
  INGOT_RETURN_IF_ERROR(CreateDumpDirectory(directory));
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, mlir::OpPrintingFlags().enableDebugInfo().useLocalScope());
  return WriteFile(std::format("{}/{:02}-{}.mlir", directory, number, name), AsBytes(text + "\n"));
}

}  // namespace

Status CreateDumpDirectory(const std::string& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) return BadInput("--dump-ir: cannot create '{}': {}", directory, error.message());
  return {};
}

void RunPassesBeforeSharding(mlir::ModuleOp module, const PassOptions& options) {
  for (const Pass& pass : Pipeline()) {
    if (pass.rewrite == Shard) return;
    if (pass.is_optimization && !options.optimize) continue;
    for (const auto function : RunningFunctions(module)) pass.Run(function, options);
  }
}

Status RunPasses(mlir::ModuleOp module, const PassOptions& options,
                 const std::optional<std::string>& dump_directory) {
  if (dump_directory) INGOT_RETURN_IF_ERROR(Dump(module, *dump_directory, 0, "import"));
  for (const auto [i, pass] : llvm::enumerate(Pipeline())) {
    if (pass.is_optimization && !options.optimize) continue;
    for (const auto function : RunningFunctions(module)) pass.Run(function, options);
    if (dump_directory) INGOT_RETURN_IF_ERROR(Dump(module, *dump_directory, i + 1, pass.name));
  }
  return {};
}

}  // namespace ingot
