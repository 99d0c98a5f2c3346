#include "compiler/codegen/cpu/kernel_timing.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "compiler/codegen/cpu/backend.h"
#include "compiler/codegen/cpu/contractions/blocking.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/machine_code.h"
#include "compiler/codegen/kernel_source.h"
#include "formats/abi/kernel_abi.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "ops/reads.h"

namespace ingot::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// In a model, weights come from memory. So each run reads another copy, out of this many bytes.
constexpr int64_t kRotatedBytes = 64 << 20;
constexpr size_t kLeastRounds = 9;
constexpr auto kLeastTime = std::chrono::milliseconds(60);

class Memory {
 public:
  explicit Memory(int64_t bytes) : lines_(bytes / kBufferAlignment + 1) {}
  std::byte* at(int64_t offset) { return lines_[offset / kBufferAlignment].bytes.data(); }

 private:
  struct alignas(kBufferAlignment) Line {
    std::array<std::byte, kBufferAlignment> bytes;
  };
  std::vector<Line> lines_;
};

struct Candidate {
  Kernel function;
  int64_t tasks;
  Memory scratch;
};

Result<Candidate> Load(KernelOp kernel, const std::string& name, const Target& target,
                       llvm::orc::LLJIT& jit) {
  INGOT_ASSIGN_OR_RETURN(const std::string object, CompileKernel(kernel, name, target));
  if (llvm::Error error = jit.addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object))) {
    return Failed("cannot load the kernel: {}", toString(std::move(error)));
  }
  auto address = jit.lookup(name);
  if (!address) return Failed("cannot load the kernel: {}", toString(address.takeError()));
  const Launch launch = Emitter::For(kernel, target)->launch();
  return Candidate{address->toPtr<Kernel>(), Typical(launch.tasks),
                   Memory(Typical(launch.scratch_bytes))};
}

class Operands {
 public:
  explicit Operands(KernelOp kernel) {
    for (const Dim& symbol : SymbolsIn(kernel)) sizes_.push_back(Typical(symbol));
    const mlir::Value packed = Contraction(AnchorsOf(kernel).front()).packed();
    for (const mlir::BlockArgument operand : kernel.getBody()->getArguments()) {
      Add(operand, operand == packed ? kRotatedBytes : 0);
    }
    for (const mlir::Value result : kernel.getResults()) Add(result, 0);
  }

  double Time(Candidate& candidate) {
    std::vector<void*> pointers;
    for (Buffer& buffer : buffers_) {
      pointers.push_back(buffer.memory.at(runs_ % buffer.copies * buffer.bytes));
    }
    ++runs_;
    KernelFault fault;
    const Clock::time_point start = Clock::now();
    candidate.function(pointers.data(), sizes_.data(), candidate.scratch.at(0), &fault, 0,
                       candidate.tasks);
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

 private:
  struct Buffer {
    int64_t bytes;
    int64_t copies;
    Memory memory;
  };

  void Add(mlir::Value tensor, int64_t rotated) {
    const int64_t bytes = Typical(BytesOf(tensor));
    const int64_t copies = rotated / bytes + 1;
    buffers_.push_back({bytes, copies, Memory(bytes * copies)});
  }

  std::vector<int64_t> sizes_;
  std::vector<Buffer> buffers_;
  int64_t runs_ = 0;
};

}  // namespace

Result<double> RaceBlockings(KernelOp kernel, const Target& target) {
  if (!Contraction::IsAnchorOf(kernel))
    return BadInput("only matmuls and convolutions have blockings");
  RegisterProcessor();
  auto jit = llvm::orc::LLJITBuilder().create();
  if (!jit) return Failed("cannot load kernels: {}", toString(jit.takeError()));
  INGOT_ASSIGN_OR_RETURN(Candidate challenger, Load(kernel, "challenger", target, **jit));
  BlockingLimits().ImposeOn(kernel);
  INGOT_ASSIGN_OR_RETURN(Candidate usual, Load(kernel, "usual", target, **jit));

  Operands operands(kernel);
  std::vector<double> ratios;
  const Clock::time_point end = Clock::now() + kLeastTime;
  while (ratios.size() < kLeastRounds || Clock::now() < end) {
    const bool usual_first = ratios.size() % 2 == 0;
    const double first = operands.Time(usual_first ? usual : challenger);
    const double second = operands.Time(usual_first ? challenger : usual);
    ratios.push_back(usual_first ? second / first : first / second);
  }
  std::ranges::sort(ratios);
  return ratios[ratios.size() / 2];
}

}  // namespace ingot::cpu
