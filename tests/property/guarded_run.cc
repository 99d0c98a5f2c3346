#include "tests/property/guarded_run.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <deque>

#include "formats/abi/kernel_abi.h"
#include "formats/manifest/expression.h"
#include "runtime/cpu/cpu_program.h"

namespace ingot {
namespace {

// Wider than the rows of the tests' tensors, and a whole number of pages.
constexpr size_t kGuardBytes = 1 << 20;
constexpr size_t kPageBytes = 4096;
// Repeated, it is NaN in every float type.
constexpr std::byte kPoison{0xff};

size_t RoundUp(size_t size, size_t multiple) { return (size + multiple - 1) / multiple * multiple; }

class GuardedBuffer {
 public:
  GuardedBuffer(size_t bytes, size_t alignment, GuardedEnd end) {
    const size_t open_bytes = RoundUp(bytes, kPageBytes);
    void* address =
        mmap(nullptr, open_bytes + 2 * kGuardBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address == MAP_FAILED) std::abort();
    open_ = {static_cast<std::byte*>(address) + kGuardBytes, open_bytes};
    mprotect(open_.data(), open_.size(), PROT_READ | PROT_WRITE);
    std::ranges::fill(open_, kPoison);
    bytes_ =
        (end == GuardedEnd::kFront ? open_ : open_.last(RoundUp(bytes, alignment))).first(bytes);
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(open_.data() - kGuardBytes, open_.size() + 2 * kGuardBytes); }

  std::span<std::byte> bytes() const { return bytes_; }

  // Whether the rest of the buffer's pages is as it was.
  bool SurroundingsAreIntact() const {
    const auto is_poison = [](std::byte byte) { return byte == kPoison; };
    return std::all_of(open_.data(), bytes_.data(), is_poison) &&
           std::all_of(bytes_.data() + bytes_.size(), open_.data() + open_.size(), is_poison);
  }

 private:
  std::span<std::byte> open_;
  std::span<std::byte> bytes_;
};

}  // namespace

Result<OutputBytes> RunGuarded(const Model& model, std::span<const TensorView> inputs,
                               const std::map<std::string, int64_t>& symbols, GuardedEnd end) {
  using enum manifest::Buffer::Kind;
  const auto& program = dynamic_cast<const CpuProgram&>(model.loaded());
  const manifest::EntryPoint& entry = model.entry_point();
  std::vector<int64_t> symbol_values;
  for (const manifest::Symbol& symbol : entry.symbols) {
    symbol_values.push_back(symbols.at(symbol.name));
  }
  std::vector<int64_t> values(entry.expressions.size());
  if (!manifest::Evaluate(entry.expressions, symbol_values, values)) {
    return Failed("a size overflows");
  }

  std::deque<GuardedBuffer> buffers;
  for (const manifest::Buffer& buffer : entry.buffers) {
    buffers.emplace_back(values[buffer.bytes], buffer.kind == kInput ? 1 : kBufferAlignment, end);
    if (buffer.kind == kArena) continue;
    const auto contents =
        buffer.kind == kInput ? inputs[buffer.source].data : program.weight(buffer.source);
    std::ranges::copy(contents, buffers.back().bytes().begin());
  }

  for (const auto& [action, anchor, nodes] : entry.steps) {
    const auto& step = std::get<manifest::KernelStep>(action);
    std::vector<void*> pointers;
    for (const auto id : step.buffers) pointers.push_back(buffers[id].bytes().data());
    std::vector<int64_t> dimensions;
    for (const auto id : step.dimensions) dimensions.push_back(values[id]);
    const GuardedBuffer scratch(values[step.cpu.scratch_bytes], kBufferAlignment, end);
    KernelFault fault;
    for (int64_t task = values[step.cpu.tasks]; task-- > 0;) {
      std::ranges::fill(scratch.bytes(), kPoison);
      program.kernel(step)(pointers.data(), dimensions.data(), scratch.bytes().data(), &fault, task,
                           task + 1);
    }
    if (fault.check != 0) return BadInput("index {} is out of range", fault.index);
    const auto is_intact = [&](auto id) { return buffers[id].SurroundingsAreIntact(); };
    if (!scratch.SurroundingsAreIntact() || !std::ranges::all_of(step.results(), is_intact)) {
      return Failed("a {} kernel wrote outside its result or its scratch memory", anchor);
    }
  }

  OutputBytes outputs;
  for (const manifest::Port& port : entry.outputs) {
    const std::span<const std::byte> bytes = buffers[port.buffer].bytes();
    outputs.emplace_back(bytes.begin(), bytes.end());
  }
  return outputs;
}

}  // namespace ingot
