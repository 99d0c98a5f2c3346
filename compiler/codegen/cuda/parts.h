// Dividing a few long pieces of work into parts, so that the whole GPU has a share.
//
// With one part, a kernel has one round and does what it would have done anyway. With more, each
// part leaves its total in scratch memory, and the next round combines those in a fixed order.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_PARTS_H_
#define INGOT_COMPILER_CODEGEN_CUDA_PARTS_H_

#include <cstdint>
#include <optional>

#include "compiler/codegen/cuda/code.h"
#include "compiler/codegen/cuda/team.h"

namespace ingot::cuda {

// A kernel that moves less is done about as soon as a second launch could start.
inline constexpr int64_t kLeastDividedBytes = 1'000'000;

// How many parts, up to `most`, for a kernel with `pieces` of work. A block takes `per_block`
// parts.
Dim PartsFor(KernelOp kernel, const Dim& pieces, int64_t per_block, const Dim& most,
             int64_t least_bytes = kLeastDividedBytes);

// The parts of a kernel in which a team has a piece of work, such as a row, and needs totals of it.
// Each total takes a round of its own, after which the kernel starts again from the top.
class Parts {
 public:
  struct Work {
    Dim pieces;
    Dim steps;       // Of each piece. A member of a team takes one at a time.
    int64_t totals;  // For each piece, one after another.
    ElementType type = ElementType::kF32;
    int64_t lanes = 1;
  };

  Parts() = default;
  Parts(KernelOp kernel, const Team& team, const Work& work,
        int64_t least_bytes = kLeastDividedBytes);

  Launch launch() const;

  // Precedes all that follows. Teams past the last repeat its work, so that all threads meet in
  // every exchange.
  void Start(Code& code);
  const Dim& piece() const { return piece_; }

  // The steps of the team's part.
  const Dim& begin() const { return begin_; }
  const Dim& end() const { return end_; }
  // As many as any part has.
  const Dim& span() const { return span_in_kernel_; }
  // Runs `body` unless the team only repeats another's work.
  void IfNeeded(Code& code, Code::Body body) const;

  // The total of the whole piece. `add_own` adds the thread's terms of the part to a variable.
  using Adder = llvm::function_ref<void(const Val& total)>;
  Val Total(Code& code, Fn fn, Adder add_own) {
    return Combine(code, fn, count_in_kernel_, add_own);
  }
  // The same for only one thread of each piece, the one for which IfFirst runs `body`.
  Val TotalForFirst(Code& code, Fn fn, Adder add_own);
  void IfFirst(Code& code, Code::Body body) const;
  // The total of the parts before the team's own, if there can be any.
  std::optional<Val> TotalBefore(Code& code, Fn fn, Adder add_own);

 private:
  Val Combine(Code& code, Fn fn, const Dim& parts, Adder add_own);

  Team team_;
  Work work_{};
  Dim count_ = 1;
  Dim span_;  // The steps in a part.

  Dim count_in_kernel_;
  Dim span_in_kernel_;
  Dim piece_;
  Dim part_;
  Dim begin_;
  Dim end_;
  int64_t totals_taken_ = 0;
};

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_PARTS_H_
