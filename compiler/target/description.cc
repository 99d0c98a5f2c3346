#include "compiler/target/description.h"

#include "compiler/target/cpu.h"
#include "formats/abi/cuda_abi.h"

namespace ingot {
namespace {

TargetDescription DescribeCpu(std::string_view name, const cpu::Target& cpu) {
  return {
      .name = std::string(name),
      .rhs_layout = TargetDescription::RhsLayout::kPanels,
      .vector_bytes = cpu.vector_bytes(),
      .vector_registers = cpu.vector_registers(),

      .has_winograd = true,
      .fuses_expansions = !cpu.amx,
      .multiplies_bytes = cpu.vnni || cpu.amx,
      .multiplies_bf16 = cpu.bf16 || cpu.amx,
      .bf16_speed = cpu.amx    ? 16.0
                    : cpu.bf16 ? 2.0
                               : 1.0,
      .multiplies_nibbles = !cpu.is_arm(),
      .workers = TargetDescription::Workers::kThreads,
      .wanted_tasks = 32,
      .costs = {.flops = 1e11, .memory_bandwidth = 1e10, .link_bandwidth = 5e9, .latency = 2e-5}};
}

TargetDescription DescribeGpu(std::string_view name) {
  return {
      .name = std::string(name),
      .rhs_layout = TargetDescription::RhsLayout::kColumns,
      .integers = TargetDescription::Integers::kSignedBytes,
      .has_libraries = true,
      .sends_halves = true,
      .workers = TargetDescription::Workers::kThreadBlocks,

      .costs = {.flops = 5e13, .memory_bandwidth = 2e12, .link_bandwidth = 1e11, .latency = 1e-5}};
}

}  // namespace

std::optional<TargetDescription> TargetDescription::Named(std::string_view name) {
  if (const std::optional<CpuTarget> cpu = CpuTargetNamed(name)) return DescribeCpu(name, {*cpu});
  if (CudaArchitecture(name)) return DescribeGpu(name);
  return std::nullopt;
}

}  // namespace ingot
