#include "compiler/training/splitting.h"

#include "base/hash.h"
#include "compiler/training/batch_dependence.h"
#include "formats/manifest/training_abi.h"

namespace ingot {
namespace {

using mlir::Value;
using enum Dependence::Kind;
using enum ElementType;

// A vector along one of `rank` axes.
Term Along(Value vector, int64_t axis, int64_t rank, GraphBuilder& graph) {
  Shape shape(rank, 1);
  shape[axis] = ShapeOf(vector)[0];
  return {graph, graph.Reshape(vector, shape)};
}

// The batch is axis 0 of the output if it is that of an input too, and otherwise of the first
// input.
Dim BatchOf(Value output, const EntryBuilder& graph) {
  for (const auto& [name, input] : graph.data_inputs()) {
    if (RankOf(output) > 0 && ShapeOf(input)[0] == ShapeOf(output)[0]) return ShapeOf(input)[0];
  }
  return graph.data_inputs().empty() ? 1 : ShapeOf(graph.data_inputs().front().value)[0];
}

std::string NodeOf(mlir::Operation* op) {
  const auto names = op != nullptr ? NodeNames(op->getLoc()) : std::vector<std::string>();
  return names.empty() ? "the model" : std::format("node '{}'", names.front());
}

// The mean of a single term has been folded away.
Dim CountTerms(Value mean) {
  auto reduce = mean.getDefiningOp<ReduceOp>();
  return reduce ? Product(Permute(ShapeOf(reduce.getInput()), reduce.getAxes())) : 1;
}

class Splitter {
 public:
  Splitter(const Dim& batch, llvm::ArrayRef<Value> roots, EntryBuilder& graph)
      : graph_(graph), batch_(batch), dependence_(graph, batch, roots) {}

  const BatchDependence& dependence() const { return dependence_; }
  bool has_filler() const { return batch_.range().min > 1; }

  // What the call counts for in a step, by the weight of a mean.
  Value WeightOf(const Dependence& mean) {
    if (mean.quotient == nullptr) {
      return Samples() * (mean.kind == kMean && !mean.terms.is_constant() ? mean.terms : 1);
    }
    // A call in which nothing counts adds nothing, where it would divide 0 by 0.
    const mlir::OpBuilder::InsertionGuard guard(graph_);
    graph_.setInsertionPoint(mean.quotient);
    const Term count(graph_, mean.quotient->getOperand(1));
    mean.quotient->setOperand(1, Select(~Equal(count, 0.0), count, 1.0));
    return graph_.Reshape(count, {});
  }

  void CloseOpenValues() {
    const mlir::OpBuilder::InsertionGuard guard(graph_);
    for (const auto& [mean, variance, count] : graph_.open().normalizations) {
      auto reduce = mean.getDefiningOp<ReduceOp>();
      MoveBefore(count);
      const Dim terms = CountTerms(mean);
      const bool is_over_batch = llvm::is_contained(dependence_.totals(), reduce);
      graph_.Close(count, is_over_batch ? WithoutFiller(terms, ElementOf(count))
                                        : graph_.Cast(graph_.DimValue(terms), ElementOf(count)));
    }
    for (const Value draw : graph_.open().draws) {
      MoveBefore(draw);
      graph_.Close(draw, Positions(draw));
    }
  }

  // Returns what stands for `watched` afterwards.
  Value LeaveOutFiller(Value watched) {
    const mlir::OpBuilder::InsertionGuard guard(graph_);
    for (mlir::Operation* op : dependence_.totals()) {
      graph_.setInsertionPoint(op);
      graph_.setLoc(op->getLoc());
      auto reduce = mlir::dyn_cast<ReduceOp>(op);
      const Value total =
          reduce ? WithoutFiller(reduce) : WithoutFiller(mlir::cast<DimOp>(op).getValue()[0], kI64);
      if (watched == op->getResult(0)) watched = total;
      graph_.Replace(op->getResult(0), total);
    }
    return watched;
  }

 private:
  Term Samples() { return graph_.Input(training::kSamples, kI64); }

  // The symbols in an open value's shape may be bound only just before it is read.
  void MoveBefore(Value argument) {
    mlir::Operation* first = nullptr;
    for (mlir::Operation* user : argument.getUsers()) {
      if (first == nullptr || user->isBeforeInBlock(first)) first = user;
    }
    first != nullptr ? graph_.setInsertionPoint(first)
                     : graph_.setInsertionPointToEnd(&graph_.function().front());
    graph_.setLoc(argument.getLoc());
  }

  // For each position along the axis, its sample's number within the call.
  Term SampleNumbers(const Dim& size, const SampleAxis& samples) {
    const Term positions(graph_, graph_.Iota(size));
    return size == batch_ ? positions : positions / samples.stride % batch_;
  }

  Value WithoutFiller(const Dim& count, ElementType type) {
    if (!has_filler()) return graph_.Cast(graph_.DimValue(count), type);
    return (Samples() * FloorDiv(count, batch_)).As(type);
  }

  Value WithoutFiller(ReduceOp reduce) {
    const Term terms = Term(graph_, reduce.getInput()).Widened();
    const SampleAxis samples = *dependence_.Of(reduce.getInput()).samples;
    const Term counts = SampleNumbers(ShapeOf(terms)[samples.axis], samples) < Samples();
    const Term counted = Select(Along(counts, samples.axis, RankOf(terms), graph_), terms, 0.0);
    const Term sum(graph_, graph_.Reduce(Fn::kAdd, counted, reduce.getAxes()));
    const Dim count = Product(Permute(ShapeOf(terms), reduce.getAxes()));
    return (reduce.getMean() ? sum / WithoutFiller(count, ElementOf(sum)) : sum)
        .As(ElementOf(reduce));
  }

  // An odd number with no pattern, so that sums of multiples of several seldom meet.
  Term Multiplier(int64_t number) {
    HostTensor scalar(kI64, {});
    scalar.Set(0, static_cast<int64_t>(Hash(std::to_string(number)).low | 1));
    return {graph_, graph_.Constant(scalar)};
  }

  // An element is known by its sample's number within the step and by its coordinates. These depend
  // neither on the other samples of the call nor on how far they are padded.
  Value Positions(Value draw) {
    const Shape shape = ShapeOf(draw);
    const int64_t rank = std::ssize(shape);
    const std::optional<SampleAxis> samples =
        batch_ == 1 ? std::nullopt : dependence_.Of(draw).samples;
    const auto first = [&] { return graph_.Input(training::kFirstSample, kI64); };
    Term sum(graph_, graph_.Scalar(kI64, 0));
    if (batch_ == 1) sum = first() * Multiplier(0);
    for (int64_t axis = 0; axis < rank; ++axis) {
      const Term positions(graph_, graph_.Iota(shape[axis]));
      Term part = positions * Multiplier(batch_ == 1 && axis == 0 ? rank + 1 : axis);
      if (samples && samples->axis == axis) {
        part = (SampleNumbers(shape[axis], *samples) + first()) * Multiplier(axis);
        if (shape[axis] != batch_) {
          part = part + positions / (samples->stride * batch_) * Multiplier(rank) +
                 positions % samples->stride * Multiplier(rank + 1);
        }
      }
      sum = sum + Along(part, axis, rank, graph_);
    }
    return graph_.Broadcast(sum, shape);
  }

  EntryBuilder& graph_;
  const Dim batch_;
  const BatchDependence dependence_;
};

// Why the loss of a batch is not the weighted mean of the losses of its parts, if it is not.
std::string MixingOfLoss(const Dependence& output, bool is_loss) {
  const bool has_rows = output.kind == kSample && output.samples == SampleAxis();
  if (output.kind == kShared || (is_loss ? output.kind == kMean : has_rows)) return "";
  if (is_loss && output.kind == kSample) return "";
  if (is_loss && output.kind == kSum) {
    return std::format("the loss is a sum over the batch, at {}", NodeOf(output.cause));
  }
  return std::format("{} may combine the samples of a batch", NodeOf(output.cause));
}

}  // namespace

Split PrepareForSplitting(Value output, bool is_loss, llvm::ArrayRef<Value> statistics,
                          EntryBuilder& graph) {
  const Dim batch = BatchOf(output, graph);
  if (is_loss) {
    output =
        graph.Reduce(Fn::kAdd, graph.Widen(output), AxisRange(0, RankOf(output)), /*mean=*/true);
  }
  std::vector<Value> roots = {output};
  llvm::append_range(roots, statistics);
  Splitter splitter(batch, roots, graph);
  const Dependence loss = splitter.dependence().Of(output);

  Split split{.use = {.mixing = MixingOfLoss(loss, is_loss)}, .mean = output};
  split.use.ignores_filler =
      split.use.mixing.empty() && llvm::all_of(statistics, [&](Value next) {
        return llvm::is_contained({kShared, kMean}, splitter.dependence().Of(next).kind);
      });
  if (const auto& all = graph.open().normalizations; !all.empty() && split.use.mixing.empty()) {
    split.use.mixing =
        std::format("{} normalises over the batch", NodeOf(all.front().mean.getDefiningOp()));
  }
  if (!statistics.empty() && split.use.mixing.empty()) {
    split.use.mixing = "the model updates its own state in each call";
  }
  // Only the correction of a running variance reads the count.
  split.use.needs_two_samples = llvm::any_of(graph.open().normalizations, [&](const auto& each) {
    return !each.count.use_empty() && CountTerms(each.mean) == batch;
  });

  splitter.CloseOpenValues();
  if (splitter.has_filler()) split.mean = splitter.LeaveOutFiller(output);
  if (is_loss) split.weight = splitter.WeightOf(loss);
  return split;
}

Term PositionsAlong(int64_t axis, const Shape& shape, GraphBuilder& graph) {
  return {graph,
          graph.Broadcast(Along(graph.Iota(shape[axis]), axis, std::ssize(shape), graph), shape)};
}

}  // namespace ingot
