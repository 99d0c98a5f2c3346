#include "compiler/training/batch_dependence.h"

#include "llvm/ADT/DenseSet.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using enum Dependence::Kind;

Dependence Mixed(Operation* cause) { return {.kind = kMixed, .cause = cause}; }

std::optional<Dim> ExactQuotient(const Dim& dividend, const Dim& divisor) {
  if (dividend == divisor) return 1;
  const Dim quotient = FloorDiv(dividend, divisor);
  return quotient * divisor == dividend ? std::optional(quotient) : std::nullopt;
}

// Where the samples lie in a factor of a sharding rule, as if that were an axis.
std::optional<SampleAxis> InFactor(const std::vector<ShardingRule::Tie>& ties,
                                   const SampleAxis& samples) {
  const ShardingRule::Tie& tie = ties[samples.axis];
  if (tie.factor < 0) return std::nullopt;
  return SampleAxis{tie.factor, tie.stride * samples.stride};
}

// The operand that indexes axis `axis` of a gather's or a scatter's table, if there is one.
Value IndexInto(Operation* op, int64_t axis) {
  const auto find = [&](auto lookup) {
    const int64_t index = axis - static_cast<int64_t>(lookup.getAxis());
    return index >= 0 && index < std::ssize(lookup.getIndices()) ? lookup.getIndices()[index]
                                                                 : Value();
  };
  if (auto gather = mlir::dyn_cast<GatherOp>(op)) return find(gather);
  if (auto scatter = mlir::dyn_cast<ScatterOp>(op)) return find(scatter);
  return {};
}

// With the operations that bind symbols, on which any shape may depend.
std::vector<Operation*> NeededFor(llvm::ArrayRef<Value> roots, mlir::Block& block) {
  llvm::DenseSet<Value> needed(roots.begin(), roots.end());
  std::vector<Operation*> ops;
  for (Operation& op : llvm::reverse(block)) {
    const auto is_needed = [&](Value result) { return needed.contains(result); };
    if (!mlir::isa<ReadOp>(op) && llvm::none_of(op.getResults(), is_needed)) continue;
    needed.insert_range(op.getOperands());
    ops.push_back(&op);
  }
  std::ranges::reverse(ops);
  return ops;
}

bool HaveOneWeight(const Dependence& a, const Dependence& b) {
  if (a.quotient != nullptr || b.quotient != nullptr) return a.quotient == b.quotient;
  return a.terms == b.terms || (a.terms.is_constant() && b.terms.is_constant());
}

}  // namespace

BatchDependence::BatchDependence(const EntryBuilder& graph, const Dim& batch,
                                 llvm::ArrayRef<Value> roots)
    : batch_(batch), draws_(graph.open().draws.begin(), graph.open().draws.end()) {
  mlir::func::FuncOp function = graph.function();
  for (const mlir::BlockArgument argument : function.getArguments()) {
    known_[argument].is_trained = ParameterOf(function, argument.getArgNumber()).has_value();
  }
  for (const auto& [name, input] : graph.data_inputs()) {
    known_[input] = ShapeOf(input)[0] == batch ? Dependence{kSample, SampleAxis()} : Mixed(nullptr);
  }
  for (const Value draw : draws_) {
    if (const auto samples = AxisOfSize(draw)) known_[draw] = {kSample, samples};
  }
  for (const auto& normalization : graph.open().normalizations) {
    statistics_.insert(normalization.mean);
    statistics_.insert(normalization.variance);
  }

  Operation* reader = nullptr;  // Of a size that samples decide.
  for (Operation* op : NeededFor(roots, function.front())) {
    Dependence dependence = Visit(op);
    if (mlir::isa<ReadOp>(op) && dependence.kind != kShared && reader == nullptr) reader = op;
    dependence.is_trained =
        llvm::any_of(op->getOperands(), [&](Value each) { return Of(each).is_trained; });
    for (const Value result : op->getResults()) {
      known_[result] = dependence;
      known_[result].is_trained &= IsFloat(ElementOf(result));
    }
  }
  for (const Value root : roots) {
    if (reader != nullptr) known_[root] = Mixed(reader);
  }
}

Dependence BatchDependence::Visit(Operation* op) {
  std::optional<Dependence> total;
  bool has_samples = false;
  for (const Value operand : op->getOperands()) {
    const Dependence dependence = Of(operand);
    if (dependence.kind == kMixed)
      return Mixed(dependence.cause != nullptr ? dependence.cause : op);
    if (dependence.kind == kSum || dependence.kind == kMean) total = dependence;
    has_samples |= dependence.kind == kSample;
  }
  if (total) return has_samples ? Mixed(total->cause) : OfTotals(op);
  if (!has_samples) return OfShared(op);
  return batch_ == 1 ? OfOneSample(op) : OfSamples(op);
}

// A tensor that is the same for all samples may still have an axis for them.
Dependence BatchDependence::OfShared(Operation* op) {
  const auto grows = [&](Value value) { return Grows(Product(ShapeOf(value))); };
  if (auto size = mlir::dyn_cast<DimOp>(op); size && Grows(size.getValue()[0])) {
    const std::optional<Dim> terms = ExactQuotient(size.getValue()[0], batch_);
    if (!terms || Grows(*terms)) return Mixed(op);
    totals_.push_back(op);
    return {.kind = kSum, .cause = op, .terms = *terms};
  }
  if (op->getNumResults() != 1) return {};
  const Value result = op->getResult(0);
  if (const auto samples = AxisOfSize(result);
      samples && mlir::isa<BroadcastOp>(op) && !grows(op->getOperand(0))) {
    return {kSample, samples};
  }
  return llvm::any_of(op->getOperands(), grows) && !grows(result) ? Mixed(op) : Dependence();
}

Dependence BatchDependence::OfSamples(Operation* op) {
  auto shardable = mlir::dyn_cast<ShardableOp>(op);
  if (!shardable) return Mixed(op);
  ShardingRule rule = shardable.Sharding();
  std::optional<SampleAxis> factor;
  Value own_number;  // An index by which each sample reads from itself.
  for (const auto [position, operand] : llvm::enumerate(op->getOperands())) {
    if (Of(operand).kind != kSample) continue;
    const SampleAxis samples = *Of(operand).samples;
    std::optional<SampleAxis> own = InFactor(rule.operands[position], samples);
    if (const Value index = position == 0 ? IndexInto(op, samples.axis) : Value()) {
      const auto along = llvm::find_if(llvm::seq(RankOf(index)), [&](int64_t axis) {
        return ShapeOf(index)[axis] == ShapeOf(operand)[samples.axis] &&
               IsOwnPosition(index, {axis, samples.stride});
      });
      if (*along == RankOf(index)) return Mixed(op);
      own_number = index;
      own = InFactor(rule.operands[op->getNumOperands() - 1], {*along, samples.stride});
    }
    if (!own || (factor && factor != own)) return Mixed(op);
    factor = own;
  }
  if (!Holds(rule.factors[factor->axis].size, factor->stride)) return Mixed(op);

  for (const auto [position, operand] : llvm::enumerate(op->getOperands())) {
    if (Of(operand).kind != kShared || operand == own_number) continue;
    if (std::ranges::count(rule.operands[position], factor->axis, &ShardingRule::Tie::factor) == 0)
      continue;
    const std::optional<SampleAxis> samples = FindAxis(rule.operands[position], operand, *factor);
    if (!samples || !IsAlikeForAll(operand, *samples)) return Mixed(op);
  }

  if (rule.factors[factor->axis].role != ShardingRule::Factor::Role::kKept) {
    auto reduce = mlir::dyn_cast<ReduceOp>(op);
    return reduce ? OfReduction(reduce) : Mixed(op);
  }
  const std::optional<SampleAxis> samples = FindAxis(rule.result, op->getResult(0), *factor);
  if (!samples) return Mixed(op);
  // A second axis that grows with the batch has an element for each pair of samples.
  const std::optional<Dim> each = ExactQuotient(Product(ShapeOf(op->getResult(0))), batch_);
  return each && !Grows(*each) ? Dependence{kSample, samples} : Mixed(op);
}

// An axis of size 1 cannot be followed through reshapes, so axis 0 is taken for the batch.
Dependence BatchDependence::OfOneSample(Operation* op) {
  if (auto reduce = mlir::dyn_cast<ReduceOp>(op);
      reduce && llvm::is_contained(reduce.getAxes(), 0)) {
    return OfReduction(reduce);
  }
  const bool relates_samples = mlir::isa<SoftmaxOp, ScanOp, NormalizeOp>(op) &&
                               ShapeOf(op->getResult(0)).back() == 1 &&
                               Product(ShapeOf(op->getResult(0))) != 1;
  const auto has_samples = [&](Value operand) { return Of(operand).kind == kSample; };
  const bool pairs_samples = mlir::isa<DotOp>(op) && RankOf(op->getResult(0)) == 2 &&
                             llvm::all_of(op->getOperands(), has_samples);
  return relates_samples || pairs_samples ? Mixed(op) : Dependence{kSample, SampleAxis()};
}

Dependence BatchDependence::OfReduction(ReduceOp reduce) {
  const Dim count = Product(Permute(ShapeOf(reduce.getInput()), reduce.getAxes()));
  const std::optional<Dim> terms = ExactQuotient(count, batch_);
  if (reduce.getFn() != Fn::kAdd || !terms) return Mixed(reduce);
  totals_.push_back(reduce);
  if (statistics_.contains(reduce)) return {};
  return {.kind = reduce.getMean() ? kMean : kSum, .cause = reduce, .terms = *terms};
}

// Sums and means stay so under linear operations.
Dependence BatchDependence::OfTotals(Operation* op) const {
  Dependence a = Of(op->getOperand(0));
  const Dependence b = Of(op->getOperands().back());
  const Dependence& total = a.kind != kShared ? a : b;
  Dependence mixed = Mixed(total.cause != nullptr ? total.cause : op);
  if (IsView(op) || mlir::isa<MarkOp>(op)) return a;
  if (auto reduce = mlir::dyn_cast<ReduceOp>(op)) return reduce.getFn() == Fn::kAdd ? a : mixed;
  auto map = mlir::dyn_cast<MapOp>(op);
  if (!map) return mixed;
  const bool has_one_total = a.kind == kShared || b.kind == kShared;
  switch (map.getFn()) {
    case Fn::kCast:
      return IsFloat(ElementOf(map)) ? a : mixed;
    case Fn::kNeg:
      return a;
    case Fn::kAdd:
    case Fn::kSub:
      if (has_one_total) return total.kind == kMean ? total : mixed;
      return a.kind == b.kind && (a.kind == kSum || HaveOneWeight(a, b)) ? a : mixed;
    case Fn::kMul:
      return has_one_total ? total : mixed;
    case Fn::kDiv:
      if (!IsFloat(ElementOf(map))) return mixed;
      return b.kind == kShared ? a : OfQuotient(map);
    default:
      return mixed;
  }
}

Dependence BatchDependence::OfQuotient(MapOp division) const {
  const Dependence sum = Of(division.getInputs()[0]);
  const Dependence count = Of(division.getInputs()[1]);
  if (sum.kind != kSum || count.kind != kSum || count.is_trained ||
      Product(ShapeOf(division)) != 1) {
    return Mixed(count.cause);
  }
  Operation* source = division.getInputs()[1].getDefiningOp();
  while (IsView(source) || DefiningMap(source->getResult(0), Fn::kCast)) {
    source = source->getOperand(0).getDefiningOp();
  }
  if (mlir::isa<DimOp>(source)) return {.kind = kMean, .cause = sum.cause, .terms = count.terms};
  return {.kind = kMean, .cause = sum.cause, .quotient = division};
}

// The one axis whose size is that of a dynamic batch.
std::optional<SampleAxis> BatchDependence::AxisOfSize(Value value) const {
  const Shape& shape = ShapeOf(value);
  const auto grows = [&](const Dim& size) { return Grows(size); };
  const auto axis = llvm::find(shape, batch_);
  if (axis == shape.end() || llvm::count_if(shape, grows) != 1) return std::nullopt;
  return SampleAxis{axis - shape.begin()};
}

std::optional<SampleAxis> BatchDependence::FindAxis(const std::vector<ShardingRule::Tie>& ties,
                                                    Value value, const SampleAxis& factor) const {
  for (const auto [axis, tie] : llvm::enumerate(ties)) {
    if (tie.factor != factor.axis) continue;
    const std::optional<Dim> stride = ExactQuotient(factor.stride, tie.stride);
    if (stride && Holds(ShapeOf(value)[axis], *stride)) {
      return SampleAxis{static_cast<int64_t>(axis), *stride};
    }
  }
  return std::nullopt;
}

// Whether a range of that size is made of whole runs through the samples.
bool BatchDependence::Holds(const Dim& size, const Dim& stride) const {
  const std::optional<Dim> each = ExactQuotient(size, batch_);
  return each && ExactQuotient(*each, stride);
}

// Whether a shared value treats all samples alike, wherever they stand in the batch. Its random
// numbers then belong to the samples that they meet, so it and they become kSample.
bool BatchDependence::IsAlikeForAll(Value value, const SampleAxis& samples) {
  if (Of(value).kind != kShared) return Of(value).samples == samples;
  if (!draws_.contains(value)) {
    auto op = value.getDefiningOp<ShardableOp>();
    if (!op) return false;
    const ShardingRule rule = op.Sharding();
    const std::optional<SampleAxis> factor = InFactor(rule.result, samples);
    if (!factor || !Holds(rule.factors[factor->axis].size, factor->stride)) return false;
    for (const auto [ties, operand] : llvm::zip(rule.operands, op->getOperands())) {
      if (std::ranges::count(ties, factor->axis, &ShardingRule::Tie::factor) == 0) continue;
      const std::optional<SampleAxis> own = FindAxis(ties, operand, *factor);
      if (!own || !IsAlikeForAll(operand, *own)) return false;
    }
    // A repeated constant may also meet other axes, or take part in a total.
    const auto is_shared = [&](Value operand) { return Of(operand).kind == kShared; };
    if (llvm::all_of(op->getOperands(), is_shared)) return true;
  }
  known_[value].kind = kSample;
  known_[value].samples = samples;
  return true;
}

// Whether each element is its own position along that axis.
bool BatchDependence::IsOwnPosition(Value value, const SampleAxis& samples) const {
  Operation* op = value.getDefiningOp();
  if (op == nullptr) return false;
  if (mlir::isa<IotaOp>(op)) return true;
  if (!mlir::isa<BroadcastOp, ReshapeOp, TransposeOp>(op)) return false;
  const ShardingRule rule = mlir::cast<ShardableOp>(op).Sharding();
  const Value source = op->getOperand(0);
  const auto factor = InFactor(rule.result, samples);
  const auto own = factor ? FindAxis(rule.operands[0], source, *factor) : std::nullopt;
  return own && ShapeOf(source)[own->axis] == ShapeOf(value)[samples.axis] &&
         IsOwnPosition(source, *own);
}

}  // namespace ingot
