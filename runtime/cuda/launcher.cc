#include "runtime/cuda/launcher.h"

#include <algorithm>
#include <set>

#include "base/option.h"
#include "base/text/join.h"
#include "formats/abi/cuda_abi.h"

namespace ingot::cuda {

Status Launcher::Run(const KernelRun& run) {
  if (libraries_.has_too_many_plans()) {
    graphs_ = {};
    INGOT_RETURN_IF_ERROR(libraries_.DropPlans());
  }
  if (!run.step_times.empty()) return RunTimed(run);
  if (run.end - run.begin == 1) return EnqueueEach(run);

  // The first sighting makes the plans, which cannot be done under capture. Dimensions that come
  // only once, as in decoding token by token, never pay for a graph.
  GraphCache::Entry& entry = graphs_.See(GraphKey(run), run.end - run.begin);
  if (entry.sightings == 2) {
    KernelRun captured = run;
    captured.started = nullptr;
    entry.graph = stream_.Capture([&] { return EnqueueEach(captured); });
  }
  if (entry.graph == nullptr) return EnqueueEach(run);
  return stream_.Enqueued(stream_.driver().GraphLaunch(entry.graph.get(), stream_.handle()),
                          "launch a CUDA graph");
}

Launcher::Dependencies Launcher::FindDependencies(const KernelRun& run) {
  std::set<manifest::ExpressionId> values;
  std::set<manifest::BufferId> buffers;
  const auto add = [](auto& set, const auto& ids) { set.insert(ids.begin(), ids.end()); };
  for (size_t position = run.begin; position < run.end; ++position) {
    const manifest::KernelStep& step = run.step(position);
    add(buffers, step.buffers);
    add(values, step.dimensions);
    add(values, step.cuda.grid);
    values.insert(step.cuda.shared_bytes);
    if (!step.cuda.library_call) continue;
    for (const manifest::Operand& operand : step.cuda.library_call->operands) {
      buffers.insert(operand.buffer);
      values.insert(operand.offset);
      add(values, operand.sizes);
      add(values, operand.strides);
    }
  }
  return {{values.begin(), values.end()}, {buffers.begin(), buffers.end()}};
}

Digest Launcher::GraphKey(const KernelRun& run) {
  const manifest::KernelStep* first = &run.step(run.begin);
  const auto [known, added] = dependencies_.try_emplace(first);
  if (added) known->second = FindDependencies(run);
  words_.assign({reinterpret_cast<uintptr_t>(first)});
  for (const manifest::ExpressionId id : known->second.values) words_.push_back(run.values[id]);
  for (const manifest::BufferId id : known->second.buffers) {
    words_.push_back(DeviceAddress(run.buffers[id].data()));
  }
  return Hash(std::as_bytes(std::span(words_)));
}

Status Launcher::EnqueueEach(const KernelRun& run) {
  for (size_t position = run.begin; position < run.end; ++position) {
    INGOT_RETURN_IF_ERROR(Enqueue(position, run));
    run.NoteStart(position);
  }
  return {};
}

Status Launcher::RunTimed(const KernelRun& run) {
  const size_t count = run.end - run.begin;
  INGOT_RETURN_IF_ERROR(Record(0));
  for (size_t i = 0; i < count; ++i) {
    INGOT_RETURN_IF_ERROR(Enqueue(run.begin + i, run));
    run.NoteStart(run.begin + i);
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
  const Driver& driver = stream_.driver();
  if (event == events_.size()) {
    CUevent handle = nullptr;
    INGOT_RETURN_IF_ERROR(
        driver.Check(driver.EventCreate(&handle, CU_EVENT_DEFAULT), "create a CUDA event"));
    events_.push_back(stream_.gpu().Own(handle, driver.EventDestroy));
  }
  return stream_.Enqueued(driver.EventRecord(events_[event].get(), stream_.handle()),
                          "record a CUDA event");
}

Status Launcher::Enqueue(size_t position, const KernelRun& run) {
  const manifest::KernelStep& step = run.step(position);
  INGOT_ASSIGN_OR_RETURN(const bool taken, libraries_.Enqueue(step, run));
  if (taken) return {};
  const Status status = Launch(step, run);
  return status.ok() ? status : status.At("node " + QuoteFirstFew(run.steps[position].nodes));
}

Status Launcher::Launch(const manifest::KernelStep& step, const KernelRun& run) {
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
  words_.push_back(
      DeviceAddress(step.checks.empty() ? faults_.unchecked : faults_.checked.at(&step)));
  parameters_.clear();
  for (uint64_t& word : words_) parameters_.push_back(&word);
  return stream_.Enqueued(stream_.driver().LaunchKernel(
                              program_.kernel(step), grid[0], grid[1], grid[2], step.cuda.block[0],
                              step.cuda.block[1], step.cuda.block[2], shared_bytes,
                              stream_.handle(), parameters_.data(), /*extra=*/nullptr),
                          "launch its kernel");
}

}  // namespace ingot::cuda
