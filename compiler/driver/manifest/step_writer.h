// Flattens a scheduled function, with the functions that it calls, into a list of steps.
//
// Branches and loops become jumps. What passes out of a branch, or from one iteration or call to
// the next, is copied into a variable, whose size need not be known beforehand.

#ifndef INGOT_COMPILER_DRIVER_MANIFEST_STEP_WRITER_H_
#define INGOT_COMPILER_DRIVER_MANIFEST_STEP_WRITER_H_

#include "compiler/driver/kernels/kernel_set.h"
#include "compiler/driver/manifest/buffer_table.h"

namespace ingot {

class StepWriter {
 public:
  // Adds to the steps and the requirements of `entry`.
  StepWriter(manifest::EntryPoint& entry, ExpressionTable& expressions, BufferTable& buffers,
             const Backend& backend, const KernelSet& kernels)
      : entry_(entry),
        expressions_(expressions),
        buffers_(buffers),
        backend_(backend),
        kernels_(kernels) {}

  // Writes @predict, after any copies of it for some sizes. Its arguments must have their buffers,
  // in variables for those that have a next value. Gives the buffers of the results.
  std::vector<BufferTable::Id> WriteEntry(mlir::func::FuncOp predict);

 private:
  std::vector<BufferTable::Id> Write(mlir::func::FuncOp function, manifest::ExpressionId base);
  void WriteSteps(mlir::func::FuncOp function);
  void Write(KernelOp kernel);
  void Write(CollectiveOp collective);
  void Write(AwaitOp await);
  void Write(AppendOp append);
  void Write(RequireOp require);
  void Write(ReadOp read);
  void Write(LetOp let) { Assign(let, let.getSymbols(), let.getValues()); }
  void Write(IfOp branch);
  void Write(WhileOp loop);
  std::vector<BufferTable::Id> Return(mlir::func::FuncOp function);

  // Appends a step of the host, and gives its position.
  uint32_t Add(mlir::Operation* op, manifest::Step::Action action);
  void Copy(mlir::Operation* op, BufferTable::Id from, BufferTable::Id to);
  void Assign(mlir::Operation* op, Dims symbols, Dims values);
  // Gives the step's position, for Land.
  uint32_t JumpUnless(mlir::Operation* op, const Dim& condition, uint32_t target = 0);
  // Makes the jump at that position lead to the next step that is added.
  void Land(uint32_t jump);

  manifest::EntryPoint& entry_;
  ExpressionTable& expressions_;
  BufferTable& buffers_;
  const Backend& backend_;
  const KernelSet& kernels_;
  llvm::DenseMap<mlir::Operation*, uint32_t> started_;  // The step of each collective.
};

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_MANIFEST_STEP_WRITER_H_
