#include "runtime/cuda/faults.h"

namespace ingot::cuda {

Status Faults::Start(const manifest::Program& program) {
  for (const manifest::KernelStep* step : KernelStepsOf(program)) {
    if (!step->checks.empty()) checked_[step] = nullptr;
  }
  const size_t bytes = (checked_.size() + 1) * sizeof(KernelFault);
  INGOT_RETURN_IF_ERROR(on_device_.Reserve(bytes, "index checks"));
  INGOT_RETURN_IF_ERROR(on_host_.Reserve(bytes, "index checks"));
  const auto* next = reinterpret_cast<const KernelFault*>(on_device_.bytes().data());
  for (auto& [step, place] : checked_) place = next++;
  unchecked_ = next;
  return Clear();
}

void Faults::NoteRun(const KernelRun& run) {
  are_pending_ |=
      checked_.lower_bound(&run.step(run.begin)) != checked_.upper_bound(&run.step(run.end - 1));
}

Status Faults::Fetch() {
  INGOT_RETURN_IF_ERROR(stream_.Flush());
  return stream_.Download(on_device_.bytes(), on_host_.bytes().data());
}

Status Faults::Check() {
  const auto* fault = reinterpret_cast<const KernelFault*>(on_host_.bytes().data());
  for (const auto& [step, place] : checked_) {
    if (fault->check != 0) return FaultError(*step, *fault);
    ++fault;
  }
  are_pending_ = false;
  return {};
}

Status Faults::Clear() {
  are_pending_ = false;
  INGOT_RETURN_IF_ERROR(stream_.Flush());
  return stream_.Zero(on_device_.bytes());
}

}  // namespace ingot::cuda
