// How the work of an operation can be divided among ranks.

#ifndef INGOT_OPS_SHARDING_RULE_H_
#define INGOT_OPS_SHARDING_RULE_H_

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "base/shapes/dim_shape.h"
#include "mlir/IR/Operation.h"

namespace ingot {

class GraphBuilder;
enum class Fn : uint32_t;

// Like the letters of an einsum, *factors* are the ranges over which an operation runs. To split a
// factor is to split every axis that is tied to it. An axis that is tied to none must be whole.
//
// A factor may span several axes, as where a reshape merges them, or be only the innermost part of
// one, as where a slice takes the first third.
struct ShardingRule {
  static constexpr int64_t kResult = -1;

  struct Factor {
    enum class Role : uint8_t {
      kKept,      // Ranks compute different parts of the result.
      kSummed,    // They compute terms of it, which whoever reads it must add up.
      kCombined,  // The operation exchanges a number for each row, through Part::Combine.
    };
    enum class Shards : uint8_t { kAny, kNotEmpty, kEqual };

    Dim size;
    Role role = Role::kKept;
    Shards shards = Shards::kAny;
  };

  // Position i of an axis is position i * stride of its factor, if it has one.
  struct Tie {
    int64_t factor = -1;
    Dim stride = 1;
  };

  struct Axis {
    int64_t tensor;  // An operand's position, or kResult.
    int64_t axis;
  };

  ShardingRule() = default;
  // With no factors so far.
  explicit ShardingRule(mlir::Operation* op);
  // Factor i has `sizes[i]`, and is tied to axis i of each tensor that has the result's rank.
  static ShardingRule AlongAxes(mlir::Operation* op, Dims sizes);
  // For one that works on each row along the last axis by itself.
  static ShardingRule OfRows(mlir::Operation* op);

  int64_t Add(Factor factor, std::initializer_list<Axis> axes = {});
  Tie& TieOf(Axis axis) {
    return (axis.tensor == kResult ? result : operands[axis.tensor])[axis.axis];
  }

  std::vector<Factor> factors;
  std::vector<std::vector<Tie>> operands;
  std::vector<Tie> result;
  // Whether the result of sums is the sum of the results, and no larger than an operand.
  bool is_linear = false;
};

// For an axis that is split into pieces or made of them: the largest size that all of `lengths` are
// whole multiples of, if that is known. Within a piece of that size, nothing moves.
Dim CommonPiece(Dims lengths);

// What an operation is given to build its part on one rank.
class Part {
 public:
  virtual ~Part() = default;

  // How much of a factor the rank has.
  virtual Dim SizeOf(int64_t factor) = 0;
  virtual bool IsSplit(int64_t factor) = 0;
  // For each position of the factor, as an i64: where the rank has it, or -1.
  virtual mlir::Value Places(int64_t factor) = 0;
  // Reduces `mine` over the ranks that the kCombined factors are split among.
  virtual mlir::Value Combine(Fn fn, mlir::Value mine) = 0;

  // The rank's part of `lengths`, each of which is a multiple of its factor in `whole`.
  Shape Scale(Dims lengths, const ShardingRule& whole);

  llvm::SmallVector<mlir::Value> operands;  // The rank's shards.
  Shape shape;                              // That of its shard of the result.
};

}  // namespace ingot

#endif  // INGOT_OPS_SHARDING_RULE_H_
