#include "compiler/passes/attention/formula.h"

#include "compiler/passes/rewrite.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

// Keeps kernels quick to compile. The random numbers of dropout take about half of it.
constexpr size_t kMostLifted = 96;

// Whether a matrix of this many rows and keys may be too large to store for each head.
bool IsLargeMatrix(Dims shape) { return Ample(Product(shape)) > (1 << 16); }

bool IsTrue(Value constant) { return SplatOf(constant)->Get<double>(0) != 0; }

// The `select` if `scalar` is one between two constants.
MapOp AsChoice(Value scalar) {
  MapOp select = DefiningMap(scalar, Fn::kSelect);
  return select && SplatOf(select.getOperand(1)) && SplatOf(select.getOperand(2)) ? select
                                                                                  : MapOp();
}

}  // namespace

bool VariesAlongKeys(Value tensor) { return ShapeOf(Unbroadcast(tensor)).back() != 1; }

Formula::Formula(GraphBuilder& graph, Shape scores)
    : graph_(graph),
      shape_(std::move(scores)),
      block_(std::make_unique<mlir::Block>()),
      scalars_(graph.getLoc(), graph.getContext()) {
  block_->addArgument(TensorType::get(graph.getContext(), ElementType::kF32, {}), graph.getLoc());
  scalars_.setInsertionPointToEnd(block_.get());
}

Value Formula::Lift(Value tensor) { return Lift(tensor, {}); }

// `views` lead from `tensor` to the scores, the last first.
Value Formula::Lift(Value tensor, std::vector<Operation*> views) {
  if (const std::optional<HostTensor> splat = SplatOf(tensor)) return scalars_.Constant(*splat);
  for (; IsView(tensor.getDefiningOp()); tensor = views.back()->getOperand(0)) {
    views.push_back(tensor.getDefiningOp());
  }
  const auto [known, is_new] = lifted_.try_emplace({tensor.getAsOpaquePointer(), views});
  if (!is_new) return known->second;
  // Layers share their masks, so what is built from one has the mask's location and not the
  // layer's.
  graph_.setLoc(tensor.getLoc());
  Value whole = tensor;
  for (Operation* view : llvm::reverse(views)) whole = Through(view, whole, graph_);
  whole = graph_.Reshape(whole, shape_);
  auto map = tensor.getDefiningOp<MapOp>();
  if (!IsCheapMap(map) || !VariesAlongKeys(whole) || lifted_.size() > kMostLifted) {
    return known->second = Argument(whole);
  }
  const auto lift = [&](Value input) { return Lift(input, views); };
  return known->second = Apply(map, llvm::map_to_vector(map.getInputs(), lift));
}

Value Formula::Argument(Value tensor) {
  const auto known = llvm::find(extras_, tensor);
  if (known != extras_.end()) return block_->getArgument(known - extras_.begin() + 1);
  extras_.push_back(tensor);
  const Value argument = block_->addArgument(WithShape(tensor, {}), graph_.getLoc());
  tensors_[argument] = tensor;
  return argument;
}

// Exporters turn a condition into numbers and back, as in (1 - mask) * lowest. Whatever is computed
// from one condition and constants becomes a choice between two constants.
Value Formula::Apply(MapOp map, llvm::ArrayRef<Value> operands) {
  const auto varying =
      llvm::filter_to_vector(operands, [](Value input) { return !SplatOf(input); });
  const bool is_condition = varying.size() == 1 && ElementOf(varying[0]) == ElementType::kBool;
  MapOp choice = varying.size() == 1 ? AsChoice(varying[0]) : MapOp();
  if (!is_condition && !choice) return map.Reapply(scalars_, operands);
  const auto outcome = [&](bool holds) {
    llvm::SmallVector<Value> constants(operands);
    *llvm::find(constants, varying[0]) = choice
                                             ? choice.getOperand(holds ? 1 : 2)
                                             : scalars_.Scalar(ElementType::kBool, holds ? 1 : 0);
    return map.Reapply(scalars_, constants);
  };
  const Value condition = choice ? choice.getOperand(0) : varying[0];
  const Value taken = outcome(true);
  const Value other = outcome(false);
  if (ElementOf(taken) != ElementType::kBool)
    return scalars_.Map(Fn::kSelect, {condition, taken, other});
  if (IsTrue(taken) == IsTrue(other)) return taken;
  return IsTrue(taken) ? condition : scalars_.Map(Fn::kNot, {condition});
}

bool Formula::DependsOnProduct(Value scalar) {
  Operation* op = scalar.getDefiningOp();
  if (op == nullptr) return scalar == product();
  if (depends_.contains(scalar)) return depends_.at(scalar);
  const bool depends =
      llvm::any_of(op->getOperands(), [&](Value input) { return DependsOnProduct(input); });
  return depends_[scalar] = depends;
}

Value Formula::TensorOf(Value scalar) {
  if (tensors_.contains(scalar)) return tensors_.at(scalar);
  if (const std::optional<HostTensor> splat = SplatOf(scalar)) {
    return graph_.Broadcast(graph_.Constant(*splat), shape_);
  }
  auto map = scalar.getDefiningOp<MapOp>();
  const auto tensor_of = [&](Value input) { return TensorOf(input); };
  const Value tensor = map.Reapply(graph_, llvm::map_to_vector(map.getInputs(), tensor_of));
  return tensors_[scalar] = tensor;
}

Value Formula::CopyTo(Formula& pruned, Value scalar, llvm::DenseMap<Value, Value>& copies) {
  if (scalar == product()) return pruned.product();
  if (copies.contains(scalar)) return copies.at(scalar);
  if (const std::optional<HostTensor> splat = SplatOf(scalar))
    return pruned.scalars_.Constant(*splat);
  auto map = scalar.getDefiningOp<MapOp>();
  bool stays = map && (DependsOnProduct(scalar) ||
                       (map.getFn() == Fn::kCast && IsHalf(ElementOf(map.getOperand(0)))));
  if (map && !stays) {
    const Dims stored = Dims(ShapeOf(Unbroadcast(TensorOf(scalar)))).last(2);
    stays = !llvm::is_contained(stored, Dim(1)) && IsLargeMatrix(stored);
  }
  const auto copy_of = [&](Value input) { return CopyTo(pruned, input, copies); };
  const Value copy =
      stays ? map.Reapply(pruned.scalars_, llvm::map_to_vector(map.getInputs(), copy_of))
            : pruned.Argument(TensorOf(scalar));
  return copies[scalar] = copy;
}

AttentionOp Formula::Build(mlir::ValueRange matrices, mlir::ValueRange range, Value score,
                           Value factor, RowGuard guard) {
  Formula pruned(graph_, shape_);
  llvm::DenseMap<Value, Value> copies;
  const std::array results = {CopyTo(pruned, score, copies), CopyTo(pruned, factor, copies)};
  pruned.scalars_.create<YieldOp>(results);
  llvm::SmallVector<Value> inputs = matrices;
  llvm::append_range(inputs, range);
  llvm::append_range(inputs, pruned.extras_);
  graph_.setLoc(scalars_.getLoc());
  auto op = graph_.create<AttentionOp>(TypeOf(matrices[0]), AttentionResult::kOutput, inputs,
                                       !range.empty(), guard);
  op.getRegion().push_back(pruned.block_.release());
  op.getResult().setType(*op.InferType());
  return op;
}

}  // namespace ingot
