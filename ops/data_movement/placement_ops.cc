#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/data_movement/lookup.h"
#include "ops/data_movement/lookup_sharding.h"
#include "ops/term.h"

namespace ingot {

Result<TensorType> ScatterOp::InferType() {
  if (getFn()) INGOT_RETURN_IF_ERROR(CheckReduction(*getFn(), ElementOf(getInput())));
  INGOT_ASSIGN_OR_RETURN(const TensorType places, LookupType(getInput(), getIndices(), getAxis()));
  if (getUpdates().getType() != places) {
    return BadInput("updates are {}, but must be {}", ToString(getUpdates().getType()),
                    ToString(places));
  }
  return getInput().getType();
}

Status ScatterOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  std::ranges::copy(inputs[0].bytes(), result.mutable_data());
  const Lookup lookup(inputs[0], std::span(inputs.operands).subspan(2), getAxis());
  for (int64_t i = 0; i < lookup.count; ++i) {
    INGOT_ASSIGN_OR_RETURN(const int64_t place, lookup.Place(i));
    VisitArithmetic(result.type(), [&]<typename T>(T) {
      for (int64_t a = 0; a < lookup.outer; ++a) {
        for (int64_t b = 0; b < lookup.inner; ++b) {
          const int64_t target = (a * lookup.places + place) * lookup.inner + b;
          const T update = inputs[1].Get<T>((a * lookup.count + i) * lookup.inner + b);
          result.Set(target, getFn()
                                 ? ApplyFn(*getFn(), result.type(), result.Get<T>(target), update)
                                 : update);
        }
      }
    });
  }
  return {};
}

bool ScatterOp::HasGradient() { return getFn() != Fn::kMul; }

mlir::Value ScatterOp::Gradient(GraphBuilder& graph, unsigned operand, mlir::Value gradient) {
  const auto indices = llvm::to_vector(getIndices());
  const auto axis = static_cast<int64_t>(getAxis());
  const auto look_up = [&](Term tensor) {
    return Term(graph, graph.Gather(tensor, indices, axis));
  };
  const auto put = [&](std::optional<Fn> fn, mlir::Value input, mlir::Value updates) {
    return Term(graph, graph.Scatter(fn, input, indices, updates, axis));
  };
  const Term g(graph, gradient);
  if (getFn() == Fn::kAdd) return operand == 0 ? g : look_up(g);
  if (!getFn() && operand == 0) return put(std::nullopt, g, graph.Splat(getUpdates(), 0));
  if (!getFn()) {
    // Of the updates to one place, the last counts.
    const Shape& shape = ShapeOf(getUpdates());
    const mlir::Value numbers = graph.Reshape(graph.Iota(Product(shape)), shape);
    const Term last = put(std::nullopt, graph.Broadcast(graph.DimValue(0), ShapeOf(g)), numbers);
    return Select(Equal(look_up(last), numbers), look_up(g), 0.0);
  }
  // All that equal the extreme share its gradient.
  const Term y(graph, getResult());
  const Term input_won = Equal(y, getInput()).As(ElementOf(y));
  const Term update_won = Equal(look_up(y), getUpdates()).As(ElementOf(y));
  const Term shard = g / put(Fn::kAdd, input_won, update_won);
  return operand == 0 ? shard * input_won : look_up(shard) * update_won;
}

// Only sums can be shared out: a rank adds zeros for the places that it lacks.
ShardingRule ScatterOp::Sharding() {
  using Role = ShardingRule::Factor::Role;
  const bool adds = getFn() == Fn::kAdd;
  const std::optional<HostTensor> start = SplatOf(getInput());
  const bool adds_to_zeros = adds && start && start->Get<double>(0) == 0;
  ShardingRule rule = LookupSharding(*this, getIndices(), getAxis())
                          .Rule(1, adds_to_zeros ? std::optional(Role::kSummed) : std::nullopt,
                                adds ? std::optional(Role::kKept) : std::nullopt);
  rule.result = rule.operands[0];
  return rule;
}

mlir::Value ScatterOp::Localize(GraphBuilder& graph, Part& part) {
  const auto local = LookupSharding(*this, getIndices(), getAxis()).Localize(graph, part);
  return graph.Scatter(getFn(), part.operands[0], local.indices,
                       local.Mask(part.operands[1], graph), static_cast<int64_t>(getAxis()));
}

Result<TensorType> SortOp::InferType() {
  Shape shape = ShapeOf(getInput());
  if (shape.empty() || getType().shape().empty()) return BadInput("needs rows, not a scalar");
  const Dim& kept = getType().shape().back();
  if (IsKnownAtMost(shape.back() + 1, kept)) {
    return BadInput("cannot keep {} of {} elements", kept.ToString(), shape.back().ToString());
  }
  shape.back() = kept;
  return TensorType::get(getContext(), ElementType::kI64, shape);
}

Status SortOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const HostTensor& input = inputs[0];
  const int64_t length = input.sizes().back();
  const int64_t kept = result.sizes().back();
  if (kept > length) return BadInput("cannot keep {} of {} elements", kept, length);
  VisitArithmetic(input.type(), [&]<typename T>(T) {
    const auto less = [&](T a, T b) {
      return ApplyFn(Fn::kLess, input.type(), a, b) != 0 || (std::isnan(b) && !std::isnan(a));
    };
    for (int64_t row = 0; row * kept < result.count(); ++row) {
      Sizes order(length);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(
          order, [&](T a, T b) { return getDescending() ? less(b, a) : less(a, b); },
          [&](int64_t position) { return input.Get<T>(row * length + position); });
      for (int64_t i = 0; i < kept; ++i) result.Set(row * kept + i, order[i]);
    }
  });
  return {};
}

ShardingRule SortOp::Sharding() { return ShardingRule::OfRows(*this); }

}  // namespace ingot
