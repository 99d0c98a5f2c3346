#include "runtime/cuda/libraries/library_steps.h"

namespace ingot::cuda {
namespace {

// What NVIDIA advises for cuBLASLt on Hopper. Its size never changes, since it decides which
// algorithms can run, and so the bits of the results.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

constexpr size_t kMaxPlans = 4096;

}  // namespace

Status LibrarySteps::Start() {
  for (size_t i = 0; i < libraries_.size(); ++i) {
    if (libraries_[i] == nullptr) continue;
    INGOT_RETURN_IF_ERROR(workspace_.Reserve(kWorkspaceBytes, "libraries' workspace"));
    auto planner = libraries_[i]->NewPlanner(stream_, workspace_.bytes());
    if (!planner.ok()) {
      return Failed(
          "cannot start {} on {}: {}; install a build that suits the driver, or do without it "
          "through INGOT_CUDA_LIBRARIES",
          libraries_[i]->name(), stream_.gpu().name(), planner.status().message());
    }
    planners_[i] = *std::move(planner);
  }
  return {};
}

Result<bool> LibrarySteps::Enqueue(const manifest::KernelStep& step, const KernelRun& run) {
  const std::optional<manifest::LibraryCall>& form = step.cuda.library_call;
  if (!form || planners_[LibraryFor(*form)] == nullptr) return false;
  bool spoiled_capture = false;
  const Status status = Offer(*form, run, spoiled_capture);
  if (spoiled_capture) return status;
  uses_[&step] = {libraries_[LibraryFor(*form)]->name(), status.message()};
  if (status.ok()) INGOT_RETURN_IF_ERROR(stream_.Enqueued(CUDA_SUCCESS, "call a library"));
  return status.ok();
}

Status LibrarySteps::Offer(const manifest::LibraryCall& form, const KernelRun& run,
                           bool& spoiled_capture) {
  INGOT_ASSIGN_OR_RETURN(const Call call, Call::Evaluate(form, run));
  const Digest key = call.PlanKey();
  auto known = plans_.find(key);
  if (known == plans_.end()) {
    known = plans_.emplace(key, planners_[LibraryFor(form)]->MakePlan(call)).first;
  }
  Result<std::unique_ptr<Plan>>& plan = known->second;
  if (!plan.ok()) return plan.status();
  Status status = (*plan)->Enqueue(call);
  if (status.ok()) return status;
  // A plan that fails only under capture stays in use, or the results' bits would change.
  spoiled_capture = stream_.capturing();
  if (!spoiled_capture) {
    retired_.push_back(*std::move(plan));
    plan = status;
  }
  return status;
}

bool LibrarySteps::has_too_many_plans() const { return plans_.size() > kMaxPlans; }

Status LibrarySteps::DropPlans() {
  INGOT_RETURN_IF_ERROR(stream_.Wait());
  plans_.clear();
  retired_.clear();
  return {};
}

}  // namespace ingot::cuda
