// Operators that run subgraphs.

#include "base/option.h"
#include "compiler/frontend/builder/control_flow.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

// A loop that carries a sequence is unrolled if it is no longer than this.
constexpr int64_t kMostUnrolled = 1024;

Values Tensors(llvm::ArrayRef<Operand> operands) {
  Values tensors;
  for (const Operand& operand : operands) {
    const auto* tensor = std::get_if<Value>(&operand);
    if (tensor == nullptr) Reject("a value that is no tensor passes where data decides what runs");
    tensors.push_back(*tensor);
  }
  return tensors;
}

Value Truth(Value flag, Builder& graph) {
  return graph.Cast(graph.Regroup(flag, {}), ElementType::kBool);
}

// The value of `condition` for sizes that are large and differ, as most do.
bool HoldsInGeneral(const Dim& condition) {
  std::vector<Dim> symbols;
  condition.CollectSymbols(symbols);
  SymbolValues sizes;
  for (const Dim& symbol : symbols) {
    const auto [min, max] = symbol.range();
    sizes[symbol.AsSymbol()->name] = std::clamp<int64_t>(100 + std::ssize(sizes), min, max);
  }
  return condition.Evaluate(sizes) != 0;
}

Outputs If(const Node& node, Builder& graph) {
  // A branch that is never taken is not read.
  node.IgnoreAttributes({"then_branch", "else_branch"});
  const auto follow = [&](Builder& into, bool truth) {
    return node.Run(truth ? "then_branch" : "else_branch", into, {});
  };
  const Value flag = Truth(node.Input(0), graph);
  const bool by_shapes = graph.folder().AsDims(flag).has_value();
  const Dim condition = graph.SizeOf(flag, 1);
  if (condition.is_constant()) return follow(graph, condition != 0);

  // A rank cannot depend on the input, so an exported `squeeze` of a dynamic axis goes one way.
  const std::string one_way = graph.UniqueName("one_way");
  if (graph.solver().IsMarked(one_way)) {
    // A count from data has no typical value, so the branch is one that later nodes accept.
    const bool is_from_data = graph.solver().IsInner(condition);
    const bool truth = HoldsInGeneral(condition) == (!is_from_data || graph.solver().Guess());
    graph.RequireZeroForRank(truth ? 1 - condition : condition,
                             "its other branch for these sizes, which gives another rank" +
                                 (is_from_data ? "" : "; fix them with " + Option("dim")));
    return follow(graph, truth);
  }
  const auto build = [&](Body& body, bool truth) { return Tensors(follow(body, truth)); };
  if (const std::optional<Values> results = Branch(graph, condition, build)) return *results;
  if (by_shapes) graph.solver().Mark(one_way);
  Reject("the branches' outputs differ in number, type or rank");
}

// The body's outputs: whether to go on, the carried values, and a row of each scan.
struct BodyOutputs {
  BodyOutputs(const Node& node, Builder& graph, const Dim& counter, const Operands& before) {
    Operands inputs = {graph.DimValue(counter), graph.Scalar(ElementType::kBool, 1)};
    llvm::append_range(inputs, before);
    const Operands all = node.Run("body", graph, inputs);
    if (all.size() <= before.size()) {
      Reject("the body has {} outputs, but needs {}", all.size(), before.size() + 1);
    }
    // With no condition given, the one that the body computes has no effect.
    if (node.HasInput(1)) proceed = Truth(Tensors(all.front())[0], graph);
    carried = llvm::ArrayRef(all).slice(1, before.size());
    rows = Tensors(llvm::ArrayRef(all).drop_front(1 + before.size()));
  }

  Value proceed;
  Operands carried;
  Values rows;
};

// Nothing if data decides when the loop ends, or if no iteration tells the types of its scans.
std::optional<Operands> Unroll(const Node& node, const Loop& loop, Operands carried,
                               Builder& graph) {
  node.IgnoreAttributes({"body"});  // There may be no iteration.
  std::vector<Values> scans;
  Value proceed = loop.proceed;
  for (int64_t i = 0; i < loop.limit->constant(); ++i) {
    const std::optional<Shape> known = proceed ? graph.folder().AsDims(proceed) : Shape{1};
    if (!known || !IsStatic(*known)) return std::nullopt;
    if (known == Shape{0}) break;
    const BodyOutputs outputs(node, graph, i, carried);
    proceed = outputs.proceed;
    carried = outputs.carried;
    scans.resize(outputs.rows.size());
    for (auto [scan, row] : llvm::zip(scans, outputs.rows)) {
      scan.push_back(graph.InsertAxis(row, 0));
    }
  }
  if (scans.empty() && node.output_count() > carried.size()) return std::nullopt;
  for (const Values& scan : scans) carried.emplace_back(graph.Append(scan, 0));
  return carried;
}

// A sequence is not carried: what each iteration adds to its end is collected.
class Collector {
 public:
  Collector(Sequence before, Builder& graph)
      : before_(std::move(before)),
        name_(graph.UniqueName("sequence")),
        axis_(AxisToJoin(name_, graph.solver())) {}

  Sequence Tail() const { return {.tail_of = name_}; }

  // What the loop is to join, along the first axis.
  Value Part(const Operand& after, Body& body) const {
    const auto* tail = std::get_if<Sequence>(&after);
    if (tail == nullptr || tail->tail_of != name_ || tail->empty()) {
      Reject("a loop of no fixed length can only add to the end of a sequence");
    }
    return axis_ ? body.MoveAxis(tail->Joined(*axis_, body), *axis_, 0) : tail->Stacked(body);
  }

  Sequence After(Value parts, Builder& graph) const {
    if (axis_) parts = graph.MoveAxis(parts, 0, *axis_);
    if (!before_.empty()) {
      const Value first = axis_ ? before_.Joined(*axis_, graph) : before_.Stacked(graph);
      parts = graph.Append({first, parts}, axis_.value_or(0));
    }
    return {.rows = parts, .origin = name_, .joined_axis = axis_, .tail_of = before_.tail_of};
  }

 private:
  Sequence before_;
  std::string name_;
  std::optional<int64_t> axis_;
};

Operands RunLoop(const Node& node, Loop loop, Operands operands, Builder& graph) {
  std::map<size_t, Collector> collectors;
  for (const auto [position, operand] : llvm::enumerate(operands)) {
    if (const auto* sequence = std::get_if<Sequence>(&operand)) {
      collectors.try_emplace(position, *sequence, graph);
    } else {
      loop.initial.push_back(Tensors(operand)[0]);
    }
  }
  const auto iterate = [&](Body& body, const Dim& counter, const Values& carried) {
    Operands before(carried.begin(), carried.end());
    for (const auto& [position, collector] : collectors) {
      before.insert(before.begin() + position, collector.Tail());
    }
    const BodyOutputs outputs(node, body, counter, before);
    Iteration iteration{.scanned = outputs.rows, .proceed = outputs.proceed};
    for (const auto [position, after] : llvm::enumerate(outputs.carried)) {
      if (collectors.contains(position)) {
        iteration.joined.push_back(collectors.at(position).Part(after, body));
      } else {
        iteration.carried.push_back(Tensors(after)[0]);
      }
    }
    return iteration;
  };
  const Values results = Repeat(graph, loop, iterate);

  auto carried = results.begin();
  auto collected = results.begin() + std::ssize(loop.initial);
  for (auto [position, operand] : llvm::enumerate(operands)) {
    operand = collectors.contains(position)
                  ? Operand(collectors.at(position).After(*collected++, graph))
                  : *carried++;
  }
  operands.insert(operands.end(), collected, results.end());
  return operands;
}

Outputs LoopOperator(const Node& node, Builder& graph) {
  Loop loop;
  if (node.HasInput(0)) {
    const Term count(graph, graph.Regroup(node.Indices(0), {}));
    loop.limit = graph.SizeOf(Clamp(count, 0.0, Dim(kMostIterations)), kMostIterations);
  }
  if (node.HasInput(1)) loop.proceed = Truth(node.Input(1), graph);
  Operands carried;
  for (size_t i = 2; i < node.input_count(); ++i) carried.push_back(node.InputOperand(i));
  const bool all_tensors = llvm::all_of(
      carried, [](const Operand& operand) { return std::holds_alternative<Value>(operand); });
  if (!all_tensors && loop.limit && loop.limit->is_constant() &&
      loop.limit->constant() <= kMostUnrolled) {
    if (std::optional<Operands> outputs = Unroll(node, loop, carried, graph)) return *outputs;
  }
  return RunLoop(node, loop, carried, graph);
}

int64_t Entry(const Node& node, std::string_view attribute, size_t position) {
  const Sizes list = node.Find<Sizes>(attribute).value_or(Sizes(position + 1));
  if (position >= list.size()) Reject("the attribute '{}' is too short", attribute);
  return list[position];
}

// Runs the body over axis 0 of `scanned`, and stacks its rows along axis 0.
Values ScanRows(const Node& node, const Values& initial, const Values& scanned, Builder& graph) {
  Dim length = ShapeOf(scanned[0])[0];
  for (const Value input : scanned) length = graph.Unify(length, ShapeOf(input)[0]);
  const auto iterate = [&](Body& body, const Dim& counter, const Values& carried) {
    Operands inputs(carried.begin(), carried.end());
    for (const Value input : scanned) inputs.emplace_back(body.Row(body.Capture(input), counter));
    const Values outputs = Tensors(node.Run("body", body, inputs));
    const auto rows = outputs.begin() + std::min(std::ssize(outputs), std::ssize(carried));
    return Iteration{{outputs.begin(), rows}, {rows, outputs.end()}};
  };
  return Repeat(graph, {.limit = length, .initial = initial}, iterate);
}

Values ScanAxes(const Node& node, const Values& inputs, Builder& graph) {
  const int64_t count = Positive(node.Get<int64_t>("num_scan_inputs"), "num_scan_inputs");
  if (count > std::ssize(inputs)) Reject("scans {} of {} inputs", count, inputs.size());
  const Values initial(inputs.begin(), inputs.end() - count);
  Values scanned(inputs.end() - count, inputs.end());
  for (auto [i, input] : llvm::enumerate(scanned)) {
    input = graph.MoveAxis(input, Axis(Entry(node, "scan_input_axes", i), RankOf(input)), 0);
    if (Entry(node, node.opset() < 9 ? "directions" : "scan_input_directions", i) != 0) {
      input = graph.Reverse(input, 0);
    }
  }
  // A scan without rows has no use for these.
  node.IgnoreAttributes({"scan_output_directions", "scan_output_axes"});
  Values outputs = ScanRows(node, initial, scanned, graph);
  for (auto [i, output] : llvm::enumerate(llvm::drop_begin(outputs, initial.size()))) {
    if (Entry(node, "scan_output_directions", i) != 0) output = graph.Reverse(output, 0);
    output = graph.MoveAxis(output, 0, Axis(Entry(node, "scan_output_axes", i), RankOf(output)));
  }
  return outputs;
}

Outputs Scan(const Node& node, Builder& graph) {
  if (node.opset() >= 9) return ScanAxes(node, node.Inputs(), graph);
  // In opset 8, everything has a batch axis in front.
  if (node.HasInput(0)) Reject("sequence_lens is not supported");
  Dim batch = ShapeOf(node.InputOfRank(1, 1, kMostAxes))[0];
  for (size_t i = 2; i < node.input_count(); ++i) {
    batch = graph.Unify(batch, ShapeOf(node.InputOfRank(i, 1, kMostAxes))[0]);
  }
  return Repeat(graph, {.limit = batch}, [&](Body& body, const Dim& counter, const Values&) {
    Values inputs;
    for (size_t i = 1; i < node.input_count(); ++i) {
      inputs.push_back(body.Row(body.Capture(node.Input(i)), counter));
    }
    return Iteration{.scanned = ScanAxes(node, inputs, body)};
  });
}

}  // namespace

OperatorTable ControlOperators() { return {{"If", If}, {"Loop", LoopOperator}, {"Scan", Scan}}; }

}  // namespace ingot::frontend::onnx
