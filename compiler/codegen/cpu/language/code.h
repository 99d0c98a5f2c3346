// A small language for writing kernels, which emits MLIR's arith, vector, scf and llvm dialects.
//
// Data is held in `Val`s. Positions are `Dim`s over symbols that stand for loop counters, so index
// arithmetic is simplified, and contiguity known, before any of it is emitted.

#ifndef INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_CODE_H_
#define INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_CODE_H_

#include <map>
#include <string>
#include <vector>

#include "base/shapes/dim_shape.h"
#include "compiler/codegen/access.h"
#include "compiler/codegen/cpu/language/val.h"
#include "compiler/target/cpu.h"
#include "mlir/IR/BuiltinOps.h"

namespace ingot::cpu {

// The values that a loop or a branch carries.
using State = std::vector<Val>;

// An element in memory.
struct Address {
  Val pointer;
  ElementType type;
};

// The elements that one vector holds along an axis: positions first, first + 1, ...
struct Lanes {
  Dim first;
  int64_t count = 1;
  Val mask;  // Which lanes are inside the axis. Null if all are.
};

// Builds one function with the signature of formats/abi/kernel_abi.h.
class Code {
 public:
  // `symbols` are the kernel's `dimensions`.
  Code(mlir::ModuleOp module, const std::string& name, Dims symbols, Target target);

  const Target& target() const { return target_; }
  mlir::ImplicitLocOpBuilder& builder() { return builder_; }

  // Arguments.
  Address Buffer(size_t position, ElementType type);
  Address Scratch(const Dim& byte_offset, ElementType type);
  void ForEachTask(const Dim& tasks, llvm::function_ref<void(const Dim&)> body);
  Val IsFirstOfCall(const Dim& task);
  void ReportFault(int64_t check, Val index, const Dim& extent);

  // Values. A float is held in its ComputeType, and a bool as i1.
  mlir::Type RegisterType(ElementType type);
  Val Number(ElementType type, double value);
  Val Integer(int64_t value, ElementType type = ElementType::kI64);

  // Positions. A symbol may stand for a vector of them, and then so does a Dim that mentions it.
  Val Evaluate(const Dim& dim);
  Dim Bind(Val position, const Dim& extent);
  // A symbol for `position`, which lies in [0, extent). It is computed here, once.
  Dim Let(const Dim& position, const Dim& extent);
  // The same for each part of the index at `offset` in `shape`.
  Index Split(const Dim& offset, Dims shape);
  // The vector 0, 1, ..., count - 1.
  Dim LaneNumbers(int64_t count);
  bool IsVector(const Dim& dim) const;
  Val IsNonNegative(const Dim& dim);

  // Control. Loops count from 0.
  State Loop(const Dim& count, State state,
             llvm::function_ref<State(const Dim&, const State&)> body);
  void Loop(const Dim& count, llvm::function_ref<void(const Dim&)> body);
  // `body` gives whether to go on, and then the next state.
  State While(const State& state, llvm::function_ref<State(const State&)> body);
  State If(Val condition, llvm::function_ref<State()> then, llvm::function_ref<State()> otherwise);
  void If(Val condition, llvm::function_ref<void()> then);
  // Covers [0, extent) with whole vectors, and then with a masked one if need be.
  State VectorLoop(const Dim& extent, int64_t lanes, State state,
                   llvm::function_ref<State(const Lanes&, const State&)> body);
  void VectorLoop(const Dim& extent, int64_t lanes, llvm::function_ref<void(const Lanes&)> body);
  // The same for the part of [0, extent) that is block number `block` of `vectors` vectors.
  void BlockLoop(const Dim& extent, int64_t lanes, const Dim& block, int64_t vectors,
                 llvm::function_ref<void(const Lanes&)> body);
  Lanes LanesBelow(const Dim& first, int64_t count, const Dim& extent);

  // Memory. A vector offset gives a vector of addresses, to gather from or scatter to. Masked-off
  // lanes touch no memory, and read as zero.
  Address At(Address base, const Dim& offset);
  Val Load(Address address, int64_t lanes = 1, Val mask = {});
  // From memory that nothing writes while the kernel runs, so that LLVM may hoist it out of loops.
  Val LoadInvariant(Address address, int64_t lanes);
  void Store(Address address, Val value, Val mask = {});
  void Prefetch(Address address);
  // For x86, and an address that is a multiple of the vector's size. Other threads are sure to see
  // such a store only after a fence.
  void StorePastCaches(Address address, Val value);
  void FenceStores();
  // A result of so many bytes is written with such stores. Unless set, it is a last-level cache's
  // size.
  int64_t smallest_uncached_result() const { return smallest_uncached_result_; }
  void set_smallest_uncached_result(int64_t bytes) { smallest_uncached_result_ = bytes; }
  Val AsInteger(Address address);
  // The same bits in memory, as another type of the same size.
  Val Bitcast(Val value, ElementType from, ElementType to);
  // Memory that holds `count` zeros.
  Address Zeros(int64_t count, ElementType type);
  // Memory that holds `bytes`. Within a function, equal names must go with equal bytes.
  Address Constant(const std::string& name, const std::string& bytes, ElementType type);

  // Calls a function of the C library on each lane.
  Val CallPerLane(const std::string& function, llvm::ArrayRef<Val> arguments);

 private:
  class Scope;

  Val Argument(unsigned position);
  Val Wrap(mlir::Value value) { return {&builder_, value}; }
  State Wrap(mlir::ValueRange values);
  Val Evaluate(const Dim::Atom& atom);
  Val EvaluateSum(const Dim& dim);
  mlir::Type MemoryType(ElementType type);
  Val FromMemory(Val stored, ElementType type);
  Val ToMemory(Val value, ElementType type);

  mlir::ModuleOp module_;
  mlir::ImplicitLocOpBuilder builder_;
  mlir::Block* entry_ = nullptr;
  Target target_;
  int64_t smallest_uncached_result_ = 32 << 20;
  std::map<std::string, Val> symbols_;
  std::map<size_t, Val> buffers_;
  std::vector<std::map<Dim, Val>> computed_{1};  // For each scope that is open.
};

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_LANGUAGE_CODE_H_
