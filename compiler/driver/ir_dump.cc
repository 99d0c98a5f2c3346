#include "compiler/driver/ir_dump.h"

#include <filesystem>

#include "base/files/file.h"
#include "base/option.h"
#include "mlir/Pass/PassInstrumentation.h"

namespace ingot {
namespace {

Status Dump(mlir::ModuleOp module, const std::string& directory, size_t number,
            std::string_view name) {
  // A compile with other flags may have given this pass another number.
  const std::string suffix = std::format("-{}.mlir", name);
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator(directory, ignored)) {
    const std::string other = file.path().filename();
    if (other.find_first_not_of("0123456789") == 2 && other.substr(2) == suffix) {
      std::filesystem::remove(file, ignored);
    }
  }
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, mlir::OpPrintingFlags().enableDebugInfo().useLocalScope());
  return WriteFile(std::format("{}/{:02}-{}.mlir", directory, number, name), AsBytes(text + "\n"));
}

class Dumper : public mlir::PassInstrumentation {
 public:
  Dumper(std::string directory, Status& status)
      : directory_(std::move(directory)), status_(status) {}

  void runAfterPass(mlir::Pass* pass, mlir::Operation* module) override {
    if (!status_.ok()) return;
    status_ = Dump(mlir::cast<mlir::ModuleOp>(module), directory_, ++passes_, pass->getArgument());
  }

 private:
  std::string directory_;
  Status& status_;
  size_t passes_ = 0;
};

}  // namespace

Status CreateDumpDirectory(const std::string& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error)
    return BadInput("{}: cannot create '{}': {}", Option("dump-ir"), directory, error.message());
  return {};
}

Status RunPipelineWithDumps(mlir::ModuleOp module, const PipelineOptions& options,
                            const std::string& directory) {
  INGOT_RETURN_IF_ERROR(CreateDumpDirectory(directory));
  Status dumped = Dump(module, directory, 0, "import");
  INGOT_RETURN_IF_ERROR(RunPasses(module, [&](mlir::PassManager& passes) {
    passes.addInstrumentation(std::make_unique<Dumper>(directory, dumped));
    AddPipeline(passes, options);
  }));
  return dumped;
}

}  // namespace ingot
