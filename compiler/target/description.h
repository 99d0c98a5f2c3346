// What the passes need to know of the device that they compile for. A pass asks for a property, and
// never for the kind of device, so a new kind needs only a description and a back end.

#ifndef INGOT_COMPILER_TARGET_DESCRIPTION_H_
#define INGOT_COMPILER_TARGET_DESCRIPTION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ingot {

// What the search for a sharding judges a plan by. Only the ratios of these figures matter.
struct DeviceCosts {
  double flops;
  double memory_bandwidth;  // In bytes per second, as the next is.
  double link_bandwidth;
  double latency;  // Of a collective between two ranks, in seconds.
};

struct TargetDescription {
  // How kernels read the right-hand side of a matmul or a convolution.
  enum class RhsLayout : uint8_t {
    // In contiguous panels as wide as a block of vector registers. Every such operand is packed.
    kPanels,
    // Column by column, as cuDNN lays out filters. Only weights and filters are packed.
    kColumns,
  };

  // What a long reduction is divided among.
  enum class Workers : uint8_t { kThreads, kThreadBlocks };

  // `name` is a full one, such as "cpu:x86-64-v4+vnni" or "cuda:sm_90".
  static std::optional<TargetDescription> Named(std::string_view name);

  std::string name;

  // Layouts.
  RhsLayout rhs_layout = RhsLayout::kPanels;
  int64_t vector_bytes = 0;  // These two size the panels.
  int64_t vector_registers = 0;

  // The kernels that the back end has, beyond one for each anchor.
  // Which integers it multiplies: u8 by i8 and i16 by i16 in any contraction, or i8 by i8 in a
  // matmul.
  enum class Integers : uint8_t { kWords, kSignedBytes };
  Integers integers = Integers::kWords;
  bool has_winograd = false;
  // Whether the kernel of a depthwise convolution can compute the 1x1 convolution before it.
  bool fuses_expansions = false;
  // Whether a vector lane multiplies four bytes, or two bf16, in one instruction.
  bool multiplies_bytes = false;
  bool multiplies_bf16 = false;
  // Roughly how many times faster than f32 it multiplies by weights in bf16.
  double bf16_speed = 1;
  // Whether it multiplies four bytes by numbers of four bits in a few.
  bool multiplies_nibbles = false;

  // Whether a vendor's library runs the large contractions. Fusion then stops where its epilogue
  // does.
  bool has_libraries = false;

  // Whether sums between ranks are limited by the links, so that half types should travel as they
  // are.
  bool sends_halves = false;

  Workers workers = Workers::kThreads;
  int64_t wanted_tasks = 1;  // How many it takes to keep those busy.
  DeviceCosts costs{};
};

}  // namespace ingot

#endif  // INGOT_COMPILER_TARGET_DESCRIPTION_H_
