// One operation, with the cuts of its factors, from which the layouts of its tensors follow.

#ifndef INGOT_COMPILER_PASSES_SHARDING_DIVISION_H_
#define INGOT_COMPILER_PASSES_SHARDING_DIVISION_H_

#include <optional>
#include <vector>

#include "compiler/passes/sharding/layout.h"
#include "ops/ops.h"

namespace ingot::sharding {

inline constexpr int64_t kResult = ShardingRule::kResult;

class Division {
 public:
  using Role = ShardingRule::Factor::Role;

  explicit Division(mlir::Operation* op);
  // Of a function's argument, as if it were a copy of its `next` value, which may be null.
  Division(mlir::BlockArgument argument, mlir::Value next);

  const ShardingRule& rule() const { return rule_; }
  bool Reduces() const;
  DigitSet DigitsWith(Role role) const;

  // `tensor` is an operand's position, or kResult.
  Layout LayoutOf(int64_t tensor) const;
  std::optional<Cut> OnTensor(int64_t tensor, const Cut& of_factor) const;
  std::optional<Cut> CutOf(int64_t tensor, DigitId digit) const;

  // The cut of a factor that gives `tensor` this cut, if the operation can take it on.
  std::optional<Cut> Offer(int64_t tensor, const Cut& cut) const;
  bool Admits(const Cut& of_factor) const;
  // Takes on as much of a tensor's layout as it can.
  void Follow(int64_t tensor, const Layout& layout);

  Layout factors;

 private:
  std::span<const ShardingRule::Tie> TiesOf(int64_t tensor) const {
    return tensor == kResult ? rule_.result : rule_.operands[tensor];
  }

  ShardingRule rule_;
  std::vector<Dims> operands_;
  Dims result_;
  bool is_argument_ = false;
};

// Whether the runtime can take a share with this cut from a tensor of `shape`, or put it back.
bool SuitsRuntime(const Cut& cut, Dims shape);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_DIVISION_H_
