#include "runtime/cuda/libraries/library_steps.h"

#include <bit>

#include "base/text/units.h"

namespace ingot::cuda {
namespace {

constexpr size_t kMaxPlans = 4096;

}  // namespace

PlannedCall::PlannedCall(Call call, KnownPlan& plan, Stream& stream, std::byte* workspace)
    : call_(std::move(call)), plan_(plan), stream_(stream), workspace_(workspace) {
  const Digest sizes = call_.PlanKey();
  std::vector<uint64_t> words = {sizes.low, sizes.high, std::bit_cast<uint32_t>(call_.form().scale),
                                 DeviceAddress(workspace)};
  for (const manifest::Operand& operand : call_.form().operands) {
    words.insert(words.end(),
                 {static_cast<uint64_t>(operand.role), DeviceAddress(call_[operand.role].address)});
  }
  key_ = Hash(std::as_bytes(std::span(words)));
}

Status PlannedCall::Enqueue() {
  INGOT_RETURN_IF_ERROR(plan_.plan->Enqueue(call_, workspace_));
  return stream_.Enqueued(CUDA_SUCCESS, {});
}

Status LibrarySteps::Start() {
  for (size_t i = 0; i < libraries_.size(); ++i) {
    if (libraries_[i] == nullptr) continue;

    auto planner = libraries_[i]->NewPlanner(stream_, limit_);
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

bool LibrarySteps::MayTake(const manifest::KernelStep& step, std::span<const int64_t> values) {
  const std::optional<manifest::LibraryCall>& form = step.cuda.library_call;
  if (!form || planners_[LibraryFor(*form)] == nullptr) return false;
  const bool applies = form->Applies(values);
  const int64_t scratch_bytes = form->staging ? values[form->staging->scratch_bytes] : 0;
  if (applies && std::cmp_less_equal(scratch_bytes, limit_)) return true;
  Latest& latest = steps_[&step] = {};
  if (applies) {
    latest.use = {libraries_[LibraryFor(*form)]->name(),
                  std::format("it would need {} of scratch memory", FormatSize(scratch_bytes))};
  }
  return false;
}

void LibrarySteps::CollectWords(const manifest::LibraryCall& form, const KernelRun& run,
                                Bytes scratch) {
  words_.assign({DeviceAddress(workspace_.bytes().data())});
  for (const manifest::Operand& operand : form.operands) {
    const Bytes buffer = operand.in_scratch ? scratch : run.buffers[operand.buffer];
    words_.insert(words_.end(), {DeviceAddress(buffer.data()), buffer.size(),
                                 static_cast<uint64_t>(run.values[operand.offset])});
    for (const auto* list : {&operand.sizes, &operand.strides}) {
      for (const manifest::ExpressionId id : *list) words_.push_back(run.values[id]);
    }
  }
}

Result<std::shared_ptr<PlannedCall>> LibrarySteps::Plan(const manifest::KernelStep& step,
                                                        const KernelRun& run, Bytes scratch) {
  const manifest::LibraryCall& form = *step.cuda.library_call;
  Latest& latest = steps_[&step];
  const int moves = std::exchange(latest.moves, 0);
  CollectWords(form, run, scratch);
  if (words_ == latest.made_from && (latest.call == nullptr || latest.call->plan().refusal.ok()))
    return latest.call;

  const KnownPlan* last_plan = latest.call != nullptr ? &latest.call->plan() : nullptr;
  latest = {.use = {libraries_[LibraryFor(form)]->name()}};
  Result<Call> call = Call::Evaluate(form, run, scratch);
  Status refusal = call.status();
  if (call.ok()) {
    const auto [place, is_new] = plans_.try_emplace(call->PlanKey());
    KnownPlan& known = place->second;
    if (is_new) {
      Result<std::unique_ptr<cuda::Plan>> plan = planners_[LibraryFor(form)]->MakePlan(*call);
      known.refusal = plan.status();
      if (plan.ok()) known.plan = *std::move(plan);
    }
    refusal = known.refusal;
    if (&known == last_plan) latest.moves = std::min(moves + 1, kManyMoves);
    if (refusal.ok()) {
      INGOT_RETURN_IF_ERROR(
          workspace_.Reserve(known.plan->workspace_bytes(), "libraries' workspace"));
      latest.call = std::make_shared<PlannedCall>(*std::move(call), known, stream_,
                                                  workspace_.bytes().data());
    }
  }
  CollectWords(form, run, scratch);
  latest.made_from = words_;
  latest.use.refusal = refusal.message();
  return latest.call;
}

bool LibrarySteps::TryOut(const manifest::KernelStep& step) {
  Latest& latest = steps_.at(&step);
  KnownPlan& known = latest.call->plan();
  known.refusal = latest.call->Enqueue();
  known.has_run = known.refusal.ok();
  latest.use.refusal = known.refusal.message();
  return known.has_run;
}

bool LibrarySteps::has_too_many_plans() const { return plans_.size() > kMaxPlans; }

void LibrarySteps::DropPlans() {
  steps_.clear();
  plans_.clear();
}

}  // namespace ingot::cuda
