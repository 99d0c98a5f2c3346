#include <bit>
#include <cmath>
#include <limits>

#include "ops/ops.h"

namespace ingot {
namespace {

bool IsFullFloat(mlir::Value value) {
  return IsFloat(ElementOf(value)) && !IsHalf(ElementOf(value));
}

bool IsTableOf(mlir::Value value, ElementType type, int64_t columns) {
  return ElementOf(value) == type && RankOf(value) == 2 && ShapeOf(value)[1] == columns;
}

// The row of the values that `row` of the input reaches in `tree`, or -1 if the tables are broken.
template <typename Float, typename Word>
int64_t FindLeaf(const Evaluation& inputs, int64_t row, int64_t tree) {
  const HostTensor& nodes = inputs[1];
  const int64_t features = inputs[0].sizes()[1];
  const auto of_tree = [&](int64_t column) {
    return inputs[3].Get<int64_t>(tree * ForestOp::kTreeColumns + column);
  };
  int64_t node = of_tree(ForestOp::kRoot);
  const auto word = [&](int64_t column) {
    return static_cast<Word>(nodes.Get<int64_t>(node * ForestOp::kNodeColumns + column));
  };
  for (int64_t left = of_tree(ForestOp::kDepth); left >= 0; --left) {
    if (node < 0 || node >= nodes.sizes()[0]) break;
    const int64_t feature = word(ForestOp::kFeature);
    if (feature < 0 || feature >= features) break;
    const auto scale = std::bit_cast<Float>(word(ForestOp::kScale));
    if (std::isnan(scale)) return word(ForestOp::kThreshold);
    const auto x = static_cast<Float>(inputs[0].Get<double>(row * features + feature));
    const bool is_first = scale * x <= std::bit_cast<Float>(word(ForestOp::kThreshold));
    node = int64_t{word(ForestOp::kChild)} + (is_first ? 0 : 1);
  }
  return -1;
}

}  // namespace

double ForestOp::Identity(Fn fn) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (fn == Fn::kAdd) return -0.0;
  return fn == Fn::kMin ? kInfinity : -kInfinity;
}

Result<TensorType> ForestOp::InferType() {
  if (!llvm::is_contained({Fn::kAdd, Fn::kMin, Fn::kMax}, getFn())) {
    return BadInput("combines leaves by add, min or max");
  }
  for (const mlir::Value matrix : {getInput(), getValues()}) {
    if (!IsFullFloat(matrix) || RankOf(matrix) != 2) {
      return BadInput("needs a matrix of f32 or f64, not {}", ToString(TypeOf(matrix)));
    }
  }
  const bool is_wide = ElementOf(getInput()) == ElementType::kF64;
  if (!IsTableOf(getNodes(), is_wide ? ElementType::kI64 : ElementType::kI32, kNodeColumns) ||
      !IsTableOf(getTrees(), ElementType::kI32, kTreeColumns) || !IsStatic(ShapeOf(getTrees())) ||
      !IsStatic(ShapeOf(getValues()))) {
    return BadInput("the tables do not have the types that the input needs");
  }
  if (getType().shape().size() != 2) return BadInput("gives a matrix");
  return TensorType::get(getContext(), ElementOf(getValues()),
                         Shape{ShapeOf(getInput())[0], getType().shape()[1]});
}

Status ForestOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const auto find_leaf =
      inputs[0].type() == ElementType::kF64 ? FindLeaf<double, int64_t> : FindLeaf<float, int32_t>;
  const HostTensor& values = inputs[2];
  const int64_t width = values.sizes()[1];
  const int64_t targets = result.sizes()[1];
  for (int64_t i = 0; i < result.count(); ++i) result.Set(i, Identity(getFn()));
  for (int64_t tree = 0; tree < inputs[3].sizes()[0]; ++tree) {
    const auto first = inputs[3].Get<int64_t>(tree * kTreeColumns + kFirstTarget);
    for (int64_t row = 0; row < result.sizes()[0]; ++row) {
      const int64_t leaf = find_leaf(inputs, row, tree);
      if (leaf < 0 || leaf >= values.sizes()[0] || first < 0 || first + width > targets) {
        return BadInput("the tables of tree {} are not valid", tree);
      }
      for (int64_t i = 0; i < width; ++i) {
        const int64_t place = row * targets + first + i;
        result.Set(place, ApplyFn(getFn(), result.type(), result.Get<double>(place),
                                  values.Get<double>(leaf * width + i)));
      }
    }
  }
  return {};
}

ShardingRule ForestOp::Sharding() {
  ShardingRule rule(*this);
  rule.Add({ShapeOf(getInput())[0]}, {{0, 0}, {ShardingRule::kResult, 0}});
  return rule;
}

}  // namespace ingot
