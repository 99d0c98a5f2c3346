// What a bundle says about itself: the in-memory form of manifest.proto.

#ifndef INGOT_FORMATS_MANIFEST_MANIFEST_H_
#define INGOT_FORMATS_MANIFEST_MANIFEST_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/shapes/element_type.h"
#include "base/shapes/mesh.h"

namespace ingot::manifest {

// Positions in the lists of the same names.
using ExpressionId = uint32_t;
using BufferId = uint32_t;
using SectionId = uint32_t;
using SymbolId = uint32_t;

// A bounded integer. Unless it is `inner` or the `rank`, it is the whole of a dimension of some
// input or state, whose shape binds it.
struct Symbol {
  std::string name;
  int64_t min = 0;
  int64_t max = 0;
  bool inner = false;  // Steps bind it. At the start of each call it holds `min`.
  bool rank = false;   // The number of the rank that runs the program.

  bool operator==(const Symbol&) const = default;
};

// One node of the integer arithmetic that gives every size and offset. Operands come earlier in the
// list. Division rounds down, and division or remainder by zero gives zero.
struct Expression {
  enum class Kind : uint8_t { kConstant, kSymbol, kAdd, kMul, kFloorDiv, kMod, kMin, kMax };
  Kind kind = Kind::kConstant;
  int64_t value = 0;  // The constant, or the position of the symbol.
  ExpressionId lhs = 0;
  ExpressionId rhs = 0;

  bool operator==(const Expression&) const = default;
};

// A condition on the symbols that the compiler assumed and could not prove. It is checked before
// the first step, so it holds no inner symbol: a step of kind kCheck does that.
struct Requirement {
  ExpressionId zero = 0;    // Met when this is zero.
  std::string description;  // "node 'add' needs 2*a to equal b + c"

  bool operator==(const Requirement&) const = default;
};

// Divides a tensor among the ranks that differ in one digit. See its axis as [outer, extent,
// stride]: a rank holds its BlockOf the middle one. Cuts at the same place divide it in their
// order.
//
// A rank's *share* is what all of a tensor's cuts leave it, dense and in the same order. Ranks that
// differ only in other digits hold equal shares.
struct Cut {
  uint32_t axis = 0;
  int64_t stride = 1;
  int64_t extent = 0;  // Zero where it is dynamic. Then `outer` is 1.
  DigitId digit = 0;

  bool operator==(const Cut&) const = default;
};

// A variable is a block outside the arena. Copies write it and make it grow; kernels only read it.
// A parameter is all of one of `Training::parameters`. Copies and kernels write it, and a kernel
// may read the one that it writes.
struct Buffer {
  enum class Kind : uint8_t { kInput, kWeight, kArena, kVariable, kParameter };
  Kind kind = Kind::kArena;
  uint32_t source = 0;      // The weight's section, or the position of any other but the arena.
  ExpressionId offset = 0;  // Into the arena or the variable, in bytes.
  ExpressionId bytes = 0;
  // Of a weight that differs among the ranks: the section of each, in place of `source`.
  std::vector<SectionId> shares;
  std::string prepared;  // Of a weight: its name among the results of the entry point's `recipe`.

  bool operator==(const Buffer&) const = default;
};

// An input or an output. An output's buffer may be of any kind; one in the arena lives to the end.
struct Port {
  std::string name;
  ElementType type = ElementType::kF32;
  std::vector<ExpressionId> shape;
  BufferId buffer = 0;  // Holds the rank's share. `shape` is that of the whole.
  std::vector<Cut> cuts;

  bool operator==(const Port&) const = default;
};

// A tensor that stays at the start of its variable from one call to the next. Its present shape
// binds and checks symbols as an input's does. A fresh state is all zeros, with the symbols that no
// input binds at their `min`.
struct State {
  std::string name;
  ElementType type = ElementType::kF32;
  std::vector<ExpressionId> shape;       // Before the call.
  std::vector<ExpressionId> next_shape;  // After a call that succeeds.
  uint32_t variable = 0;
  std::vector<Cut> cuts;  // As for a port.

  bool operator==(const State&) const = default;
};

// A strided view of a buffer, as a library call reads or writes it.
struct Operand {
  enum class Role : uint8_t { kResult, kLhs, kRhs, kValue, kBias, kResidual };
  Role role = Role::kResult;
  BufferId buffer = 0;
  ElementType type = ElementType::kF32;
  ExpressionId offset = 0;  // In elements, as the strides are.
  std::vector<ExpressionId> sizes;
  std::vector<ExpressionId> strides;  // Zero repeats an element along the axis.

  bool operator==(const Operand&) const = default;
};

// The work of a step, in terms that cuBLASLt or cuDNN can take. The runtime runs the step's kernel
// wherever a library is absent or declines, so the layouts below are only what makes a call useful.
//
// All operands have one type: f32, f16 or bf16. Sums are in f32. Bias and residual are optional.
//
// kMatmul: result = activation(lhs * rhs + bias + residual)
//   lhs [batch, m, k], rhs [batch, k, n], bias [n], residual and result [batch, m, n]
//   Either of the last two axes of lhs and of rhs has stride 1. In the others it is the last.
//
// kConvolution: result = activation(convolve(lhs, rhs) + bias + residual), with no kGelu
//   lhs [batch, spatial..., channels], rhs [filters, spatial..., channels / groups],
//   bias [filters], residual and result [batch, spatial..., filters]
//   All are dense in that order, with one to three spatial axes.
//
// kAttention: result = softmax(scale * lhs * transpose(rhs) + bias) * value, in f16 or bf16
//   lhs [batch, heads, m, d], rhs [batch, heads, n, d], value [batch, heads, n, e],
//   bias [batch, heads, m, n], result [batch, heads, m, e]
//   The last axis has stride 1. The bias may have stride 0 on the others. There is no residual and
//   no activation.
struct LibraryCall {
  enum class Kind : uint8_t { kMatmul, kConvolution, kAttention };
  enum class Activation : uint8_t { kNone, kRelu, kGelu };  // GELU in its tanh form.
  Kind kind = Kind::kMatmul;
  std::vector<Operand> operands;  // In any order, each role at most once.
  Activation activation = Activation::kNone;
  bool tf32 = false;  // Whether f32 factors may be rounded to TF32.

  // Of a convolution, with an entry for each spatial axis. `low` and `high` are the padding.
  int64_t groups = 1;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  std::vector<int64_t> low;
  std::vector<int64_t> high;

  float scale = 1;  // Of attention.

  bool operator==(const LibraryCall&) const = default;
};

// An exchange within each Mesh::Group of `digits`, from a step's first buffer to its second.
//
// The step's two `dimensions` are the buffers' rows. A buffer that is *divided* has a BlockOf its
// rows for each member of the group, in order. Any of these may be empty.
struct Collective {
  enum class Kind : uint8_t {
    kAllReduce,      // Each member gets the sum of all sources.
    kReduceScatter,  // The sources are divided, and each member gets the sum of its blocks.
    kAllGather,      // The result is divided, and each block is that member's source.
    kAllToAll,       // Both are divided: block j of member i's source is block i of j's result.
    kPermute,        // A rank gets the source of the rank whose `sources` equal its own `digits`.
  };

  Kind kind = Kind::kAllReduce;
  ElementType type = ElementType::kF32;  // Of a sum: a float or an integer of 32 or 64 bits.
  std::vector<DigitId> digits;
  std::vector<DigitId> sources;  // For kPermute: `digits` in another order, with the same radices.
  std::string cause;             // Why the program needs it.

  bool operator==(const Collective&) const = default;
};

// One call of a kernel, or one thing that the host does between kernels.
//
// Binding a symbol changes sizes and offsets. No buffer that is alive then moves within the arena,
// which grows and keeps its contents. A size may be nonsense while no step that runs uses it.
struct Step {
  enum class Kind : uint8_t {
    kKernel,  // See kernel_abi.h and cuda_abi.h.
    kCopy,    // Copies all of buffers[0] to a parameter, or to a variable, which grows to fit.
    kRead,    // Binds symbols[0] to the i64 in buffers[0].
    kAssign,  // Binds `symbols` to `dimensions`, all at once.
    kJump,    // Goes on at `target` if `condition` is zero.
    kCheck,   // Fails with the text checks[0] unless `condition` is zero.
    // Starts `collective`, whose result is in the arena. All ranks run these in one order.
    kCollective,
    // Waits for the collective of step `target`. Until then no step writes its source or touches
    // its result, none binds a symbol, and none jumps.
    kAwait,
  };

  uint32_t kernel = 0;  // A position in the program's `kernels`.
  std::vector<BufferId> buffers;
  std::vector<ExpressionId> dimensions;
  ExpressionId tasks = 0;           // This and the next two are for a CPU.
  ExpressionId scratch_bytes = 0;   // For each thread.
  ExpressionId cycles = 0;          // A rough cost on one core, to judge whether threads will pay.
  std::string anchor;               // "contraction", "loop", ...
  std::vector<std::string> nodes;   // The model's nodes that the step computes.
  std::vector<std::string> checks;  // The node behind each index check in the kernel.

  // For CUDA. The grid and the block have three entries: x, y and z.
  std::vector<ExpressionId> grid;
  std::vector<uint32_t> block;
  ExpressionId shared_bytes = 0;  // Dynamic shared memory, for each block.
  std::optional<LibraryCall> library_call;

  Kind kind = Kind::kKernel;
  std::vector<SymbolId> symbols;  // All inner.
  ExpressionId condition = 0;
  uint32_t target = 0;  // A position in the steps, or their end.
  std::optional<Collective> collective;

  // The rest describe a kernel to a profiler, and have no bearing on a run.
  ExpressionId operations = 0;        // Arithmetic, in which a multiply-add counts as two.
  std::vector<ExpressionId> traffic;  // The bytes that it reads or writes of each of `buffers`.
  std::string result;                 // "f32[batch, 768]"
  std::string stop;                   // Why no more is fused after it. Empty where fusion is off.

  bool operator==(const Step&) const = default;
};

// How a tensor is divided, for people to read.
struct TensorLayout {
  std::string kind;  // "input", "output", "state", "weight" or "node", which stands for its result.
  std::string name;
  std::string layout;  // "f32[batch/data, 768/model]"

  bool operator==(const TensorLayout&) const = default;
};

struct EntryPoint {
  std::string name;  // "predict", which comes first, or one of training_abi.h.
  std::vector<Symbol> symbols;
  std::vector<Expression> expressions;
  std::vector<Requirement> requirements;
  std::vector<Buffer> buffers;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::string> frozen_inputs;  // Inputs of the model that became constants.
  std::vector<Step> steps;
  ExpressionId arena_bytes = 0;
  ExpressionId peak_live_bytes = 0;  // The floor for `arena_bytes`: the most that is alive at once.
  uint32_t variables = 0;            // How many there are.
  std::vector<State> states;
  std::vector<TensorLayout> layouts;  // Empty on one device.
  // None or one: how its weights follow from the `initializers`. Only the compiler reads it.
  std::vector<SectionId> recipe;

  bool operator==(const EntryPoint&) const = default;
};

// A kernel that was compiled in a simpler way than planned.
struct Fallback {
  std::vector<std::string> nodes;
  std::string cause;
  std::string remedy;

  bool operator==(const Fallback&) const = default;
};

// The model, compiled for one target.
struct Program {
  std::string target;  // "cpu:x86-64-v4", "cuda:sm_90"
  uint32_t kernel_abi = 0;
  SectionId code = 0;                // An ELF shared object, which may call into libc and libm.
  std::vector<std::string> kernels;  // The symbols that it exports.
  std::vector<EntryPoint> entry_points;
  std::vector<Fallback> fallbacks;
  std::vector<SectionId> cubins;  // For CUDA, in place of `code`: one for each of `kernels`.

  bool operator==(const Program&) const = default;
};

// A dense tensor that the entry points of a training bundle share, and that outlasts their calls.
struct Parameter {
  enum class Role : uint8_t {
    kWeight,     // Trained. It has its name and layout in the model, as the next two do.
    kStatistic,  // A running mean or variance.
    kConstant,   // Any other initializer. No step uses it: it is here to be saved with the rest.
    kOptimizer,  // The optimiser's state: "momentum/NAME", "first_moment/NAME", ...
    kGradient,   // What `gradients` has summed for `apply`. It is zero between steps.
  };
  std::string name;
  Role role = Role::kWeight;
  ElementType type = ElementType::kF32;
  std::vector<int64_t> shape;
  SectionId initial = 0;  // Holds its first value. The last two roles start as zeros instead.
  // If there are cuts, a rank stores only its share, and has a section of its own for `initial`.
  std::vector<Cut> cuts;
  std::vector<SectionId> shares;

  bool in_model() const { return role <= Role::kConstant; }
  bool operator==(const Parameter&) const = default;
};

// What the compiler has proved of the way in which an entry point's loss depends on a batch.
struct BatchUse {
  // Why a batch may give another result when it is split among calls, as in "node 'bn' normalises
  // over the batch". Empty if it cannot.
  std::string mixing;
  // Whether the rows that only fill a call to its least size have no effect.
  bool ignores_filler = false;
  // Whether a batch norm takes one value from each sample, and divides its variance by n - 1.
  bool needs_two_samples = false;

  bool operator==(const BatchUse&) const = default;
};

// An input that reaches a convolution, which shows where its channels are.
struct ImageInput {
  std::string name;
  int64_t channel_axis = 0;  // Axis 0 is the batch.

  bool operator==(const ImageInput&) const = default;
};

struct Training {
  std::string loss;       // As given to --loss.
  std::string optimizer;  // "sgd", "momentum", "nesterov", "adam" or "adamw".
  std::vector<Parameter> parameters;
  int64_t classes = 0;     // For cross-entropy, how many there are.
  int64_t class_axis = 0;  // Where a dense label has them. Axis 0 is the batch.
  // A serialised ModelProto that lacks the parameters' initializers. None if it would still refer
  // to external data; otherwise one.
  std::vector<SectionId> onnx;
  // A digest of whatever else decides the model's results: inputs that --bind made constants, and
  // the graph if `onnx` has none. Empty if there is nothing else.
  std::string remainder;

  // The bundles of Ingot 0.1.0 lack the rest.
  std::optional<BatchUse> in_training;
  std::optional<BatchUse> in_evaluation;
  bool class_axis_is_certain = false;  // Otherwise dense labels have to bear it out.
  std::string tokens;                  // For the next-token loss, the input that it predicts.
  std::vector<ImageInput> images;
  // A statistic whose next value is other than a moving average or a count, if there is one.
  std::string free_statistic;
  std::string settings;     // The further flags of `compile` that decide a step's result.
  std::string step_graphs;  // A digest of the file's own graphs for training, if it has any.

  bool operator==(const Training&) const = default;
};

// A tensor of the ONNX model, to which --weights may give a value.
struct Initializer {
  std::string name;
  ElementType type = ElementType::kF32;
  std::vector<int64_t> shape;
  std::string checksum;  // Of the only value that it can have, if no other takes effect.
  std::string digest;    // Of the value that it has in this bundle. Ingot 0.1.0 leaves it empty.
  std::vector<std::string> aliases;  // The other names of a tied weight.
  bool is_internal = false;          // Whether the source module's state_dict lacks it.

  bool operator==(const Initializer&) const = default;
};

struct Manifest {
  std::string producer;
  std::vector<Program> programs;
  std::optional<Training> training;
  std::vector<MeshAxis> mesh;  // Empty for one device.
  std::string model;           // A digest of the graph as imported, without its weights' values.
  std::vector<Initializer> initializers;

  bool operator==(const Manifest&) const = default;
};

}  // namespace ingot::manifest

#endif  // INGOT_FORMATS_MANIFEST_MANIFEST_H_
