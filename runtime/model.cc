#include "runtime/model.h"

#include <algorithm>
#include <map>

#include "base/option.h"
#include "base/system/cpu_target.h"
#include "base/text/join.h"
#include "formats/abi/cuda_abi.h"
#include "runtime/cpu/cpu_program.h"
#include "runtime/cuda/loader.h"

namespace ingot {

Result<const manifest::Program*> ChooseProgram(const manifest::Manifest& manifest) {
  std::string obstacle = "this runtime cannot run";
  std::map<CpuTarget, const manifest::Program*, std::greater<>> best_first;
  for (const manifest::Program& program : manifest.programs) {
    if (const auto target = CpuTargetNamed(program.target)) best_first.emplace(*target, &program);
  }
  for (const auto& [target, program] : best_first) {
    INGOT_ASSIGN_OR_RETURN(const auto missing, MissingCpuFeatures(target));
    if (missing.empty()) return program;
    obstacle = "needs instructions that this processor lacks: " + Join(missing, ", ");
  }
  INGOT_ASSIGN_OR_RETURN(const CpuLevel host, HostCpuLevel());
  return BadInput("it is compiled for {}, which {}; compile it with {}",
                  Join(manifest.programs, " and ", &manifest::Program::target), obstacle,
                  Option(std::format("target {}", Name(host))));
}

Result<const manifest::EntryPoint*> FindEntryPoint(const manifest::Program& program,
                                                   std::string_view name) {
  const auto entry = std::ranges::find(program.entry_points, name, &manifest::EntryPoint::name);
  if (entry != program.entry_points.end()) return &*entry;
  return BadInput("the bundle has no entry point '{}'; it has {}", name,
                  Join(program.entry_points, ", ", &manifest::EntryPoint::name));
}

Result<std::shared_ptr<const Model>> Model::Load(const std::string& path, DeviceChoice choice) {
  INGOT_ASSIGN_OR_RETURN(Bundle bundle, Bundle::Open(path, Bundle::Purpose::kRun));
  return Load(std::move(bundle), choice);
}

Result<std::shared_ptr<const Model>> Model::Load(Bundle bundle, DeviceChoice choice) {
  std::shared_ptr<Model> model(new Model(std::move(bundle)));
  INGOT_RETURN_IF_ERROR(
      model->LoadBest(choice).At(std::format("cannot load '{}'", model->bundle_.path())));
  return model;
}

Status Model::LoadBest(DeviceChoice choice) {
  using enum DeviceChoice::Kind;
  const std::vector<manifest::Program>& programs = bundle_.manifest().programs;
  const auto for_cuda = [](const auto& program) {
    return CudaArchitecture(program.target).has_value();
  };
  const bool has_cuda = std::ranges::any_of(programs, for_cuda);
  const bool has_cpu = !std::ranges::all_of(programs, for_cuda);
  if ((choice.kind == kGpu && !has_cuda) || (choice.kind == kCpu && !has_cpu)) {
    return BadInput("it is compiled for {}; to run it on {}, compile it with {}",
                    Join(programs, " and ", &manifest::Program::target),
                    has_cpu ? "a GPU" : "the CPU",
                    has_cpu ? Option("target cuda:sm_90") + " or the like" : Option("target cpu"));
  }
  if (choice.kind == kCpu || !has_cuda) return LoadOnCpu();

  Result<std::unique_ptr<LoadedProgram>> on_gpu = cuda::LoadOnGpu(bundle_, choice.gpu);
  const bool may_use_cpu = has_cpu && choice.kind == kBest;
  if (on_gpu.ok()) {
    loaded_ = *std::move(on_gpu);
    if (may_use_cpu) {
      loaded_->AddNote(std::format("running {} on {}, since it is present; {} asks for the CPU",
                                   program().target, loaded_->device_name(), Option("device cpu")));
    }
    return {};
  }
  // A GPU that is present and fails, as when its memory is full, is no reason to run elsewhere.
  if (!may_use_cpu || on_gpu.status().code() != StatusCode::kBadInput) return on_gpu.status();
  INGOT_RETURN_IF_ERROR(LoadOnCpu());
  loaded_->AddNote(
      std::format("running {} and not on a GPU: {}", program().target, on_gpu.status().message()));
  return {};
}

Status Model::LoadOnCpu() {
  INGOT_ASSIGN_OR_RETURN(const manifest::Program* program, ChooseProgram(bundle_.manifest()));
  INGOT_ASSIGN_OR_RETURN(loaded_, CpuProgram::Load(bundle_, *program));
  return {};
}

}  // namespace ingot
