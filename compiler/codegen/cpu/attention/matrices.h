// Matrices in scratch memory, and their products: what attention's kernels are made of.
//
// The factors of a product are f32, or else words of two bf16 that are neighbours along the depth.

#ifndef INGOT_COMPILER_CODEGEN_CPU_ATTENTION_MATRICES_H_
#define INGOT_COMPILER_CODEGEN_CPU_ATTENTION_MATRICES_H_

#include <functional>

#include "compiler/codegen/cpu/language/code.h"

namespace ingot::cpu {

struct Matrix {
  Address At(Code& code, const Dim& line, const Dim& position,
             ElementType type = ElementType::kF32) const;
  // The part that starts there.
  Matrix From(const Dim& line, const Dim& position) const {
    return {offset + line * pitch + position, pitch};
  }

  Dim offset;  // In units of four bytes, as the pitch is.
  int64_t pitch = 0;
};

class ScratchPlan {
 public:
  // With room for the line and the columns by which tiles may overhang.
  Matrix Reserve(const Dim& lines, int64_t length);
  Dim bytes() const { return 4 * size_; }

 private:
  Dim size_;
};

// Elements to copy into a matrix. They are read in vectors along their lines.
struct Lines {
  static Lines Of(Code& code, const Matrix& matrix, const Dim& count, const Dim& length);

  Dim count;
  Dim length;
  std::function<Val(const Dim& line, const Lanes& lanes)> read;
};

// [rows, depth] times [depth, columns]
struct MatrixProduct {
  Matrix lhs;
  bool lhs_is_transposed = false;
  Matrix rhs;
  Dim rows;
  Dim depth;
  Dim columns;
};

class Multiplier {
 public:
  Multiplier(const Target& target, ElementType type)
      : target_(target), per_word_(type == ElementType::kBF16 && target.bf16 ? 2 : 1) {}

  int64_t lanes() const { return target_.Lanes(); }
  int64_t per_word() const { return per_word_; }
  // That of a factor's elements in memory.
  ElementType type() const { return per_word_ == 2 ? ElementType::kBF16 : ElementType::kF32; }

  // Each makes a factor. The depth runs along the lines, for a left-hand side.
  void CopyLines(Code& code, const Lines& from, const Matrix& to) const;
  // It runs along the lines, for a right-hand side.
  void TransposeLines(Code& code, const Lines& from, const Matrix& to) const;
  // It runs across the lines, for a right-hand side or a transposed left-hand side.
  void StackLines(Code& code, const Lines& from, const Matrix& to) const;

  // Gives `sink` each vector of the result. Those past the last row or column hold anything.
  using Sink = llvm::function_ref<void(const Dim& row, const Dim& column, Val sums)>;
  void Multiply(Code& code, const MatrixProduct& product, Sink sink) const;
  void Store(Code& code, const MatrixProduct& product, const Matrix& result) const;
  void Add(Code& code, const MatrixProduct& product, const Matrix& result) const;

  void Clear(Code& code, const Matrix& matrix, const Dim& lines) const;

 private:
  // The vector of words that starts at word `first` of a line.
  Val ReadWords(Code& code, const Lines& from, const Dim& line, const Dim& first) const;
  ElementType word_type() const { return per_word_ == 2 ? ElementType::kI32 : ElementType::kF32; }

  Target target_;
  int64_t per_word_;
};

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_ATTENTION_MATRICES_H_
