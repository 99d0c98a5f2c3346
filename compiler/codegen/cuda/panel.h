// A rectangle of a matrix in shared memory, and how the threads of a block fill and read it.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_PANEL_H_
#define INGOT_COMPILER_CODEGEN_CUDA_PANEL_H_

#include <functional>
#include <string>

#include "compiler/codegen/cuda/elements.h"

namespace ingot::cuda {

// The place of a panel in a matrix. It may reach past the matrix's edges.
struct Frame {
  Dim rows;
  Dim columns;
  // Counted in panels.
  Dim down;
  Dim across;
};

// One of the vectors of a panel.
struct Slot {
  Dim row;
  Dim vector;
};

using ElementVisitor = llvm::function_ref<void(Elements&, const Dim& row, const Dim& column)>;
// Gives a matrix's elements at a row and a column.
using MatrixReader = std::function<Val(Elements&, const Dim& row, const Dim& column)>;

struct Panel {
  // In elements: kPitch of device/tiles.cuh.
  int64_t pitch() const;
  int64_t end() const { return offset + rows * pitch() * ByteSize(type); }
  std::string pointer() const { return std::format("Shared<{}>({}{})", Name(type), offset, shift); }
  // The same panel, `bytes` further on. That is an expression.
  Panel Shifted(std::string_view bytes) const;
  // The vectors that each thread moves.
  int64_t turns() const;

  // Visits the slot's place in the matrix, if it has one.
  void IfInside(Code& code, const Frame& frame, const Slot& slot, ElementVisitor body) const;

  // A panel is filled in two steps, so that other work can hide the wait for the loads. Nothing may
  // read it from the first until a barrier after the second. What lies outside the matrix is zero.
  // Fetch gives the registers that hold the vectors meanwhile, if any do.
  std::string Fetch(Code& code, const Frame& frame, const MatrixReader& read) const;
  void Land(Code& code, const std::string& registers) const;

  // Visits each vector that lies inside the matrix.
  using VectorVisitor = llvm::function_ref<void(Elements&, const Dim& row, const Dim& column,
                                                llvm::function_ref<Val()> load)>;
  void Drain(Code& code, const Frame& frame, VectorVisitor body) const;

  ElementType type = ElementType::kF32;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t lanes = 1;   // Of vectors along a row. They fill the matrix's rows evenly.
  int64_t offset = 0;  // In bytes.
  // Whether its vectors come straight from an operand, by cp.async.
  bool is_copied = false;
  std::string shift;
};

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_PANEL_H_
