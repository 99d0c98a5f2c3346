#include "compiler/passes/sharding/resharder.h"

#include "ops/reads.h"

namespace ingot::sharding {
namespace {

using mlir::Value;
// Below this, a second collective would take longer than half the bytes save.
constexpr int64_t kLeastBytesInHalves = 256 << 10;

// A shard as a matrix, whose rows are the positions at the places of some splits.
class Rows {
 public:
  // The places of `next` come first within each row.
  Rows(Shards::View view, const Splits& splits, const Splits& next) : view_(std::move(view.shape)) {
    llvm::SetVector<int64_t> order;
    for (const Split& split : splits) order.insert(view.AxisOf(split));
    const size_t leading = order.size();
    for (const Split& split : next) order.insert(view.AxisOf(split));
    order.insert_range(llvm::seq(std::ssize(view_)));
    order_.assign(order.begin(), order.end());
    const Shape ordered = ingot::Permute(view_, order_);
    shape_ = {Product(Dims(ordered).first(leading)), Product(Dims(ordered).subspan(leading))};
  }

  const Shape& shape() const { return shape_; }

  Value From(Value shard, GraphBuilder& graph) const {
    return graph.Reshape(graph.Transpose(graph.Reshape(shard, view_), order_), shape_);
  }

  Value ToView(Value rows, GraphBuilder& graph) const {
    return graph.Transpose(graph.Reshape(rows, ingot::Permute(view_, order_)), Invert(order_));
  }

 private:
  Shape view_;
  Sizes order_;
  Shape shape_;
};

}  // namespace

Value Resharder::Follow(std::span<const Move> route, Value shard, Dims whole) {
  for (const Move& move : route) {
    if (!move.kind) {
      shard = Slice(move, shard, whole);
    } else if (move.kind == Exchange::kAllReduce) {
      shard = Combine(Fn::kAdd, shard, move.sub_axes);
    } else {
      shard =
          move.kind == Exchange::kPermute ? Permute(move, shard, whole) : Trade(move, shard, whole);
    }
    shard = graph_.Reshape(shard, shards_.ShapeOf(whole, move.after));
  }
  return shard;
}

Value Resharder::Combine(Fn fn, Value part, const std::vector<SubAxisId>& sub_axes) {
  if (sub_axes.empty()) return part;
  const Shape& shape = ShapeOf(part);
  if (fn != Fn::kAdd) {
    // Engines disagree on what NaN does to a maximum, so kernels decide.
    const Value all = Collective(Exchange::kAllGather, graph_.InsertAxis(part, 0),
                                 Join({Shape{mesh_.GroupSize(sub_axes)}, shape}), sub_axes);
    return graph_.Reduce(fn, all, {0});
  }
  // The terms travel as they were computed, and whoever reads the sum fuses the views.
  if (auto reshape = part.getDefiningOp<ReshapeOp>()) {
    return graph_.Reshape(Combine(fn, reshape.getInput(), sub_axes), shape);
  }
  if (auto transpose = part.getDefiningOp<TransposeOp>()) {
    return graph_.Transpose(Combine(fn, transpose.getInput(), sub_axes),
                            transpose.getPermutation());
  }
  return Collective(Exchange::kAllReduce, part, shape, sub_axes);
}

Value Resharder::Surround(Value shard, Dims whole, const Layout& layout, double fill) {
  const Shards::View view = shards_.ViewOf(whole, layout);
  Shape low(view.shape.size());
  Shape high(view.shape.size());
  for (const Split& split : layout.splits()) {
    const int64_t axis = view.AxisOf(split);
    low[axis] = low[axis] + shards_.StartOf(split, layout);
    high[axis] = split.extent - low[axis] - view.shape[axis];
  }
  const Value padded = graph_.Pad(graph_.Reshape(shard, view.shape),
                                  graph_.Scalar(ElementOf(shard), fill), low, high);
  return graph_.Reshape(padded, Join({whole}));
}

Value Resharder::Slice(const Move& move, Value shard, Dims whole) {
  const Shards::View view = shards_.ViewOf(whole, move.before, move.added);
  Index starts(view.shape.size());
  for (const Split& split : move.added) {
    Dim& start = starts[view.AxisOf(split)];
    start = start + shards_.StartOf(split, move.after);
  }
  return graph_.Slice(graph_.Reshape(shard, view.shape), starts,
                      shards_.ViewOf(whole, move.after).shape, Sizes(starts.size(), 1));
}

Value Resharder::Permute(const Move& move, Value shard, Dims whole) {
  // A sub-axis that comes to split the tensor trades places with one that ceases to.
  std::vector<SubAxisId> sub_axes = SubAxesOf(move.added);
  std::vector<SubAxisId> sources = SubAxesOf(move.removed);
  for (std::vector<SubAxisId>* list : {&sub_axes, &sources}) {
    const auto given = std::ssize(*list);
    for (const SubAxisId sub_axis : move.sub_axes) {
      if (!llvm::is_contained(*list, sub_axis)) list->push_back(sub_axis);
    }
    std::ranges::stable_sort(list->begin() + given, list->end(), {},
                             [&](SubAxisId sub_axis) { return mesh_.sub_axes()[sub_axis].radix; });
  }
  return Collective(Exchange::kPermute, shard, shards_.ShapeOf(whole, move.after), sub_axes,
                    sources);
}

// A source is divided by the splits that the move adds, and a result by those that it removes.
Value Resharder::Trade(const Move& move, Value shard, Dims whole) {
  const Splits& sent = move.added.empty() ? move.removed : move.added;
  const Splits& received = move.removed.empty() ? move.added : move.removed;
  const Rows source(shards_.ViewOf(whole, move.before, sent), sent, received);
  const Rows result(shards_.ViewOf(whole, move.after, received), received, sent);
  return result.ToView(
      Collective(*move.kind, source.From(shard, graph_), result.shape(), move.sub_axes), graph_);
}

// An engine's sum would round at every hop. So each rank is sent all the terms of its own block,
// and adds them in f32. That moves as many bytes as a ring does.
Value Resharder::SumOfHalves(Exchange kind, Value input, const Shape& result,
                             const std::vector<SubAxisId>& sub_axes) {
  const int64_t ranks = mesh_.GroupSize(sub_axes);
  if (kind == Exchange::kReduceScatter) {
    return graph_.Reduce(
        Fn::kAdd, Collective(Exchange::kAllToAll, input, Join({Shape{ranks}, result}), sub_axes),
        {0});
  }
  const Dim count = Product(result);
  const Shape blocks = {ranks, CeilDiv(count, ranks)};
  const Value padded =
      graph_.Pad(graph_.Reshape(input, {count}), graph_.Scalar(ElementOf(input), 0), {0},
                 {Product(blocks) - count});
  const Value own = SumOfHalves(Exchange::kReduceScatter, graph_.Reshape(padded, blocks),
                                {1, blocks[1]}, sub_axes);
  const Value all =
      graph_.Reshape(Collective(Exchange::kAllGather, own, blocks, sub_axes), {Product(blocks)});
  return graph_.Reshape(graph_.SliceAxis(all, 0, 0, count), result);
}

Value Resharder::Collective(Exchange kind, Value input, const Shape& result,
                            const std::vector<SubAxisId>& sub_axes,
                            const std::vector<SubAxisId>& sources) {
  const ElementType type = ElementOf(input);
  const bool is_sum = kind == Exchange::kAllReduce || kind == Exchange::kReduceScatter;
  const bool may_stay_half = is_sum && sends_halves_ && IsHalf(type);
  // Two terms are rounded once, whatever type they are added in.
  const bool is_pair = mesh_.GroupSize(sub_axes) == 2;
  if (may_stay_half && !is_pair && Typical(BytesOf(input)) >= kLeastBytesInHalves)
    return SumOfHalves(kind, input, result, sub_axes);
  // Half types add up in f32, and not every engine adds narrow integers.
  if (is_sum && ByteSize(type) < 4 && !(may_stay_half && is_pair)) {
    input = graph_.Cast(input, IsFloat(type) ? ElementType::kF32 : ElementType::kI32);
  }
  const auto list = [&](const std::vector<SubAxisId>& ids) {
    return ids.empty() ? nullptr : graph_.getDenseI64ArrayAttr(Sizes(ids.begin(), ids.end()));
  };
  return graph_.Cast(graph_.create<CollectiveOp>(WithShape(input, result), kind, input,
                                                 list(sub_axes), list(sources), cause_),
                     type);
}

}  // namespace ingot::sharding
