#include "runtime/model.h"

#include <algorithm>
#include <ranges>

#include "base/cpu_level.h"
#include "base/join.h"
#include "formats/kernel_abi.h"
#include "runtime/cpu/cpu_program.h"

namespace ingot {

Result<const manifest::Program*> ChooseProgram(const manifest::Manifest& manifest) {
  std::string obstacle = "this runtime cannot run";
  for (const CpuLevel level : std::views::reverse(kCpuLevels)) {
    const auto program =
        std::ranges::find(manifest.programs, Name(level), &manifest::Program::target);
    if (program == manifest.programs.end()) continue;
    INGOT_ASSIGN_OR_RETURN(const auto missing, MissingCpuFeatures(level));
    if (missing.empty()) return &*program;
    obstacle = "needs instructions that this processor lacks: " + Join(missing, ", ");
  }
  INGOT_ASSIGN_OR_RETURN(const CpuLevel host, HostCpuLevel());
  return BadInput("it is compiled for {}, which {}; compile it with --target {}",
                  Join(manifest.programs, " and ", &manifest::Program::target), obstacle,
                  Name(host));
}

Result<std::shared_ptr<const Model>> Model::Load(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(Bundle bundle, Bundle::Open(path));
  std::shared_ptr<Model> model(new Model(std::move(bundle)));
  INGOT_RETURN_IF_ERROR(model->LoadCode().At(std::format("cannot load '{}'", path)));
  return model;
}

Status Model::LoadCode() {
  INGOT_ASSIGN_OR_RETURN(program_, ChooseProgram(bundle_.manifest()));
  if (program_->kernel_abi != kKernelAbiVersion) {
    return BadInput(
        "it has kernel ABI version {}, and this Ingot runs version {}; compile it again",
        program_->kernel_abi, kKernelAbiVersion);
  }
  INGOT_ASSIGN_OR_RETURN(loaded_, CpuProgram::Load(bundle_, *program_));
  return {};
}

}  // namespace ingot
