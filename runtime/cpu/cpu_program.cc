#include "runtime/cpu/cpu_program.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "base/system/limits.h"
#include "runtime/cpu/memory_block.h"
#include "runtime/cpu/thread_pool.h"

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;

// Below this, handing work to other threads costs about as much as it saves.
constexpr int64_t kMinParallelCycles = 10'000;

// About a tenth of a second. A kernel that gives each thread more work runs in rounds, between
// which the call can be stopped.
constexpr int64_t kCyclesPerRound = 400'000'000;

// Enough to keep the threads balanced.
constexpr int64_t kLeastTasksPerRound = 16;

// The hardware prefetcher stays within a page, so it leaves the next thread's scratch alone.
constexpr int64_t kScratchAlignment = 4096;

// More than any machine has, and safe to multiply by the number of threads.
constexpr int64_t kMaxScratchBytes = std::numeric_limits<int64_t>::max() / ThreadPool::kMaxThreads;

// Does each piece of work at once, in the host's memory.
class CpuDevice final : public Device {
 public:
  CpuDevice(const CpuProgram& program, std::unique_ptr<ThreadPool> pool)
      : program_(program), pool_(std::move(pool)), faults_(pool_->size()) {
    for (const manifest::KernelStep* step : KernelStepsOf(program.program())) {
      buffers_.resize(std::max(buffers_.size(), step->buffers.size()));
      dimensions_.resize(std::max(dimensions_.size(), step->dimensions.size()));
    }
  }

  int threads() const override { return pool_->size(); }
  std::unique_ptr<Memory> NewMemory() override { return std::make_unique<MemoryBlock>(); }
  Status AwaitChecks() override { return {}; }

  Status RunKernels(const KernelRun& run) override {
    const bool timed = !run.step_times.empty();
    for (size_t position = run.begin; position < run.end; ++position) {
      const Clock::time_point start = timed ? Clock::now() : Clock::time_point();
      run.NoteStart(position);
      INGOT_RETURN_IF_ERROR(RunKernel(position, run));
      if (timed) run.step_times[position] += Clock::now() - start;
    }
    return {};
  }

  Status Copy(Bytes from, std::byte* to) override {
    if (!from.empty()) std::memmove(to, from.data(), from.size());
    return {};
  }

  Status Zero(std::span<std::byte> bytes) override {
    std::ranges::fill(bytes, std::byte{0});
    return {};
  }

  Status ZeroLazily(std::span<std::byte> bytes) override {
    ZeroByDiscarding(bytes);
    return {};
  }

  Result<int64_t> ReadInteger(const std::byte* address) override {
    int64_t value = 0;
    std::memcpy(&value, address, sizeof(value));
    return value;
  }

  Status Upload(Bytes from, std::byte* to) override { return Copy(from, to); }
  Status Download(Bytes from, std::byte* to) override { return Copy(from, to); }

 private:
  struct alignas(kFalseSharingBytes) ThreadFault {
    KernelFault fault;
  };

  Status RunKernel(size_t position, const KernelRun& run) {
    const manifest::KernelStep& step = run.step(position);
    const int64_t tasks = run.values[step.cpu.tasks];
    if (tasks <= 0) return {};
    if (run.values[step.cpu.scratch_bytes] > scratch_stride_) {
      INGOT_RETURN_IF_ERROR(ReserveScratch(run.values[step.cpu.scratch_bytes]));
    }
    // The ABI has one pointer type. Kernels write only to their results, never to a weight.
    std::ranges::transform(step.buffers, buffers_.begin(),
                           [&](auto id) { return const_cast<std::byte*>(run.buffers[id].data()); });
    if (!step.callee.empty()) buffers_[0] = program_.callee(step);
    std::ranges::transform(step.dimensions, dimensions_.begin(),
                           [&](auto id) { return run.values[id]; });

    const int64_t rounds =
        run.poller != nullptr ? CountRounds(tasks, run.values[step.cpu.cycles]) : 1;
    const int64_t per_round = (tasks - 1) / rounds + 1;
    for (int64_t first = 0; first < tasks; first += per_round) {
      if (run.poller != nullptr) INGOT_RETURN_IF_ERROR(run.poller->Poll());
      RunTasks(position, run, first, std::min(per_round, tasks - first));
      if (!step.checks.empty()) INGOT_RETURN_IF_ERROR(TakeFault(step));
    }
    return {};
  }

  int64_t CountRounds(int64_t tasks, int64_t cycles) const {
    if (cycles < kCyclesPerRound) return 1;
    const int64_t rounds = std::min(cycles / kCyclesPerRound, tasks / kLeastTasksPerRound);
    return std::max<int64_t>(rounds / threads(), 1);
  }

  void RunTasks(size_t position, const KernelRun& run, int64_t first, int64_t tasks) {
    const manifest::KernelStep& step = run.step(position);
    // Captured by value, so that the other threads fetch one cache line to start.
    const auto call = [kernel = program_.kernel(step), buffers = buffers_.data(),
                       dimensions = dimensions_.data(), scratch = scratch_.bytes().data(),
                       stride = scratch_stride_, first,
                       faults = faults_.data()](int thread, int64_t begin, int64_t end) {
      kernel(buffers, dimensions, scratch + thread * stride, &faults[thread].fault, first + begin,
             first + end);
    };
    if (threads() == 1 || tasks == 1 || run.values[step.cpu.cycles] < kMinParallelCycles) {
      call(0, 0, tasks);
    } else if (run.observer == nullptr) {
      pool_->Run(tasks, call);
    } else {
      pool_->Run(tasks, [&](int thread, int64_t begin, int64_t end) {
        const Clock::time_point start = Clock::now();
        call(thread, begin, end);
        run.observer->OnTasks(position, thread, end - begin, {start, Clock::now()});
      });
    }
  }

  Status ReserveScratch(int64_t bytes) {
    const int64_t pages = (std::min(bytes, kMaxScratchBytes) - 1) / kScratchAlignment + 1;
    const uint64_t stride = pages * kScratchAlignment;
    scratch_stride_ = 0;
    INGOT_RETURN_IF_ERROR(scratch_.Reserve(stride * threads(), "scratch memory"));
    scratch_stride_ = pages * kScratchAlignment;
    return {};
  }

  Status TakeFault(const manifest::KernelStep& step) {
    const auto faulted = std::ranges::find_if(
        faults_, [](const ThreadFault& thread) { return thread.fault.check != 0; });
    if (faulted == faults_.end()) return {};
    const KernelFault fault = faulted->fault;
    std::ranges::fill(faults_, ThreadFault());
    if (step.callee.empty()) return FaultError(step, fault);
    return KernelFailure(std::bit_cast<const char*>(fault.index))
        .At(std::format("node '{}' ({})", step.checks.front(), step.callee));
  }

  const CpuProgram& program_;
  std::unique_ptr<ThreadPool> pool_;
  MemoryBlock scratch_;
  int64_t scratch_stride_ = 0;
  std::vector<ThreadFault> faults_;

  // The arguments of the kernel that is running.
  std::vector<void*> buffers_;
  std::vector<int64_t> dimensions_;
};

}  // namespace

Result<std::unique_ptr<CpuProgram>> CpuProgram::Load(const Bundle& bundle,
                                                     const manifest::Program& program) {
  INGOT_RETURN_IF_ERROR(CheckAbi(program, kKernelAbiVersion, kKernelAbiWithCallees));
  std::unique_ptr<CpuProgram> loaded(new CpuProgram(program));
  INGOT_ASSIGN_OR_RETURN(loaded->weights_, bundle.ReadSections(WeightSectionsOf(program)));
  // A model that only passes inputs or constants through has no code.
  if (program.kernels.empty()) return loaded;
  INGOT_ASSIGN_OR_RETURN(const SharedBytes code, bundle.ReadSection(program.code));
  INGOT_ASSIGN_OR_RETURN(loaded->library_, MemoryLibrary::Load(code.bytes));
  for (const std::string& name : program.kernels) {
    void* address = loaded->library_->Find(name);
    if (address == nullptr) return BadInput("its code lacks the kernel '{}'", name);
    loaded->kernels_.push_back(reinterpret_cast<Kernel>(address));
  }
  for (const manifest::EntryPoint& entry : program.entry_points) {
    INGOT_RETURN_IF_ERROR(loaded->LoadCallees(entry));
  }
  return loaded;
}

Status CpuProgram::LoadCallees(const manifest::EntryPoint& entry) {
  for (const manifest::Step& any : entry.steps) {
    const auto* step = any.As<manifest::KernelStep>();
    if (step == nullptr || step->callee.empty()) continue;
    const manifest::SectionId section = entry.buffers[step->buffers[0]].source;
    if (!op_libraries_.contains(section)) {
      const Result<OpLibrary> library = OpLibrary::Load(weight(section));
      INGOT_RETURN_IF_ERROR(library.status().At("the library of " + step->callee));
      op_libraries_.emplace(section, *library);
    }
    INGOT_ASSIGN_OR_RETURN(const ingot_op* op, op_libraries_.at(section).Find(step->callee));
    callees_[step] = reinterpret_cast<void*>(op->kernel);
  }
  return {};
}

Result<std::unique_ptr<Device>> CpuProgram::OpenDevice(int threads) const {
  if (threads == 0) threads = std::min(AvailableCpus(), ThreadPool::kMaxThreads);
  INGOT_ASSIGN_OR_RETURN(std::unique_ptr<ThreadPool> pool, ThreadPool::Create(threads));
  return std::make_unique<CpuDevice>(*this, std::move(pool));
}

}  // namespace ingot
