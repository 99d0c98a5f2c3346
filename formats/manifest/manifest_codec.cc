// upb gives each field C functions of its own, such as ingot_proto_Port_set_name. The macros below
// only paste those names together, so that each message is described once, as a list of fields, for
// both directions.

#include "formats/manifest/manifest_codec.h"

#include <limits>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "formats/manifest/manifest.upb.h"

namespace ingot::manifest {
namespace {

// clang-format off
#define INGOT_SYMBOL_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, name) ONE(M, min) ONE(M, max) ONE(M, inner) ONE(M, rank)
#define INGOT_EXPRESSION_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, kind) ONE(M, value) ONE(M, lhs) ONE(M, rhs)
#define INGOT_REQUIREMENT_FIELDS(M, ONE, MANY, NESTED, MAYBE) ONE(M, zero) ONE(M, description)
#define INGOT_MESH_AXIS_FIELDS(M, ONE, MANY, NESTED, MAYBE) ONE(M, name) ONE(M, size)
#define INGOT_CUT_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, axis) ONE(M, stride) ONE(M, extent) ONE(M, digit)
#define INGOT_BUFFER_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, kind) ONE(M, source) ONE(M, offset) ONE(M, bytes) MANY(M, shares) ONE(M, prepared)
#define INGOT_PORT_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, name) ONE(M, type) MANY(M, shape) ONE(M, buffer) NESTED(M, cuts)
#define INGOT_STATE_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, name) ONE(M, type) MANY(M, shape) MANY(M, next_shape) ONE(M, variable) NESTED(M, cuts)
#define INGOT_OPERAND_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, role) ONE(M, buffer) ONE(M, type) ONE(M, offset) MANY(M, sizes) MANY(M, strides)
#define INGOT_LIBRARY_CALL_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, kind) NESTED(M, operands) ONE(M, activation) ONE(M, tf32) ONE(M, groups) MANY(M, strides) \
  MANY(M, dilations) MANY(M, low) MANY(M, high) ONE(M, scale)
#define INGOT_COLLECTIVE_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, kind) ONE(M, type) MANY(M, digits) MANY(M, sources) ONE(M, cause)
#define INGOT_STEP_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, kernel) MANY(M, buffers) MANY(M, dimensions) ONE(M, tasks) ONE(M, scratch_bytes) \
  ONE(M, cycles) ONE(M, anchor) MANY(M, nodes) MANY(M, checks) MANY(M, grid) MANY(M, block) \
  ONE(M, shared_bytes) MAYBE(M, library_call) ONE(M, kind) MANY(M, symbols) ONE(M, condition) \
  ONE(M, target) MAYBE(M, collective) ONE(M, operations) MANY(M, traffic) ONE(M, result) \
  ONE(M, stop)
#define INGOT_TENSOR_LAYOUT_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, kind) ONE(M, name) ONE(M, layout)
#define INGOT_ENTRY_POINT_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, name) NESTED(M, symbols) NESTED(M, expressions) NESTED(M, requirements) \
  NESTED(M, buffers) NESTED(M, inputs) NESTED(M, outputs) MANY(M, frozen_inputs) NESTED(M, steps) \
  ONE(M, arena_bytes) ONE(M, peak_live_bytes) ONE(M, variables) NESTED(M, states) \
  NESTED(M, layouts) MANY(M, recipe)
#define INGOT_FALLBACK_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  MANY(M, nodes) ONE(M, cause) ONE(M, remedy)
#define INGOT_PROGRAM_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, target) ONE(M, kernel_abi) ONE(M, code) MANY(M, kernels) NESTED(M, entry_points) \
  NESTED(M, fallbacks) MANY(M, cubins)
#define INGOT_PARAMETER_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, name) ONE(M, role) ONE(M, type) MANY(M, shape) ONE(M, initial) NESTED(M, cuts) \
  MANY(M, shares)
#define INGOT_BATCH_USE_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, mixing) ONE(M, ignores_filler) ONE(M, needs_two_samples)
#define INGOT_IMAGE_INPUT_FIELDS(M, ONE, MANY, NESTED, MAYBE) ONE(M, name) ONE(M, channel_axis)
#define INGOT_TRAINING_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, loss) ONE(M, optimizer) NESTED(M, parameters) ONE(M, classes) ONE(M, class_axis) \
  MANY(M, onnx) ONE(M, remainder) MAYBE(M, in_training) MAYBE(M, in_evaluation) \
  ONE(M, class_axis_is_certain) ONE(M, tokens) NESTED(M, images) ONE(M, free_statistic) \
  ONE(M, settings) ONE(M, step_graphs)
#define INGOT_INITIALIZER_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, name) ONE(M, type) MANY(M, shape) ONE(M, checksum) ONE(M, digest) MANY(M, aliases) \
  ONE(M, is_internal)
#define INGOT_MANIFEST_FIELDS(M, ONE, MANY, NESTED, MAYBE) \
  ONE(M, producer) NESTED(M, programs) MAYBE(M, training) NESTED(M, mesh) ONE(M, model) \
  NESTED(M, initializers)
// clang-format on

template <typename T>
auto ToProto(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return static_cast<int32_t>(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return upb_StringView_FromDataAndSize(value.data(), value.size());
  }
}

template <typename Stored, typename T>
void Load(const Stored& stored, T& value) {
  if constexpr (std::is_enum_v<T>) {
    // A number too large for the enum becomes one that Validate refuses.
    constexpr auto kInvalid = std::numeric_limits<std::underlying_type_t<T>>::max();
    value = static_cast<T>(stored >= 0 && stored < kInvalid ? stored : kInvalid);
  } else if constexpr (std::is_arithmetic_v<T>) {
    value = stored;
  } else {
    value.assign(stored.data, stored.size);
  }
}

template <typename Message, typename Item>
std::span<Item> Items(const Message* message, Item* (*getter)(const Message*, size_t*)) {
  size_t size = 0;
  Item* items = getter(message, &size);
  return {items, size};
}

#define INGOT_STORE_ONE(M, field) ingot_proto_##M##_set_##field(stored, ToProto(value.field));
#define INGOT_STORE_MANY(M, field)                                                  \
  for (const auto& item : value.field) {                                            \
    if (!ingot_proto_##M##_add_##field(stored, ToProto(item), arena)) return false; \
  }
#define INGOT_STORE_NESTED(M, field)                                                     \
  for (const auto& item : value.field) {                                                 \
    if (!Store(item, ingot_proto_##M##_add_##field(stored, arena), arena)) return false; \
  }
#define INGOT_STORE_MAYBE(M, field)                                                    \
  if (value.field &&                                                                   \
      !Store(*value.field, ingot_proto_##M##_mutable_##field(stored, arena), arena)) { \
    return false;                                                                      \
  }

#define INGOT_LOAD_ONE(M, field) Load(ingot_proto_##M##_##field(stored), value.field);
#define INGOT_LOAD_MANY(M, field)                                     \
  for (const auto& item : Items(stored, ingot_proto_##M##_##field)) { \
    Load(item, value.field.emplace_back());                           \
  }
#define INGOT_LOAD_MAYBE(M, field) \
  if (const auto* item = ingot_proto_##M##_##field(stored)) Load(item, value.field.emplace());

// Defines Store, which returns false when memory runs out, and Load for one message.
#define INGOT_MESSAGE(M, FIELDS)                                                        \
  bool Store(const M& value, ingot_proto_##M* stored, upb_Arena* arena) {               \
    if (stored == nullptr) return false;                                                \
    FIELDS(M, INGOT_STORE_ONE, INGOT_STORE_MANY, INGOT_STORE_NESTED, INGOT_STORE_MAYBE) \
    return true;                                                                        \
  }                                                                                     \
  void Load(const ingot_proto_##M* stored, M& value) {                                  \
    FIELDS(M, INGOT_LOAD_ONE, INGOT_LOAD_MANY, INGOT_LOAD_MANY, INGOT_LOAD_MAYBE)       \
  }

INGOT_MESSAGE(Symbol, INGOT_SYMBOL_FIELDS)
INGOT_MESSAGE(Expression, INGOT_EXPRESSION_FIELDS)
INGOT_MESSAGE(Requirement, INGOT_REQUIREMENT_FIELDS)
INGOT_MESSAGE(MeshAxis, INGOT_MESH_AXIS_FIELDS)
INGOT_MESSAGE(Cut, INGOT_CUT_FIELDS)
INGOT_MESSAGE(Buffer, INGOT_BUFFER_FIELDS)
INGOT_MESSAGE(Port, INGOT_PORT_FIELDS)
INGOT_MESSAGE(State, INGOT_STATE_FIELDS)
INGOT_MESSAGE(Operand, INGOT_OPERAND_FIELDS)
INGOT_MESSAGE(LibraryCall, INGOT_LIBRARY_CALL_FIELDS)
INGOT_MESSAGE(Collective, INGOT_COLLECTIVE_FIELDS)
INGOT_MESSAGE(TensorLayout, INGOT_TENSOR_LAYOUT_FIELDS)
INGOT_MESSAGE(Step, INGOT_STEP_FIELDS)
INGOT_MESSAGE(EntryPoint, INGOT_ENTRY_POINT_FIELDS)
INGOT_MESSAGE(Fallback, INGOT_FALLBACK_FIELDS)
INGOT_MESSAGE(Program, INGOT_PROGRAM_FIELDS)
INGOT_MESSAGE(Parameter, INGOT_PARAMETER_FIELDS)
INGOT_MESSAGE(BatchUse, INGOT_BATCH_USE_FIELDS)
INGOT_MESSAGE(ImageInput, INGOT_IMAGE_INPUT_FIELDS)
INGOT_MESSAGE(Training, INGOT_TRAINING_FIELDS)
INGOT_MESSAGE(Initializer, INGOT_INITIALIZER_FIELDS)
INGOT_MESSAGE(Manifest, INGOT_MANIFEST_FIELDS)

using Arena = std::unique_ptr<upb_Arena, decltype(&upb_Arena_Free)>;

}  // namespace

Result<std::string> Encode(const Manifest& manifest) {
  const Arena arena(upb_Arena_New(), upb_Arena_Free);
  ingot_proto_Manifest* stored = ingot_proto_Manifest_new(arena.get());
  if (Store(manifest, stored, arena.get())) {
    size_t size = 0;
    const char* bytes = ingot_proto_Manifest_serialize(stored, arena.get(), &size);
    if (bytes != nullptr) return std::string(bytes, size);
  }
  return Failed("out of memory while encoding the manifest");
}

Result<Manifest> Decode(std::string_view bytes) {
  const Arena arena(upb_Arena_New(), upb_Arena_Free);
  const ingot_proto_Manifest* stored =
      ingot_proto_Manifest_parse(bytes.data(), bytes.size(), arena.get());
  if (stored == nullptr) return BadInput("it is not a well-formed protocol buffer");
  Manifest manifest;
  Load(stored, manifest);
  return manifest;
}

}  // namespace ingot::manifest
