// What a bundle says about itself: the in-memory form of manifest.proto.

#ifndef INGOT_FORMATS_MANIFEST_H_
#define INGOT_FORMATS_MANIFEST_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/element_type.h"

namespace ingot::manifest {

// Positions in the lists of the same names.
using ExpressionId = uint32_t;
using BufferId = uint32_t;
using SectionId = uint32_t;

// A dimension that the inputs' shapes bind. It is the whole of at least one input dimension.
struct Symbol {
  std::string name;
  int64_t min = 0;
  int64_t max = 0;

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

// A condition on the symbols that the compiler assumed and could not prove.
struct Requirement {
  ExpressionId zero = 0;    // Met when this is zero.
  std::string description;  // "node 'add' needs 2*a to equal b + c"

  bool operator==(const Requirement&) const = default;
};

struct Buffer {
  enum class Kind : uint8_t { kInput, kWeight, kArena };
  Kind kind = Kind::kArena;
  uint32_t source = 0;      // The position of the input, or the section of the weight.
  ExpressionId offset = 0;  // Into the arena, in bytes.
  ExpressionId bytes = 0;

  bool operator==(const Buffer&) const = default;
};

// An input or an output. An output's buffer may be of any kind; one in the arena lives to the end.
struct Port {
  std::string name;
  ElementType type = ElementType::kF32;
  std::vector<ExpressionId> shape;
  BufferId buffer = 0;

  bool operator==(const Port&) const = default;
};

// One call of a kernel; see kernel_abi.h.
struct Step {
  uint32_t kernel = 0;  // A position in the program's `kernels`.
  std::vector<BufferId> buffers;
  std::vector<ExpressionId> dimensions;
  ExpressionId tasks = 0;
  ExpressionId scratch_bytes = 0;   // For each thread.
  ExpressionId cycles = 0;          // A rough cost on one core, to judge whether threads will pay.
  std::string anchor;               // "contraction", "loop", ...
  std::vector<std::string> nodes;   // The model's nodes that the step computes.
  std::vector<std::string> checks;  // The node behind each index check in the kernel.

  bool operator==(const Step&) const = default;
};

struct EntryPoint {
  std::string name;  // "predict"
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
  std::string target;  // "cpu:x86-64-v4"
  uint32_t kernel_abi = 0;
  SectionId code = 0;                // An ELF shared object, which may call into libc and libm.
  std::vector<std::string> kernels;  // The symbols that it exports.
  std::vector<EntryPoint> entry_points;
  std::vector<Fallback> fallbacks;

  bool operator==(const Program&) const = default;
};

struct Manifest {
  std::string producer;
  std::vector<Program> programs;

  bool operator==(const Manifest&) const = default;
};

}  // namespace ingot::manifest

#endif  // INGOT_FORMATS_MANIFEST_H_
