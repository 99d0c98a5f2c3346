#include "tools/compiler/compile_files.h"

#include <filesystem>

#include "base/option.h"
#include "compiler/frontend/model_file.h"
#include "compiler/frontend/model_folder.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// A dump has a folder for each target, and in that one for each entry point.
constexpr int kDumpDepth = 2;

// "07-fuse.mlir", or the source of a CUDA kernel.
bool IsNamedLikeADump(const fs::path& path) {
  const bool is_numbered = path.filename().string().find_first_not_of("0123456789") == 2;
  return path.extension() == ".cu" || (path.extension() == ".mlir" && is_numbered);
}

std::vector<std::string> FilesThatADumpMayReplace(const std::string& directory) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::recursive_directory_iterator file(directory,
                                             fs::directory_options::skip_permission_denied, error);
       file != fs::recursive_directory_iterator(); file.increment(error)) {
    if (file.depth() == kDumpDepth) file.disable_recursion_pending();
    if (IsNamedLikeADump(file->path())) paths.push_back(file->path());
  }
  return paths;
}

}  // namespace

Status CheckCompileOutputs(const CompileFlags& flags, const ModelFile& model,
                           std::vector<NamedPath> inputs) {
  inputs.push_back({"the model", model.path()});
  if (model.path() != flags.model.path) {
    INGOT_ASSIGN_OR_RETURN(const ModelFolder folder, ModelFolder::Read(flags.model.path));
    for (const auto& [name, text] : folder.files) {
      inputs.push_back({"a file of the model", fs::path(folder.path) / name});
    }
  }
  for (const std::string& path : model.weight_files()) {
    inputs.push_back({"the model's weights", path});
  }
  for (const std::string& path : flags.model.op_libraries) {
    inputs.push_back({INGOT_OPTION("op-library"), path});
  }
  for (const std::string& binding : flags.model.bindings) {
    inputs.push_back({INGOT_OPTION("bind"), binding.substr(binding.find('=') + 1)});
  }
  inputs.push_back({INGOT_OPTION("strategy"), flags.parallel.strategy});
  INGOT_RETURN_IF_ERROR(
      RefuseOverwriting(inputs, {{INGOT_OPTION("output"), flags.output},
                                 {INGOT_OPTION("save-strategy"), flags.parallel.strategy_output}}));
  if (!flags.dump_directory) return {};
  for (const std::string& path : FilesThatADumpMayReplace(*flags.dump_directory)) {
    INGOT_RETURN_IF_ERROR(RefuseOverwriting(inputs, {{INGOT_OPTION("dump-ir"), path}}));
  }
  return {};
}

}  // namespace ingot
