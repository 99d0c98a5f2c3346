#include "runtime/context.h"

#include <algorithm>
#include <cassert>
#include <limits>
#include <utility>

#include "base/limits.h"

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;

// Below this, handing work to other threads costs about as much as it saves.
constexpr int64_t kMinParallelCycles = 10'000;

// The hardware prefetcher stays within a page, so it leaves the next thread's scratch alone.
constexpr uint64_t kScratchAlignment = 4096;

// More than any machine has, and safe to multiply by the number of threads.
constexpr int64_t kMaxScratchBytes = std::numeric_limits<int64_t>::max() / ThreadPool::kMaxThreads;

}  // namespace

Result<std::unique_ptr<Context>> Context::Create(std::shared_ptr<const Model> model, int threads) {
  if (threads == 0) threads = std::min(AvailableCpus(), ThreadPool::kMaxThreads);
  INGOT_ASSIGN_OR_RETURN(std::unique_ptr<ThreadPool> pool, ThreadPool::Create(threads));
  return std::unique_ptr<Context>(new Context(std::move(model), std::move(pool)));
}

Context::Context(std::shared_ptr<const Model> model, std::unique_ptr<ThreadPool> pool)
    : model_(std::move(model)),
      entry_(model_->entry_point()),
      pool_(std::move(pool)),
      binding_(entry_),
      faults_(pool_->size()),
      buffers_(entry_.buffers.size()),
      outputs_(entry_.outputs.size()) {
  for (const manifest::Step& step : entry_.steps) {
    arguments_.push_back(
        {std::vector<void*>(step.buffers.size()), std::vector<int64_t>(step.dimensions.size())});
  }
  for (const manifest::Port& port : entry_.outputs) output_shapes_.emplace_back(port.shape.size());
}

Result<std::span<const TensorView>> Context::Run(std::span<const TensorView> inputs,
                                                 std::span<std::chrono::nanoseconds> step_times) {
  assert(step_times.empty() || step_times.size() == entry_.steps.size());
  for (const TensorView& input : inputs) {
    if (!arena_.Overlaps(input.data)) continue;
    return BadInput("input '{}' is an output of this context, which a call overwrites; copy it",
                    input.name);
  }
  INGOT_RETURN_IF_ERROR(binding_.Bind(inputs));
  INGOT_RETURN_IF_ERROR(ReserveMemory());
  INGOT_RETURN_IF_ERROR(PlaceBuffers());
  SetArguments();
  INGOT_RETURN_IF_ERROR(DescribeOutputs());

  const bool timed = !step_times.empty();
  for (size_t position = 0; position < entry_.steps.size(); ++position) {
    const Clock::time_point start = timed ? Clock::now() : Clock::time_point();
    INGOT_RETURN_IF_ERROR(RunStep(position));
    if (timed) step_times[position] = Clock::now() - start;
  }
  return std::span<const TensorView>(outputs_);
}

Status Context::ReserveMemory() {
  INGOT_RETURN_IF_ERROR(arena_.Reserve(std::max<int64_t>(arena_bytes(), 0), "arena"));
  int64_t scratch_bytes = 0;
  for (const manifest::Step& step : entry_.steps) {
    scratch_bytes = std::max(scratch_bytes, binding_.value(step.scratch_bytes));
  }
  scratch_stride_ = std::min(scratch_bytes, kMaxScratchBytes);
  scratch_stride_ += -scratch_stride_ % kScratchAlignment;
  return scratch_.Reserve(scratch_stride_ * threads(), "scratch memory");
}

Status Context::PlaceBuffers() {
  using enum manifest::Buffer::Kind;
  for (size_t id = 0; id < buffers_.size(); ++id) {
    const manifest::Buffer& buffer = entry_.buffers[id];
    if (buffer.kind == kInput) {
      buffers_[id] = binding_.input(buffer.source);
      continue;
    }
    const std::span<const std::byte> region =
        buffer.kind == kWeight ? model_->bundle().section(buffer.source)
                               : std::span(arena_.data(), std::max<int64_t>(arena_bytes(), 0));
    const int64_t offset = buffer.kind == kWeight ? 0 : binding_.value(buffer.offset);
    const int64_t bytes = binding_.value(buffer.bytes);
    if (offset < 0 || bytes < 0 || bytes > std::ssize(region) - offset) {
      return BadInput(
          "the bundle's memory plan does not hold for these inputs: buffer {} has {} bytes at "
          "offset {} of {}",
          id, bytes, offset, region.size());
    }
    buffers_[id] = region.subspan(offset, bytes);
  }
  return {};
}

void Context::SetArguments() {
  for (size_t position = 0; position < arguments_.size(); ++position) {
    const manifest::Step& step = entry_.steps[position];
    // The ABI has one pointer type. Kernels write only to their result, which is in the arena.
    std::ranges::transform(step.buffers, arguments_[position].buffers.begin(),
                           [&](auto id) { return const_cast<std::byte*>(buffers_[id].data()); });
    std::ranges::transform(step.dimensions, arguments_[position].dimensions.begin(),
                           [&](auto id) { return binding_.value(id); });
  }
}

Status Context::DescribeOutputs() {
  for (size_t position = 0; position < outputs_.size(); ++position) {
    const manifest::Port& port = entry_.outputs[position];
    std::vector<int64_t>& shape = output_shapes_[position];
    std::ranges::transform(port.shape, shape.begin(), [&](auto id) { return binding_.value(id); });
    const std::optional<int64_t> bytes = TensorBytes(port.type, shape);
    if (!bytes || *bytes > std::ssize(buffers_[port.buffer])) {
      return BadInput("the inputs' shapes do not fit the model: output '{}' would be {}", port.name,
                      TypeText(port.type, shape));
    }
    outputs_[position] = {port.name, port.type, shape, buffers_[port.buffer].first(*bytes)};
  }
  return {};
}

Status Context::RunStep(size_t position) {
  const manifest::Step& step = entry_.steps[position];
  const int64_t tasks = binding_.value(step.tasks);
  if (tasks <= 0) return {};

  // Captured by value, so that the other threads fetch one cache line to start.
  const auto call = [kernel = model_->kernel(step), buffers = arguments_[position].buffers.data(),
                     dimensions = arguments_[position].dimensions.data(), scratch = scratch_.data(),
                     stride = scratch_stride_,
                     faults = faults_.data()](int thread, int64_t begin, int64_t end) {
    kernel(buffers, dimensions, scratch + thread * stride, &faults[thread].fault, begin, end);
  };
  if (threads() == 1 || tasks == 1 || binding_.value(step.cycles) < kMinParallelCycles) {
    call(0, 0, tasks);
  } else {
    pool_->Run(tasks, call);
  }
  return step.checks.empty() ? Status() : TakeFault(step);
}

Status Context::TakeFault(const manifest::Step& step) {
  const auto faulted = std::ranges::find_if(
      faults_, [](const ThreadFault& thread) { return thread.fault.check != 0; });
  if (faulted == faults_.end()) return {};
  const KernelFault fault = faulted->fault;
  std::ranges::fill(faults_, ThreadFault());
  if (fault.check < 1 || fault.check > std::ssize(step.checks)) {
    return Failed("a kernel reported the unknown check {}", fault.check);
  }
  return BadInput("node '{}': index {} is out of range for a dimension of size {}",
                  step.checks[fault.check - 1], fault.index, fault.extent);
}

}  // namespace ingot
