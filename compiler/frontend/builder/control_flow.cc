#include "compiler/frontend/builder/control_flow.h"

#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/builder/rejection.h"

namespace ingot::frontend {
namespace {

// One spelling of a size that two branches have, if the caller knows one that suits both.
std::optional<Dim> SharedSize(Body& then, const Dim& a, Body& otherwise, const Dim& b) {
  for (const std::optional<Dim>& size : {then.Outside(a), otherwise.Outside(b)}) {
    if (size && then.Inside({{*size}}) == then.Inside({{a}}) &&
        otherwise.Inside({{*size}}) == otherwise.Inside({{b}})) {
      return size;
    }
  }
  return std::nullopt;
}

// Gives both functions the operands of either, in one order.
void ShareOperands(Body& then, Body& otherwise) {
  const Values first = then.operands();
  for (const Value operand : otherwise.operands()) then.Argument(operand, ShapeOf(operand));
  for (const auto [position, operand] : llvm::enumerate(first)) {
    otherwise.Argument(operand, ShapeOf(operand), position);
  }
}

class LoopBuilder {
 public:
  LoopBuilder(Builder& graph, const Loop& loop)
      : graph_(graph), loop_(loop), name_(graph.UniqueName("loop")) {
    const int64_t most = loop.limit ? loop.limit->range().max : kMostIterations;
    counter_ = Carry("counter", 0, std::clamp<int64_t>(most, 1, kMostIterations));
    for (const auto [number, initial] : llvm::enumerate(loop.initial)) {
      Shape& shape = shapes_.emplace_back(ShapeOf(initial));
      for (auto [axis, size] : llvm::enumerate(shape)) {
        if (graph.solver().IsMarked(SizeName(number, axis))) {
          size = Carry(std::format("size{}_{}", number, axis), size, kMostElements);
        }
      }
    }
  }

  Values Build(IterationBuilder iterate) && {
    Body body(graph_, name_, {counter_});
    if (loop_.limit && loop_.limit->is_constant() && *loop_.limit != 0) {
      body.RequireAtMost(counter_, counter_.range().max - 1);
    }
    Values carried;
    for (const auto [initial, shape] : llvm::zip(loop_.initial, shapes_)) {
      carried.push_back(body.Argument(initial, shape));
      for (const auto [given, needed] : llvm::zip(ShapeOf(initial), ShapeOf(carried.back()))) {
        if (given.is_constant() && needed.is_constant() && given != needed) {
          Reject("a carried value starts as {}, and the body needs {}", ToString(TypeOf(initial)),
                 ToString(TypeOf(carried.back())));
        }
      }
    }
    Iteration iteration = Iterate(iterate, body, carried);
    Shape next = NextSizes(body, carried, iteration.carried);

    const std::optional<Dim> proceed = BindProceed(body, iteration.proceed);
    Dim condition = proceed.value_or(1);
    if (loop_.limit) condition = Min(*loop_.limit - counter_, condition);
    const Dim count = loop_.limit && !proceed ? *loop_.limit : counter_;

    Values results = std::move(iteration.carried);
    for (const Value part : iteration.joined) {
      const Dim length = Carry(std::format("length{}", results.size()), 0, kMostElements);
      body.solver().DeclareChanging(length.AsSymbol()->name, length.range());
      results.push_back(Collect(body, part, length, length));
      next.push_back(ShapeOf(results.back())[0]);
    }
    for (const Value row : iteration.scanned) {
      results.push_back(Collect(body, body.InsertAxis(row, 0), counter_, count));
    }
    body.Return(results);
    llvm::SmallVector<mlir::Type> types;
    for (const auto [position, result] : llvm::enumerate(results)) {
      SetNext(body.function(), position, position);
      types.push_back(WithShape(result, shapes_[position]));
    }
    graph_.create<LetOp>(symbols_, firsts_);
    auto op = graph_.create<WhileOp>(types, Shape{condition}, body.function().getName(),
                                     body.operands(), symbols_, next);
    return {op.result_begin(), op.result_end()};
  }

 private:
  std::string SizeName(size_t number, size_t axis) const {
    return std::format("{}/{}/{}", name_, number, axis);
  }

  // A symbol that has a new value in each iteration.
  Dim Carry(const std::string& what, const Dim& first, int64_t most) {
    firsts_.push_back(first);
    return symbols_.emplace_back(graph_.solver().DeclareChanging(name_ + "." + what, {0, most}));
  }

  // A value that starts empty is surely meant to grow, and the body may make no sense otherwise.
  Iteration Iterate(IterationBuilder iterate, Body& body, const Values& carried) {
    try {
      return iterate(body, body.counters().back(), carried);
    } catch (const Rejection&) {
      for (const auto [number, shape] : llvm::enumerate(shapes_)) {
        for (const auto [axis, size] : llvm::enumerate(shape)) {
          if (size == 0) graph_.solver().Mark(SizeName(number, axis));
        }
      }
      throw;
    }
  }

  // A size is taken to stay as it is until the body is seen to change it. The import then starts
  // again, with a symbol in its place.
  Shape NextSizes(Body& body, const Values& before, const Values& after) {
    if (after.size() != before.size()) {
      Reject("the body carries {} values, not {}", after.size(), before.size());
    }
    Shape next = {counter_ + 1};
    bool stale = false;
    for (const auto [number, a, b] : llvm::enumerate(before, after)) {
      if (ElementOf(a) != ElementOf(b) || RankOf(a) != RankOf(b)) {
        Reject("carried value {} changes from {} to {}", number, ToString(TypeOf(a)),
               ToString(TypeOf(b)));
      }
      for (const auto [axis, from, to] :
           llvm::enumerate(body.Inside(ShapeOf(a)), body.Inside(ShapeOf(b)))) {
        if (graph_.solver().IsMarked(SizeName(number, axis))) {
          next.push_back(to);
        } else if (from != to) {
          graph_.solver().Mark(SizeName(number, axis));
          stale = true;
        }
      }
    }
    if (stale) Reject("a carried value changes its shape");
    return next;
  }

  // The symbol that says whether to go on, unless that is always so.
  std::optional<Dim> BindProceed(Body& body, Value again) {
    const auto is_true = [](Builder& graph, Value flag) {
      return !flag || graph.folder().AsDims(flag) == Shape{1};
    };
    if (is_true(graph_, loop_.proceed) && is_true(body, again)) {
      if (!loop_.limit) Reject("the loop never ends");
      return std::nullopt;
    }
    Dim proceed = graph_.solver().DeclareChanging(name_ + ".proceed", {0, 1});
    graph_.Assign(proceed, loop_.proceed ? loop_.proceed : graph_.DimValue(1));
    body.Assign(proceed, again ? again : body.DimValue(1));
    return proceed;
  }

  // Carries the rows so far, of which there are `length` and will be `last`, and adds `part`.
  Value Collect(Body& body, Value part, const Dim& length, const Dim& last) {
    const Dims inside = Dims(ShapeOf(part)).subspan(1);
    const Dim so_far = body.Inside({{length}})[0];
    Shape sizes;
    for (const Dim& size : inside) {
      const std::string name = graph_.UniqueName("row");
      std::optional<Dim> outside = body.Outside(size);
      if (!outside || llvm::any_of(symbols_, [&](const Dim& s) { return outside->DependsOn(s); })) {
        outside = graph_.solver().DeclareChanging(name, {0, kMostElements});
        body.Require(Min(so_far, 1) * (size - *outside), 0,
                     "what it collects to have one shape in every iteration");
        body.create<LetOp>(Shape{*outside}, Shape{size});
      }
      sizes.push_back(*outside);
    }
    const Value none = graph_.Broadcast(graph_.Scalar(ElementOf(part), 0), Join({Shape{0}, sizes}));
    const Value rows = body.Argument(none, Join({Shape{length}, inside}), shapes_.size());
    shapes_.push_back(Join({Shape{last}, sizes}));
    return body.Append({rows, part}, 0);
  }

  Builder& graph_;
  const Loop& loop_;
  std::string name_;
  Shape symbols_;
  Shape firsts_;
  Dim counter_;
  std::vector<Shape> shapes_;  // Of the results, as the caller knows them.
};

}  // namespace

std::optional<Values> Branch(Builder& graph, const Dim& condition, BranchBuilder build) {
  Body then(graph, graph.UniqueName("then"));
  Body otherwise(graph, graph.UniqueName("else"));
  const Values firsts = build(then, true);
  const Values seconds = build(otherwise, false);
  if (!std::ranges::equal(firsts, seconds, [](Value a, Value b) {
        return ElementOf(a) == ElementOf(b) && RankOf(a) == RankOf(b);
      })) {
    return std::nullopt;
  }

  llvm::SmallVector<mlir::Type> types;
  Shape symbols;
  std::array<Shape, 2> values;
  for (const auto [first, second] : llvm::zip(firsts, seconds)) {
    Shape shape;
    for (const auto [a, b] : llvm::zip(ShapeOf(first), ShapeOf(second))) {
      if (const std::optional<Dim> shared = SharedSize(then, a, otherwise, b)) {
        shape.push_back(*shared);
        continue;
      }
      symbols.push_back(graph.NewSymbol({0, std::max(a.range().max, b.range().max)}));
      values[0].push_back(a);
      values[1].push_back(b);
      // Later nodes may need a size that one branch never gives. Only runs that take it then fail.
      const Dim needed = graph.solver().Refresh(symbols.back());
      const bool conflicts = AreDifferentConstants(needed, a) || AreDifferentConstants(needed, b);
      shape.push_back(conflicts ? symbols.back() : needed);
    }
    types.push_back(WithShape(first, shape));
  }
  if (!symbols.empty()) {
    then.create<LetOp>(symbols, values[0]);
    otherwise.create<LetOp>(symbols, values[1]);
  }
  ShareOperands(then, otherwise);
  then.Return(firsts);
  otherwise.Return(seconds);
  auto op = graph.create<IfOp>(types, Shape{condition}, then.function().getName(),
                               otherwise.function().getName(), then.operands());
  for (const Dim& symbol : symbols) graph.Settle(symbol);
  return Values(op.result_begin(), op.result_end());
}

Values Repeat(Builder& graph, const Loop& loop, IterationBuilder iterate) {
  return LoopBuilder(graph, loop).Build(iterate);
}

}  // namespace ingot::frontend
