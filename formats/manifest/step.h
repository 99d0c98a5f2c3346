// The steps of an entry point, with a type for each kind. manifest.h has the rest of the manifest.

#ifndef INGOT_FORMATS_MANIFEST_STEP_H_
#define INGOT_FORMATS_MANIFEST_STEP_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/shapes/element_type.h"
#include "base/shapes/mesh.h"
#include "formats/protobuf/field.h"

namespace ingot::manifest {

// Positions in the bundle's sections, and in an entry point's lists of the same names.
using ExpressionId = uint32_t;
using BufferId = uint32_t;
using SectionId = uint32_t;
using SymbolId = uint32_t;

// A strided view of a buffer, as a library call reads or writes it.
struct Operand {
  enum class Role : uint8_t {
    kResult,
    kLhs,
    kRhs,
    kValue,
    kBias,
    kResidual,
    kStatistics,
    kQueryLengths,
    kKeyLengths,
    kKeyPages,
    kValuePages,
    kResultGradient,
    kLhsGradient,
    kRhsGradient,
    kValueGradient,
  };
  static constexpr size_t kRoles = static_cast<size_t>(Role::kValueGradient) + 1;
  INGOT_FIELD(1, Role, role) = Role::kResult;
  INGOT_FIELD(2, BufferId, buffer) = 0;
  INGOT_FIELD(3, ElementType, type) = ElementType::kF32;
  INGOT_FIELD(4, ExpressionId, offset) = 0;  // In elements, as the strides are.
  INGOT_FIELD(5, std::vector<ExpressionId>, sizes);
  INGOT_FIELD(6, std::vector<ExpressionId>, strides);  // Zero repeats an element along the axis.
  INGOT_FIELD(7, bool, in_scratch) = false;  // Then it lies there, and `buffer` means nothing.

  bool operator==(const Operand&) const = default;
};

// What a step's kernel does around a library's call; see cuda_abi.h.
struct Staging {
  INGOT_FIELD(1, ExpressionId, scratch_bytes) = 0;
  INGOT_FIELD(2, bool, prepares) = false;  // It writes operands of the call to scratch memory.
  INGOT_FIELD(3, bool, finishes) = false;  // It checks and completes what the library gave.

  bool operator==(const Staging&) const = default;
};

// The work of a step, in terms that cuBLASLt or cuDNN can take. The runtime runs the step's kernel
// wherever a library is absent or declines, so the layouts below are only what makes a call useful.
//
// Unless said otherwise, all operands have one type: f32, f16 or bf16. Sums are in f32. Bias and
// residual are optional.
//
// kMatmul: result = activation(lhs * rhs + bias + residual)
//   lhs [batch, m, k], rhs [batch, k, n], bias [n], residual and result [batch, m, n]
//   Either of the last two axes of lhs and of rhs has stride 1. In the others it is the last.
//   The factors may also be i8. The result is then their plain product in i32.
//
// kConvolution: result = activation(convolve(lhs, rhs) + bias + residual), with no kGelu
//   lhs [batch, spatial..., channels], rhs [filters, spatial..., channels / groups],
//   bias [filters], residual and result [batch, spatial..., filters]
//   All are dense in that order, with one to three spatial axes.
//
// kImageGradient, kFilterGradient: the gradient of a plain convolution's lhs, or of its rhs
//   That operand is written. `result` is read, and holds the gradient of the convolution.
//
// kAttention: result = softmax(scale * lhs * transpose(rhs) + bias) * value, in f16 or bf16
//   lhs [batch, heads, m, d], rhs [batch, key heads, n, d], value [batch, key heads, n, e],
//   bias [batch, heads, m, n], result [batch, heads, m, e]
//   The last axis has stride 1. The bias may have stride 0 on the others. These are optional:
//   - statistics, f32 [batch, heads, m, 1], which gets the log-sum-exp of each row;
//   - query and key lengths, i32 [batch, 1, 1, 1], beyond which rows and keys take no part;
//   - key or value pages, i32 [batch, 1, pages, 1], which need lengths. They are positions on the
//     first axis of rhs or value, which is then [all pages, key heads, page size, d or e].
//
// kAttentionGradient: the gradients of lhs, rhs and value, from that of the result
//   It reads the operands of kAttention, with the result and the statistics, and has no pages.
struct LibraryCall {
  enum class Kind : uint8_t {
    kMatmul,
    kConvolution,
    kAttention,
    kImageGradient,
    kFilterGradient,
    kAttentionGradient
  };
  enum class Activation : uint8_t { kNone, kRelu, kGelu };  // GELU in its tanh form.
  // The corner of the scores through which a causal mask's diagonal goes. Lengths set the bottom
  // right one.
  enum class Diagonal : uint8_t { kNone, kTopLeft, kBottomRight };
  // Which of attention's sizes may differ from run to run. With the lengths, the batch may too.
  enum class Variation : uint8_t { kNone, kBatch, kLengths };

  INGOT_FIELD(1, Kind, kind) = Kind::kMatmul;
  INGOT_FIELD(2, std::vector<Operand>, operands);  // In any order, each role at most once.
  INGOT_FIELD(3, Activation, activation) = Activation::kNone;
  INGOT_FIELD(4, bool, tf32) = false;  // Whether f32 factors may be rounded to TF32.

  // Of a convolution, with an entry for each spatial axis. `low` and `high` are the padding.
  INGOT_FIELD(5, int64_t, groups) = 1;
  INGOT_FIELD(6, std::vector<int64_t>, strides);
  INGOT_FIELD(7, std::vector<int64_t>, dilations);
  INGOT_FIELD(8, std::vector<int64_t>, low);
  INGOT_FIELD(9, std::vector<int64_t>, high);

  INGOT_FIELD(10, float, scale) = 1;  // Of attention.
  INGOT_FIELD(11, Diagonal, diagonal) = Diagonal::kNone;
  // The call is made only if none of these is negative. At other sizes the kernel does better.
  INGOT_FIELD(12, std::vector<ExpressionId>, guards);
  INGOT_FIELD(13, std::optional<Staging>, staging);
  INGOT_FIELD(14, Variation, variation) = Variation::kNone;

  bool is_attention() const { return kind == Kind::kAttention || kind == Kind::kAttentionGradient; }
  bool is_convolution() const { return kind != Kind::kMatmul && !is_attention(); }
  // `values` are by ExpressionId.
  bool Applies(std::span<const int64_t> values) const {
    return std::ranges::all_of(guards, [&](ExpressionId guard) { return values[guard] >= 0; });
  }

  bool operator==(const LibraryCall&) const = default;
};

// An exchange within each Mesh::Group of `sub_axes`, from a step's source to its result.
//
// A buffer that is *divided* has a BlockOf its rows for each member of the group, in order. Any of
// these may be empty.
struct Collective {
  enum class Kind : uint8_t {
    kAllReduce,      // Each member gets the sum of all sources.
    kReduceScatter,  // The sources are divided, and each member gets the sum of its blocks.
    kAllGather,      // The result is divided, and each block is that member's source.
    kAllToAll,       // Both are divided: block j of member i's source is block i of j's result.
    kPermute,        // A rank gets the source of the rank whose `sources` equal its own `sub_axes`.
  };

  INGOT_FIELD(1, Kind, kind) = Kind::kAllReduce;
  // Of a sum: a float or an integer of 32 or 64 bits, or between two GPUs a half type.
  INGOT_FIELD(2, ElementType, type) = ElementType::kF32;
  INGOT_FIELD(3, std::vector<SubAxisId>, sub_axes);
  // For kPermute: `sub_axes` in another order, with the same radices.
  INGOT_FIELD(4, std::vector<SubAxisId>, sources);
  INGOT_FIELD(5, std::string, cause);  // Why the program needs it.

  bool operator==(const Collective&) const = default;
};

// How a CPU runs a kernel; see kernel_abi.h.
struct CpuLaunch {
  INGOT_FIELD(4, ExpressionId, tasks) = 0;
  INGOT_FIELD(5, ExpressionId, scratch_bytes) = 0;  // For each thread.
  // A rough cost on one core, to judge whether threads will pay.
  INGOT_FIELD(6, ExpressionId, cycles) = 0;

  bool operator==(const CpuLaunch&) const = default;
};

// Of a kernel that may be launched several times over; see cuda_abi.h.
struct Rounds {
  INGOT_FIELD(1, ExpressionId, count) = 0;
  INGOT_FIELD(2, ExpressionId, scratch_bytes) = 0;

  bool operator==(const Rounds&) const = default;
};

// How a GPU runs a kernel; see cuda_abi.h. The grid and the block have three entries: x, y and z.
struct CudaLaunch {
  INGOT_FIELD(10, std::vector<ExpressionId>, grid);
  INGOT_FIELD(11, std::vector<uint32_t>, block);
  INGOT_FIELD(12, ExpressionId, shared_bytes) = 0;  // Dynamic shared memory, for each block.
  INGOT_FIELD(13, std::optional<LibraryCall>, library_call);
  INGOT_FIELD(25, std::optional<Rounds>, rounds);  // Otherwise one, with no scratch memory.

  bool operator==(const CudaLaunch&) const = default;
};

// Describes a kernel to a profiler, and has no bearing on a run.
struct KernelProfile {
  INGOT_FIELD(19, ExpressionId, operations) = 0;  // A multiply-add counts as two.
  // The bytes that the kernel reads or writes of each of its buffers.
  INGOT_FIELD(20, std::vector<ExpressionId>, traffic);
  INGOT_FIELD(21, std::string, result);  // "f32[batch, 768]"
  INGOT_FIELD(22, std::string, stop);  // Why no more is fused after it. Empty where fusion is off.

  bool operator==(const KernelProfile&) const = default;
};

// What a kernel that updates a state in place will overwrite, for the runtime to put back if the
// call fails. The state is seen as [outer, places, inner].
struct Journal {
  INGOT_FIELD(1, BufferId, places) = 0;  // An i64 for each place that is written, or -1.
  INGOT_FIELD(2, BufferId, rows) = 0;    // [outer, those places, inner]
  INGOT_FIELD(3, ExpressionId, outer) = 0;
  bool operator==(const Journal&) const = default;
};

// Launches a kernel. Its results are in the arena, or take the place of an operand that is a
// parameter or in a variable.
struct KernelStep {
  static constexpr std::string_view kName = "kernel";
  INGOT_FIELD(1, uint32_t, kernel) = 0;            // A position in the program's `kernels`.
  INGOT_FIELD(2, std::vector<BufferId>, buffers);  // The operands, and then the results.
  INGOT_FIELD(3, std::vector<ExpressionId>, dimensions);
  INGOT_FIELD(9, std::vector<std::string>, checks);  // The node behind each of its index checks.
  CpuLaunch cpu;  // The program's target decides which of these two counts.
  CudaLaunch cuda;
  KernelProfile profile;
  INGOT_FIELD(23, uint32_t, further_results) = 0;    // Beyond the first.
  INGOT_FIELD(24, std::optional<Journal>, journal);  // Of its first result.
  // The operator of a user's library that the kernel calls, if any; see kernel_abi.h.
  INGOT_FIELD(26, std::string, callee);

  // The buffers that it writes.
  std::span<const BufferId> results() const {
    return std::span(buffers).last(size_t{1} + further_results);
  }

  auto Groups() { return std::tie(cpu, cuda, profile); }
  bool operator==(const KernelStep&) const = default;
};

// Copies all of a buffer to a parameter, or to a variable, which grows to fit.
struct CopyStep {
  static constexpr std::string_view kName = "copy";
  INGOT_LIST(2, BufferId, from, to);

  bool operator==(const CopyStep&) const = default;
};

// Binds an inner symbol to the i64 in a buffer.
struct ReadStep {
  static constexpr std::string_view kName = "read";
  INGOT_LIST(2, BufferId, buffer);
  INGOT_LIST(15, SymbolId, symbol);

  bool operator==(const ReadStep&) const = default;
};

// Binds inner symbols to values, all at once.
struct AssignStep {
  static constexpr std::string_view kName = "assign";
  INGOT_FIELD(15, std::vector<SymbolId>, symbols);
  INGOT_FIELD(3, std::vector<ExpressionId>, values);

  bool operator==(const AssignStep&) const = default;
};

// Goes on at `target` if `condition` is zero.
struct JumpStep {
  static constexpr std::string_view kName = "jump";
  INGOT_FIELD(16, ExpressionId, condition) = 0;
  INGOT_FIELD(17, uint32_t, target) = 0;  // A position in the steps, or their end.

  bool operator==(const JumpStep&) const = default;
};

// Fails with `message` unless `condition` is zero.
struct CheckStep {
  static constexpr std::string_view kName = "check";
  INGOT_FIELD(16, ExpressionId, condition) = 0;
  INGOT_FIELD(9, std::string, message);

  bool operator==(const CheckStep&) const = default;
};

// Starts a collective, whose result is in the arena. All ranks run these in one order.
struct CollectiveStep {
  static constexpr std::string_view kName = "collective";
  INGOT_LIST(2, BufferId, source, result);
  INGOT_LIST(3, ExpressionId, source_rows, result_rows);
  INGOT_FIELD(18, Collective, collective);

  bool operator==(const CollectiveStep&) const = default;
};

// Waits for a collective. Until then no step writes its source or touches its result, none binds a
// symbol, and none jumps.
struct AwaitStep {
  static constexpr std::string_view kName = "await";
  INGOT_FIELD(17, uint32_t, start) = 0;  // The position of the CollectiveStep.

  bool operator==(const AwaitStep&) const = default;
};

// One launch of a kernel, or one thing that the host does between kernels.
//
// Binding a symbol changes sizes and offsets. No buffer that is alive then moves within the arena,
// which grows and keeps its contents. A size may be nonsense while no step that runs uses it.
struct Step {
  // A step is stored as one message, in which the field kKindField holds the position of its type
  // in this list. So a new kind goes at the end, and may use any number but the three given here.
  // The validator and the executor then do not compile until they have an overload for it.
  using Action = std::variant<KernelStep, CopyStep, ReadStep, AssignStep, JumpStep, CheckStep,
                              CollectiveStep, AwaitStep>;
  static constexpr int kKindField = 14;

  Action action;
  INGOT_FIELD(7, std::string, anchor);  // For profiles: "contraction", "loop", "copy", ...
  INGOT_FIELD(8, std::vector<std::string>, nodes);  // The model's nodes that the step computes.

  template <typename Kind>
  bool Is() const {
    return std::holds_alternative<Kind>(action);
  }

  // Null if the step is of another kind.
  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&action);
  }
  template <typename Kind>
  Kind* As() {
    return std::get_if<Kind>(&action);
  }

  bool operator==(const Step&) const = default;
};

std::string_view KindName(const Step& step);

// The buffers that a step reads, followed by those that it writes.
std::vector<BufferId> BuffersOf(const Step& step);
std::span<const BufferId> ResultsOf(const Step& step);
std::span<const SymbolId> SymbolsBoundBy(const Step& step);

}  // namespace ingot::manifest

#endif  // INGOT_FORMATS_MANIFEST_STEP_H_
