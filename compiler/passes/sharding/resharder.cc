#include "compiler/passes/sharding/resharder.h"

namespace ingot::sharding {
namespace {

using mlir::Value;

// A share as a matrix, whose rows are the positions at the places of some cuts.
class Rows {
 public:
  // The places of `next` come first within each row.
  Rows(Shares::View view, const Cuts& cuts, const Cuts& next) : view_(std::move(view.shape)) {
    llvm::SetVector<int64_t> order;
    for (const Cut& cut : cuts) order.insert(view.AxisOf(cut));
    const size_t leading = order.size();
    for (const Cut& cut : next) order.insert(view.AxisOf(cut));
    order.insert_range(llvm::seq(std::ssize(view_)));
    order_.assign(order.begin(), order.end());
    const Shape ordered = ingot::Permute(view_, order_);
    shape_ = {Product(Dims(ordered).first(leading)), Product(Dims(ordered).subspan(leading))};
  }

  const Shape& shape() const { return shape_; }

  Value From(Value share, GraphBuilder& graph) const {
    return graph.Reshape(graph.Transpose(graph.Reshape(share, view_), order_), shape_);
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

Value Resharder::Follow(std::span<const Move> route, Value share, Dims whole) {
  for (const Move& move : route) {
    if (!move.kind) {
      share = Slice(move, share, whole);
    } else if (move.kind == Exchange::kAllReduce) {
      share = Combine(Fn::kAdd, share, move.digits);
    } else {
      share =
          move.kind == Exchange::kPermute ? Permute(move, share, whole) : Trade(move, share, whole);
    }
    share = graph_.Reshape(share, shares_.ShapeOf(whole, move.after));
  }
  return share;
}

Value Resharder::Combine(Fn fn, Value part, const std::vector<DigitId>& digits) {
  if (digits.empty()) return part;
  const Shape& shape = ShapeOf(part);
  if (fn != Fn::kAdd) {
    // Engines disagree on what NaN does to a maximum, so kernels decide.
    const Value all = Collective(Exchange::kAllGather, graph_.InsertAxis(part, 0),
                                 Join({Shape{mesh_.GroupSize(digits)}, shape}), digits);
    return graph_.Reduce(fn, all, {0});
  }
  // The terms travel as they were computed, and whoever reads the sum fuses the views.
  if (auto reshape = part.getDefiningOp<ReshapeOp>()) {
    return graph_.Reshape(Combine(fn, reshape.getInput(), digits), shape);
  }
  if (auto transpose = part.getDefiningOp<TransposeOp>()) {
    return graph_.Transpose(Combine(fn, transpose.getInput(), digits), transpose.getPermutation());
  }
  return Collective(Exchange::kAllReduce, part, shape, digits);
}

Value Resharder::Surround(Value share, Dims whole, const Layout& layout, double fill) {
  const Shares::View view = shares_.ViewOf(whole, layout);
  Shape low(view.shape.size());
  Shape high(view.shape.size());
  for (const Cut& cut : layout.cuts()) {
    const int64_t axis = view.AxisOf(cut);
    low[axis] = low[axis] + shares_.StartOf(cut, layout);
    high[axis] = cut.extent - low[axis] - view.shape[axis];
  }
  const Value padded = graph_.Pad(graph_.Reshape(share, view.shape),
                                  graph_.Scalar(ElementOf(share), fill), low, high);
  return graph_.Reshape(padded, Join({whole}));
}

Value Resharder::Slice(const Move& move, Value share, Dims whole) {
  const Shares::View view = shares_.ViewOf(whole, move.before, move.added);
  Index starts(view.shape.size());
  for (const Cut& cut : move.added) {
    Dim& start = starts[view.AxisOf(cut)];
    start = start + shares_.StartOf(cut, move.after);
  }
  return graph_.Slice(graph_.Reshape(share, view.shape), starts,
                      shares_.ViewOf(whole, move.after).shape, Sizes(starts.size(), 1));
}

Value Resharder::Permute(const Move& move, Value share, Dims whole) {
  // A digit that comes to cut the tensor trades places with one that ceases to.
  std::vector<DigitId> digits = DigitsOf(move.added);
  std::vector<DigitId> sources = DigitsOf(move.removed);
  for (std::vector<DigitId>* list : {&digits, &sources}) {
    const auto given = std::ssize(*list);
    for (const DigitId digit : move.digits) {
      if (!llvm::is_contained(*list, digit)) list->push_back(digit);
    }
    std::ranges::stable_sort(list->begin() + given, list->end(), {},
                             [&](DigitId digit) { return mesh_.digits()[digit].radix; });
  }
  return Collective(Exchange::kPermute, share, shares_.ShapeOf(whole, move.after), digits, sources);
}

// A source is divided by the cuts that the move adds, and a result by those that it removes.
Value Resharder::Trade(const Move& move, Value share, Dims whole) {
  const Cuts& sent = move.added.empty() ? move.removed : move.added;
  const Cuts& received = move.removed.empty() ? move.added : move.removed;
  const Rows source(shares_.ViewOf(whole, move.before, sent), sent, received);
  const Rows result(shares_.ViewOf(whole, move.after, received), received, sent);
  return result.ToView(
      Collective(*move.kind, source.From(share, graph_), result.shape(), move.digits), graph_);
}

Value Resharder::Collective(Exchange kind, Value input, const Shape& result,
                            const std::vector<DigitId>& digits,
                            const std::vector<DigitId>& sources) {
  const ElementType type = ElementOf(input);
  // Half types add up in f32, and not every engine adds narrow integers.
  if ((kind == Exchange::kAllReduce || kind == Exchange::kReduceScatter) && ByteSize(type) < 4) {
    input = graph_.Cast(input, IsFloat(type) ? ElementType::kF32 : ElementType::kI32);
  }
  const auto list = [&](const std::vector<DigitId>& ids) {
    return ids.empty() ? nullptr : graph_.getDenseI64ArrayAttr(Sizes(ids.begin(), ids.end()));
  };
  return graph_.Cast(graph_.create<CollectiveOp>(WithShape(input, result), kind, input,
                                                 list(digits), list(sources), cause_),
                     type);
}

}  // namespace ingot::sharding
