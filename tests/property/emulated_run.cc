#include "tests/property/emulated_run.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <utility>

#include "formats/abi/kernel_abi.h"
#include "formats/manifest/expression.h"

namespace ingot {
namespace {

using EmulatedKernel = const char* (*)(const unsigned* grid, const unsigned* block,
                                       unsigned shared_bytes, void** parameters,
                                       const uint64_t* buffer_bytes);

struct Memory {
  explicit Memory(int64_t size)
      : size(size),
        bytes(static_cast<std::byte*>(std::aligned_alloc(
                  kBufferAlignment, (size / kBufferAlignment + 1) * kBufferAlignment)),
              std::free) {
    std::fill_n(bytes.get(), size, std::byte{0xff});
  }

  int64_t size;
  std::shared_ptr<std::byte> bytes;
};

Status Launch(EmulatedKernel kernel, const manifest::KernelStep& step,
              std::span<const Memory> buffers, std::span<const int64_t> values) {
  KernelFault fault;
  std::vector<uint64_t> words;
  std::vector<uint64_t> sizes;
  for (const auto id : step.buffers) {
    words.push_back(reinterpret_cast<uintptr_t>(buffers[id].bytes.get()));
    sizes.push_back(buffers[id].size);
  }
  for (const auto id : step.dimensions) words.push_back(values[id]);
  words.push_back(reinterpret_cast<uintptr_t>(&fault));
  sizes.resize(words.size());
  const auto& rounds = step.cuda.rounds;
  const Memory scratch(rounds ? values[rounds->scratch_bytes] : 0);
  words.insert(words.end(), {reinterpret_cast<uintptr_t>(scratch.bytes.get()), 0});
  sizes.insert(sizes.end(), {static_cast<uint64_t>(scratch.size), 0});
  std::vector<void*> parameters;
  for (uint64_t& word : words) parameters.push_back(&word);
  std::array<unsigned, 3> grid{};
  std::ranges::transform(step.cuda.grid, grid.begin(), [&](auto id) { return values[id]; });

  for (uint64_t& round = words.back(); std::cmp_less(round, rounds ? values[rounds->count] : 1);
       ++round) {
    if (const char* violation =
            kernel(grid.data(), step.cuda.block.data(), values[step.cuda.shared_bytes],
                   parameters.data(), sizes.data())) {
      return Failed("round {}: {}", round, violation);
    }
  }
  return fault.check == 0 ? Status() : BadInput("index {} is out of range", fault.index);
}

}  // namespace

Result<EmulatedProgram> EmulatedProgram::Build(const std::string& bundle,
                                               const std::string& sources) {
  const std::string object = sources + "/kernels.so";
  const std::string command =
      std::format("external/env/python {0}/build.py '{1}' '{2}' {0}/libemulator.so",
                  "tests/cuda/emulation", sources, object);
  // NOLINTNEXTLINE(*-command-processor, *-env33-c): the command is the test's own.
  if (std::system(command.c_str()) != 0) return Failed("failed: {}", command);
  void* kernels = dlopen(object.c_str(), RTLD_NOW);
  if (kernels == nullptr) return Failed("{}", dlerror());
  INGOT_ASSIGN_OR_RETURN(Bundle opened, Bundle::Open(bundle));
  return EmulatedProgram(std::move(opened), kernels);
}

Result<std::vector<HostTensor>> EmulatedProgram::Run(
    std::span<const HostTensor> inputs, const std::map<std::string, int64_t>& symbols) const {
  using enum manifest::Buffer::Kind;
  const manifest::Program& program = bundle_.manifest().programs.front();
  const manifest::EntryPoint& entry = program.entry_points.front();
  std::vector<int64_t> symbol_values;
  for (const auto& symbol : entry.symbols) symbol_values.push_back(symbols.at(symbol.name));
  std::vector<int64_t> values(entry.expressions.size());
  if (!manifest::Evaluate(entry.expressions, symbol_values, values)) {
    return Failed("a size overflows");
  }

  std::vector<Memory> buffers;
  for (const manifest::Buffer& buffer : entry.buffers) {
    std::byte* bytes = buffers.emplace_back(values[buffer.bytes]).bytes.get();
    if (buffer.kind == kInput) std::ranges::copy(inputs[buffer.source].bytes(), bytes);
    if (buffer.kind == kWeight) std::ranges::copy(bundle_.ReadSection(buffer.source)->bytes, bytes);
  }
  for (const manifest::Step& step : entry.steps) {
    const auto& launch = std::get<manifest::KernelStep>(step.action);
    void* kernel = dlsym(kernels_, ("ingot_emulate_" + program.kernels[launch.kernel]).c_str());
    const Status status = Launch(reinterpret_cast<EmulatedKernel>(kernel), launch, buffers, values);
    if (status.code() == StatusCode::kFailed) return status.At("a " + step.anchor + " kernel");
    INGOT_RETURN_IF_ERROR(status);
  }

  std::vector<HostTensor> outputs;
  for (const manifest::Port& port : entry.outputs) {
    Sizes sizes;
    for (const auto id : port.shape) sizes.push_back(values[id]);
    const std::shared_ptr<std::byte>& bytes = buffers[port.buffer].bytes;
    outputs.emplace_back(port.type, sizes, bytes.get(), bytes);
  }
  return outputs;
}

}  // namespace ingot
