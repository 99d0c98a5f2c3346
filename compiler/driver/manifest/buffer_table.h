// Gives each tensor of a scheduled graph its buffer in the manifest.

#ifndef INGOT_COMPILER_DRIVER_MANIFEST_BUFFER_TABLE_H_
#define INGOT_COMPILER_DRIVER_MANIFEST_BUFFER_TABLE_H_

#include <map>
#include <optional>
#include <set>
#include <string>

#include "compiler/driver/manifest/expression_table.h"
#include "ops/model.h"

namespace ingot {

// By name: the one section of a weight, or that of each rank.
using WeightSections = std::map<std::string, std::vector<manifest::SectionId>, std::less<>>;

class BufferTable {
 public:
  using Id = manifest::BufferId;

  // Adds to the buffers and variables of `entry`, and to the size of its arena.
  // A buffer of dynamic size takes a multiple of `dynamic_granule` bytes in the arena.
  BufferTable(manifest::EntryPoint& entry, ExpressionTable& expressions,
              const WeightSections& sections, int64_t dynamic_granule)
      : entry_(entry),
        expressions_(expressions),
        sections_(sections),
        dynamic_granule_(dynamic_granule) {}

  Id Of(mlir::Value value) const;
  void Set(mlir::Value value, Id buffer) { ids_[value] = buffer; }

  void AddInput(mlir::Value value, uint32_t position);
  void AddParameter(mlir::Value value, uint32_t position);
  // Adds the weights of `function`, and the results of its kernels, which lie above `base`.
  void AddFunction(mlir::func::FuncOp function, manifest::ExpressionId base);
  // Where the memory of the functions of a branch or a loop starts in the arena.
  manifest::ExpressionId StartOf(mlir::Operation* call);
  Id InArena(mlir::Value value, manifest::ExpressionId offset);

  uint32_t NewVariable() { return entry_.variables++; }
  // A place for `value` in a variable.
  Id InVariable(uint32_t variable, mlir::Value value, const Dim& offset = 0);
  std::optional<uint32_t> VariableOf(mlir::Value value) const;

 private:
  // Of one function: where it starts in the arena, and where each kernel's result ends.
  struct Frame {
    manifest::ExpressionId base;
    std::vector<std::optional<manifest::ExpressionId>> ends;
  };

  Id Add(mlir::Value value, manifest::Buffer buffer);
  manifest::ExpressionId StartAbove(const Frame& frame, llvm::ArrayRef<int64_t> supports);

  manifest::EntryPoint& entry_;
  ExpressionTable& expressions_;
  const WeightSections& sections_;
  int64_t dynamic_granule_;
  llvm::DenseMap<mlir::Value, Id> ids_;
  llvm::DenseMap<mlir::Operation*, Frame> frames_;
};

// The sums of the sizes of the kernels' results that are alive at each step of `function`.
std::set<Dim> LiveBytes(mlir::func::FuncOp function);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_MANIFEST_BUFFER_TABLE_H_
