// One operation, with the splits of its factors, from which the layouts of its tensors follow.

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
  SubAxisSet SubAxesWith(Role role) const;

  // `tensor` is an operand's position, or kResult.
  Layout LayoutOf(int64_t tensor) const;
  std::optional<Split> OnTensor(int64_t tensor, const Split& of_factor) const;
  std::optional<Split> SplitOf(int64_t tensor, SubAxisId sub_axis) const;

  // The split of a factor that gives `tensor` this split, if the operation can take it on.
  std::optional<Split> Offer(int64_t tensor, const Split& split) const;
  bool Admits(const Split& of_factor) const;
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

// Whether the runtime can take a shard with this split from a tensor of `shape`, or put it back.
bool SuitsRuntime(const Split& split, Dims shape);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_DIVISION_H_
