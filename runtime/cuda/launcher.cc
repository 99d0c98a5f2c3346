#include "runtime/cuda/launcher.h"

#include <algorithm>

#include "base/option.h"
#include "base/text/join.h"
#include "formats/abi/cuda_abi.h"

namespace ingot::cuda {

namespace {

constexpr int64_t kSpareScratchBytes = 16 << 20;

}  // namespace

Status Launcher::Run(const KernelRun& run) {
  if (libraries_.has_too_many_plans()) {
    INGOT_RETURN_IF_ERROR(stream_.Wait());
    queue_.DropGraphs();
    libraries_.DropPlans();
  }
  if (!run.step_times.empty()) return RunTimed(run);
  for (size_t position = run.begin; position < run.end; ++position)
    INGOT_RETURN_IF_ERROR(Add(position, run));
  return queue_.CountSteps(run.end - run.begin);
}

Status Launcher::RunTimed(const KernelRun& run) {
  const size_t count = run.end - run.begin;
  INGOT_RETURN_IF_ERROR(Record(0));
  for (size_t i = 0; i < count; ++i) {
    INGOT_RETURN_IF_ERROR(Add(run.begin + i, run));
    INGOT_RETURN_IF_ERROR(Record(i + 1));
  }
  INGOT_RETURN_IF_ERROR(stream_.Wait());
  const Driver& driver = stream_.driver();
  for (size_t i = 0; i < count; ++i) {
    float milliseconds = 0;
    INGOT_RETURN_IF_ERROR(
        driver.Check(driver.EventElapsedTime(&milliseconds, events_[i].get(), events_[i + 1].get()),
                     "time a step"));
    run.step_times[run.begin + i] += std::chrono::round<std::chrono::nanoseconds>(
        std::chrono::duration<double, std::milli>(milliseconds));
  }
  return {};
}

Status Launcher::Record(size_t event) {
  if (event == events_.size()) {
    INGOT_ASSIGN_OR_RETURN(Gpu::Owned<CUevent> made, stream_.gpu().NewEvent(/*is_timed=*/true));
    events_.push_back(std::move(made));
  }
  INGOT_RETURN_IF_ERROR(queue_.Flush());
  return stream_.Record(events_[event].get());
}

Status Launcher::Add(size_t position, const KernelRun& run) {
  const manifest::KernelStep& step = run.step(position);
  const Result<bool> taken = AddLibraryCall(step, run);
  const Status status = !taken.ok() ? taken.status() : *taken ? Status() : AddKernel(step, run);
  if (!status.ok()) return status.At("node " + QuoteFirstFew(run.steps[position].nodes));
  run.NoteStart(position);
  return {};
}

// Gives whether a library took the step.
Result<bool> Launcher::AddLibraryCall(const manifest::KernelStep& step, const KernelRun& run) {
  if (!libraries_.MayTake(step, run.values)) return false;
  const std::optional<manifest::Staging>& staging = step.cuda.library_call->staging;
  if (staging) INGOT_RETURN_IF_ERROR(ReserveScratch(run.values[staging->scratch_bytes]));
  INGOT_ASSIGN_OR_RETURN(const std::shared_ptr<PlannedCall> call,
                         libraries_.Plan(step, run, scratch_.bytes()));
  if (call == nullptr) return false;
  if (staging && staging->prepares) INGOT_RETURN_IF_ERROR(AddRound(step, run, kPreparingRound));
  // A graph cannot change a library's addresses, so a call on ever new tensors goes between two.
  if (call->has_run() && !(shares_memory_ && libraries_.keeps_moving(step))) {
    queue_.Add(call);
  } else {
    // A library may still decline when it first runs a plan, which is in time for the kernel.
    INGOT_RETURN_IF_ERROR(queue_.Flush());
    if (!libraries_.TryOut(step)) return false;
  }
  if (staging && staging->finishes) INGOT_RETURN_IF_ERROR(AddRound(step, run, kFinishingRound));
  return true;
}

Status Launcher::AddKernel(const manifest::KernelStep& step, const KernelRun& run) {
  const std::optional<manifest::Rounds>& rounds = step.cuda.rounds;
  if (rounds) INGOT_RETURN_IF_ERROR(ReserveScratch(run.values[rounds->scratch_bytes]));
  for (int64_t round = 0; round < (rounds ? run.values[rounds->count] : 1); ++round)
    INGOT_RETURN_IF_ERROR(AddRound(step, run, round));
  return {};
}

// With room to spare, since a decoder's needs grow a little with each token.
Status Launcher::ReserveScratch(int64_t bytes) {
  if (bytes <= std::ssize(scratch_.bytes())) return {};
  if (bytes >= kMaxCudaScratchBytes) {
    return BadInput("these inputs need {} of scratch memory, and the limit is {}; use smaller ones",
                    FormatSize(bytes), FormatSize(kMaxCudaScratchBytes));
  }
  return scratch_.Reserve(bytes + std::min<int64_t>(bytes, kSpareScratchBytes), "scratch memory");
}

Status Launcher::AddRound(const manifest::KernelStep& step, const KernelRun& run, int64_t round) {
  std::array<int64_t, 3> grid{};
  std::ranges::transform(step.cuda.grid, grid.begin(), [&](auto id) { return run.values[id]; });
  if (std::ranges::min(grid) <= 0) return {};
  if (!std::ranges::equal(grid, kMaxCudaGrid, std::less_equal())) {
    return BadInput("these inputs need a grid of {} blocks, and a GPU allows {}; use smaller ones",
                    Join(grid, "x"), Join(kMaxCudaGrid, "x"));
  }
  const int64_t shared_bytes = run.values[step.cuda.shared_bytes];
  if (shared_bytes < 0 || shared_bytes > stream_.gpu().max_shared_bytes()) {
    return BadInput(
        "its kernel needs {} bytes of shared memory, and {} has {}; compile it with {}",
        shared_bytes, stream_.gpu().name(), stream_.gpu().max_shared_bytes(),
        Option(std::format("target {}{}", kCudaTargetPrefix, stream_.gpu().architecture())));
  }
  words_.clear();
  for (const manifest::BufferId id : step.buffers) {
    words_.push_back(DeviceAddress(run.buffers[id].data()));
  }
  for (const manifest::ExpressionId id : step.dimensions) words_.push_back(run.values[id]);
  words_.insert(words_.end(),
                {DeviceAddress(faults_.PlaceOf(step)), DeviceAddress(scratch_.bytes().data()),
                 static_cast<uint64_t>(round)});
  KernelLaunch launch{.function = program_.kernel(step),
                      .shared_bytes = static_cast<uint32_t>(shared_bytes)};
  std::ranges::copy(grid, launch.grid.begin());
  std::ranges::copy(step.cuda.block, launch.block.begin());
  queue_.Add(launch, words_);
  return {};
}

}  // namespace ingot::cuda
