// Attention and its gradients as calls of cuDNN.
//
// cuDNN has a scale, a bias, a causal mask and lengths, where an `attention` has any formula and
// any range of keys for each row. So the kernel stands on either side of the call:
//
// 1. Its preparing round writes the bias, the lengths and the page tables that come nearest.
// 2. cuDNN runs.
// 3. Its finishing round looks at each row. A row is *in doubt* if cuDNN saw other keys than it
//    should, if its bias lost too much in the half type, if all its keys are masked, or if it has a
//    NaN that may be the padding's. Only the blocks with such a row compute anything.
//
// The choice of a form is thus only a guess at what is fast. A wrong one cannot change the answer.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_LIBRARIES_ATTENTION_CALL_H_
#define INGOT_COMPILER_CODEGEN_CUDA_LIBRARIES_ATTENTION_CALL_H_

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/codegen/cuda/code.h"
#include "compiler/codegen/cuda/libraries/library_call.h"

namespace ingot::cuda {

// A key with this score weighs nothing in a row that is not in doubt.
inline constexpr double kHiddenScore = -1e4;

class AttentionCall {
 public:
  // Nothing if cuDNN has no such attention.
  static std::optional<AttentionCall> For(KernelOp kernel);

  const LibraryCall& call() const { return call_; }

  // Whether some keys may lie past their sequence's length.
  bool has_padding() const { return call_.Find(Role::kKeyLengths) != nullptr || bias_has_range_; }

  void Prepare(Code& code) const;

  // These are for the finishing round. Batches and rows are numbered as the `attention` has them.
  Val LogSumExp(Code& code, const Dim& batch, const Dim& row) const;
  std::string IsInDoubt(Code& code, const Dim& batch, const Dim& row) const;
  Val Output(Code& code, const Dim& batch, const Dim& row, const Dim& column, int64_t lanes) const;
  // Of a gradient, in which a row in doubt spoils its whole batch.
  std::string IsInDoubt(Code& code, const Dim& batch) const;

 private:
  // A condition in the score's formula, and the value that it has where a key stays.
  using Mask = std::pair<mlir::Value, bool>;

  AttentionCall(KernelOp kernel, size_t head_axes);

  bool Build();
  std::optional<double> ScaleOf(mlir::Value scalar, double outer);
  bool ChooseMasks();
  bool Varies(mlir::ValueRange tensors, std::initializer_list<size_t> axes) const;
  bool AddBias(const std::array<bool, 3>& varies);
  bool AddMatrices();
  bool AddGradients();
  bool AddKeys(Role role, Role pages_role, mlir::Value tensor);
  Shape SizesOf(mlir::Value tensor, bool of_keys) const;

  void PrepareBias(Code& code, const View& bias) const;
  void PrepareLengths(Code& code) const;
  void PreparePages(Code& code, mlir::Value tensor, const View& pages) const;
  void PrepareStatistics(Code& code) const;
  std::pair<Dim, Dim> LastRange(Code& code, const Dim& batch) const;
  Dim KeyLength(Code& code, const Dim& batch) const;
  std::pair<Dim, Dim> RangeInBias(Code& code, const Dim& batch, const Dim& row) const;
  std::string SawItsKeys(Code& code, const Dim& batch, const Dim& row) const;
  Dim OffsetOfRow(const View& view, const Dim& batch, const Dim& row) const;
  std::string HasCoarseBias(Code& code, const Dim& batch, const Dim& row) const;
  Val BiasOf(Code& code, const Index& at) const;

  KernelOp kernel_;
  mutable AttentionOp op_;
  // cuDNN's axes. A batch of the `attention` is a sequence and a key head, and a row is a head of
  // that group and a query.
  Dim sequences_;
  Dim key_heads_;
  Dim group_;
  Dim queries_;
  Dim keys_;

  bool has_offset_ = false;  // Whether the score is more than a multiple of the product.
  std::vector<Mask> masks_;
  bool bias_has_range_ = false;
  View doubts_{};                    // Of a gradient: a flag for each batch.
  std::optional<View> coarse_rows_;  // A flag for each row of a bias that had to be rounded.
  LibraryCall call_;
};

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_LIBRARIES_ATTENTION_CALL_H_
