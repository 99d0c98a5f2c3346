// What a bundle says about itself. This file and step.h are the only definition of the manifest, in
// memory and as the protocol buffer that a bundle stores. protobuf/field.h has the notation.
//
// To add a field, give it a number that its struct has never used. Older bundles lack it and read
// as zero there, so zero must mean what those bundles meant. Strings need not be UTF-8, since the
// names in an ONNX model need not be.

#ifndef INGOT_FORMATS_MANIFEST_MANIFEST_H_
#define INGOT_FORMATS_MANIFEST_MANIFEST_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/shapes/element_type.h"
#include "base/shapes/mesh.h"
#include "formats/manifest/size_demand.h"
#include "formats/manifest/step.h"
#include "formats/protobuf/field.h"

namespace ingot::manifest {

// A bounded integer. Unless it is `inner` or the `rank`, it is the whole of a dimension of some
// input or state, whose shape binds it.
struct Symbol {
  INGOT_FIELD(1, std::string, name);
  INGOT_FIELD(2, int64_t, min) = 0;
  INGOT_FIELD(3, int64_t, max) = 0;
  INGOT_FIELD(4, bool, inner) = false;  // Steps bind it. At the start of each call it holds `min`.
  INGOT_FIELD(5, bool, rank) = false;   // The number of the rank that runs the program.

  bool operator==(const Symbol&) const = default;
};

// One node of the integer arithmetic that gives every size and offset. Operands come earlier in the
// list. Division rounds down, and division or remainder by zero gives zero.
struct Expression {
  enum class Kind : uint8_t { kConstant, kSymbol, kAdd, kMul, kFloorDiv, kMod, kMin, kMax };
  static constexpr bool kZigZag = true;
  INGOT_FIELD(1, Kind, kind) = Kind::kConstant;
  INGOT_FIELD(2, int64_t, value) = 0;  // The constant, or the position of the symbol.
  INGOT_FIELD(3, ExpressionId, lhs) = 0;
  INGOT_FIELD(4, ExpressionId, rhs) = 0;

  bool operator==(const Expression&) const = default;
};

// A condition on the symbols that the compiler assumed and could not prove. It is checked before
// the first step, so it holds no inner symbol: a CheckStep does that.
struct Requirement {
  INGOT_FIELD(1, ExpressionId, zero) = 0;    // Met when this is zero.
  INGOT_FIELD(2, std::string, description);  // "node 'add' needs 2*a to equal b + c"

  bool operator==(const Requirement&) const = default;
};

// Divides a tensor among the ranks that differ in one sub-axis. See its axis as [outer, extent,
// stride]: a rank holds its BlockOf the middle one. Splits at the same place divide it in their
// order.
//
// A rank's *shard* is what all of a tensor's splits leave it, dense and in the same order. Ranks
// that differ only in other sub-axes hold equal shards.
struct Split {
  INGOT_FIELD(1, uint32_t, axis) = 0;
  INGOT_FIELD(2, int64_t, stride) = 1;
  INGOT_FIELD(3, int64_t, extent) = 0;  // Zero where it is dynamic. Then `outer` is 1.
  INGOT_FIELD(4, SubAxisId, sub_axis) = 0;

  bool operator==(const Split&) const = default;
};

// A variable is a block outside the arena. Copies write it and make it grow, and a kernel may
// update it in place.
// A parameter is all of one of `Training::parameters`. Copies and kernels write it, and a kernel
// may read the one that it writes.
struct Buffer {
  enum class Kind : uint8_t { kInput, kWeight, kArena, kVariable, kParameter };
  INGOT_FIELD(1, Kind, kind) = Kind::kArena;
  // The weight's section, or the position of any other but the arena.
  INGOT_FIELD(2, uint32_t, source) = 0;
  INGOT_FIELD(3, ExpressionId, offset) = 0;  // Into the arena or the variable, in bytes.
  INGOT_FIELD(4, ExpressionId, bytes) = 0;
  // Of a weight that differs among the ranks: the section of each, in place of `source`.
  INGOT_FIELD(5, std::vector<SectionId>, shards);
  // Of a weight: its name among the results of the entry point's `recipe`.
  INGOT_FIELD(6, std::string, prepared);

  bool operator==(const Buffer&) const = default;
};

// An input or an output. An output's buffer may be of any kind; one in the arena lives to the end.
struct Port {
  INGOT_FIELD(1, std::string, name);
  INGOT_FIELD(2, ElementType, type) = ElementType::kF32;
  INGOT_FIELD(3, std::vector<ExpressionId>, shape);
  INGOT_FIELD(4, BufferId, buffer) = 0;  // Holds the rank's shard. `shape` is that of the whole.
  INGOT_FIELD(5, std::vector<Split>, splits);
  // Of an input: one for each axis, or none.
  INGOT_FIELD(8, std::vector<SizeDemand>, demands);

  bool operator==(const Port&) const = default;
};

// A tensor that stays at the start of its variable from one call to the next. Its present shape
// binds and checks symbols as an input's does. A fresh state is all zeros, with the symbols that no
// input binds at their `min`.
struct State {
  INGOT_FIELD(1, std::string, name);
  INGOT_FIELD(2, ElementType, type) = ElementType::kF32;
  INGOT_FIELD(3, std::vector<ExpressionId>, shape);       // Before the call.
  INGOT_FIELD(4, std::vector<ExpressionId>, next_shape);  // After a call that succeeds.
  INGOT_FIELD(5, uint32_t, variable) = 0;
  INGOT_FIELD(6, std::vector<Split>, splits);  // As for a port.

  bool operator==(const State&) const = default;
};

// How a tensor is divided, for people to read.
struct TensorLayout {
  // "input", "output", "state", "weight" or "node", which stands for its result.
  INGOT_FIELD(1, std::string, kind);
  INGOT_FIELD(2, std::string, name);
  INGOT_FIELD(3, std::string, layout);  // "f32[batch/data, 768/model]"

  bool operator==(const TensorLayout&) const = default;
};

// Entry points whose names start with this are alternatives to "predict". They have the same inputs
// and outputs, and a call that it refuses goes to each in turn. The general one comes last.
inline constexpr std::string_view kAlternativePrefix = "predict.";
inline constexpr std::string_view kGeneralEntryPoint = "predict.general";

struct EntryPoint {
  // "predict", which comes first, an alternative to it, or one of training_abi.h.
  INGOT_FIELD(1, std::string, name);
  INGOT_FIELD(2, std::vector<Symbol>, symbols);
  INGOT_FIELD(3, std::vector<Expression>, expressions);
  INGOT_FIELD(4, std::vector<Requirement>, requirements);
  INGOT_FIELD(5, std::vector<Buffer>, buffers);
  INGOT_FIELD(6, std::vector<Port>, inputs);
  INGOT_FIELD(7, std::vector<Port>, outputs);
  // Inputs of the model that became constants.
  INGOT_FIELD(8, std::vector<std::string>, frozen_inputs);
  INGOT_FIELD(9, std::vector<Step>, steps);
  INGOT_FIELD(10, ExpressionId, arena_bytes) = 0;
  // The floor for `arena_bytes`: the most that is alive at once.
  INGOT_FIELD(11, ExpressionId, peak_live_bytes) = 0;
  INGOT_FIELD(12, uint32_t, variables) = 0;  // How many there are.
  INGOT_FIELD(13, std::vector<State>, states);
  INGOT_FIELD(14, std::vector<TensorLayout>, layouts);  // Empty on one device.
  // None or one: how its weights follow from the `initializers`. Only the compiler reads it.
  INGOT_FIELD(15, std::vector<SectionId>, recipe);

  bool operator==(const EntryPoint&) const = default;
};

// A kernel that was compiled in a simpler way than planned.
struct Fallback {
  INGOT_FIELD(1, std::vector<std::string>, nodes);
  INGOT_FIELD(2, std::string, cause);
  INGOT_FIELD(3, std::string, remedy);

  bool operator==(const Fallback&) const = default;
};

// The model, compiled for one target.
struct Program {
  INGOT_FIELD(1, std::string, target);  // "cpu:x86-64-v4", "cuda:sm_90"
  INGOT_FIELD(2, uint32_t, kernel_abi) = 0;
  INGOT_FIELD(3, SectionId, code) = 0;  // An ELF shared object, which may call into libc and libm.
  INGOT_FIELD(4, std::vector<std::string>, kernels);  // The symbols that it exports.
  INGOT_FIELD(5, std::vector<EntryPoint>, entry_points);
  INGOT_FIELD(6, std::vector<Fallback>, fallbacks);
  // For CUDA, in place of `code`: one for each of `kernels`.
  INGOT_FIELD(7, std::vector<SectionId>, cubins);

  bool operator==(const Program&) const = default;
};

// The entry point that describes the inputs and outputs to users: "predict", unless that fixes an
// axis that the general one leaves dynamic.
inline const EntryPoint& DescribingEntryPoint(const Program& program) {
  const auto fixed_axes = [](const EntryPoint& entry) {
    int64_t count = 0;
    for (const Port& port : entry.inputs) {
      count += std::ranges::count(port.shape, Expression::Kind::kConstant,
                                  [&](ExpressionId id) { return entry.expressions[id].kind; });
    }
    return count;
  };
  const EntryPoint& first = program.entry_points.front();
  const EntryPoint& last = program.entry_points.back();
  return last.name == kGeneralEntryPoint && fixed_axes(last) < fixed_axes(first) ? last : first;
}

// The kernel steps of all of a program's entry points.
inline std::vector<const KernelStep*> KernelStepsOf(const Program& program) {
  std::vector<const KernelStep*> kernels;
  for (const EntryPoint& entry : program.entry_points) {
    for (const Step& step : entry.steps) {
      if (const auto* kernel = step.As<KernelStep>()) kernels.push_back(kernel);
    }
  }
  return kernels;
}

// A dense tensor that the entry points of a training bundle share, and that outlasts their calls.
struct Parameter {
  enum class Role : uint8_t {
    kWeight,     // Trained. It has its name and layout in the model, as the next two do.
    kStatistic,  // A running mean or variance.
    kConstant,   // Any other initializer. No step uses it: it is here to be saved with the rest.
    kOptimizer,  // The optimiser's state: "momentum/NAME", "first_moment/NAME", ...
    kGradient,   // What `gradients` has summed for `apply`. It is zero between steps.
  };
  INGOT_FIELD(1, std::string, name);
  INGOT_FIELD(2, Role, role) = Role::kWeight;
  INGOT_FIELD(3, ElementType, type) = ElementType::kF32;
  INGOT_FIELD(4, std::vector<int64_t>, shape);
  // Holds its first value. The last two roles start as zeros instead.
  INGOT_FIELD(5, SectionId, initial) = 0;
  // If there are splits, a rank stores only its shard, and has a section of its own for `initial`.
  INGOT_FIELD(6, std::vector<Split>, splits);
  INGOT_FIELD(7, std::vector<SectionId>, shards);
  // Of a statistic that each training call takes from s to momentum * s + b, where b and the loss
  // depend on no statistic. It is 1 for a count. Either all statistics have it or none does: none
  // if there is a `free_statistic`, or if the bundle is from Ingot 0.1.0.
  INGOT_FIELD(8, std::optional<double>, momentum);

  bool in_model() const { return role <= Role::kConstant; }
  bool operator==(const Parameter&) const = default;
};

// What the compiler has proved of the way in which an entry point's loss depends on a batch.
struct BatchUse {
  // Why a batch may give another result when it is split among calls, as in "node 'bn' normalises
  // over the batch". Empty if it cannot.
  INGOT_FIELD(1, std::string, mixing);
  // Whether the rows that only fill a call to its least size have no effect.
  INGOT_FIELD(2, bool, ignores_filler) = false;
  // Whether a batch norm takes one value from each sample, and divides its variance by n - 1.
  INGOT_FIELD(3, bool, needs_two_samples) = false;

  bool operator==(const BatchUse&) const = default;
};

// An input that reaches a convolution, which shows where its channels are.
struct ImageInput {
  INGOT_FIELD(1, std::string, name);
  INGOT_FIELD(2, int64_t, channel_axis) = 0;  // Axis 0 is the batch.

  bool operator==(const ImageInput&) const = default;
};

struct Training {
  INGOT_FIELD(1, std::string, loss);       // As given to --loss.
  INGOT_FIELD(2, std::string, optimizer);  // "sgd", "momentum", "nesterov", "adam" or "adamw".
  INGOT_FIELD(3, std::vector<Parameter>, parameters);
  INGOT_FIELD(4, int64_t, classes) = 0;     // For cross-entropy, how many there are.
  INGOT_FIELD(5, int64_t, class_axis) = 0;  // Where a dense label has them. Axis 0 is the batch.
  // A serialised ModelProto that lacks the parameters' initializers. None if it would still refer
  // to external data; otherwise one.
  INGOT_FIELD(6, std::vector<SectionId>, onnx);
  // A digest of whatever else decides the model's results: inputs that --bind made constants, and
  // the graph if `onnx` has none. Empty if there is nothing else.
  INGOT_FIELD(7, std::string, remainder);

  // The bundles of Ingot 0.1.0 lack the rest.
  INGOT_FIELD(8, std::optional<BatchUse>, in_training);
  INGOT_FIELD(9, std::optional<BatchUse>, in_evaluation);
  // Otherwise dense labels have to bear it out.
  INGOT_FIELD(10, bool, class_axis_is_certain) = false;
  INGOT_FIELD(11, std::string, tokens);  // For the next-token loss, the input that it predicts.
  INGOT_FIELD(12, std::vector<ImageInput>, images);
  // A statistic that is not just a moving average or a count, if there is one.
  INGOT_FIELD(13, std::string, free_statistic);
  // The further flags of `compile` that decide a step's result.
  INGOT_FIELD(14, std::string, settings);
  // A digest of the file's own graphs for training, if it has any.
  INGOT_FIELD(15, std::string, step_graphs);

  bool operator==(const Training&) const = default;
};

// What an output stands for that the model gives as strings or as maps. Each element of an integer
// output is a position among the labels, and a float output has a column for each.
struct Labels {
  INGOT_FIELD(1, std::string, output);
  INGOT_FIELD(2, std::vector<std::string>, strings);
  INGOT_FIELD(3, std::vector<int64_t>, integers);  // If there are no strings.

  bool operator==(const Labels&) const = default;
};

// A tensor of the ONNX model, to which --weights may give a value.
struct Initializer {
  INGOT_FIELD(1, std::string, name);
  INGOT_FIELD(2, ElementType, type) = ElementType::kF32;
  INGOT_FIELD(3, std::vector<int64_t>, shape);
  // Of the only value that it can have, if no other takes effect.
  INGOT_FIELD(4, std::string, checksum);
  // Of the value that it has in this bundle. Ingot 0.1.0 leaves it empty.
  INGOT_FIELD(5, std::string, digest);
  INGOT_FIELD(6, std::vector<std::string>, aliases);  // The other names of a tied weight.
  INGOT_FIELD(7, bool, is_internal) = false;  // Whether the source module's state_dict lacks it.

  bool operator==(const Initializer&) const = default;
};

// One of the ONNX model's metadata_props, or a file with its name as the key.
struct Property {
  INGOT_FIELD(1, std::string, key);
  INGOT_FIELD(2, std::string, value);

  bool operator==(const Property&) const = default;
};

// Of a decoder whose `predict` follows generation_abi.h.
struct Generation {
  INGOT_FIELD(1, int64_t, context) = 0;  // The most tokens in a sequence.
  INGOT_FIELD(2, int64_t, vocabulary) = 0;
  INGOT_FIELD(3, std::vector<int64_t>, end_tokens);
  INGOT_FIELD(4, int64_t, block_tokens) = 0;
  INGOT_FIELD(5, int64_t, block_bytes) = 0;  // Over all layers and ranks.
  INGOT_FIELD(6, int64_t, table_alignment) = 0;
  INGOT_FIELD(7, ElementType, cache_type) = ElementType::kF32;

  bool operator==(const Generation&) const = default;
};

struct Manifest {
  INGOT_FIELD(1, std::string, producer);
  INGOT_FIELD(2, std::vector<Program>, programs);
  INGOT_FIELD(3, std::optional<Training>, training);
  INGOT_FIELD(4, std::vector<MeshAxis>, mesh);  // Empty for one device.
  // A digest of the graph as imported, without its weights' values.
  INGOT_FIELD(5, std::string, model);
  INGOT_FIELD(6, std::vector<Initializer>, initializers);
  INGOT_FIELD(7, std::vector<Property>, metadata);
  INGOT_FIELD(8, std::vector<Labels>, labels);
  INGOT_FIELD(9, std::optional<Generation>, generation);
  // From the folder that was compiled: the tokenizer, the chat template and their settings.
  INGOT_FIELD(10, std::vector<Property>, files);
  // Whether the compiler has proved that calls of `predict` may be joined along axis 0 of all
  // inputs and outputs, with the same results.
  INGOT_FIELD(11, bool, has_independent_samples) = false;

  bool operator==(const Manifest&) const = default;
};

}  // namespace ingot::manifest

#endif  // INGOT_FORMATS_MANIFEST_MANIFEST_H_
