#include "compiler/passes/generation/token_run.h"

#include "ops/attribute_keys.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

// The same axes, behind an axis of tokens.
Sizes Shifted(llvm::ArrayRef<int64_t> axes) {
  Sizes shifted;
  for (const int64_t axis : axes) shifted.push_back(axis + 1);
  return shifted;
}

// Exchanges the `first` axes that follow the axis of tokens with the `second` that follow those.
Value SwapAxes(Value tensor, int64_t first, int64_t second, GraphBuilder& graph) {
  Sizes permutation = AxisRange(0, RankOf(tensor));
  const auto start = permutation.begin() + 1;
  std::rotate(start, start + first, start + first + second);
  return graph.Transpose(tensor, permutation);
}

}  // namespace

TokenRun::TokenRun(GraphBuilder& graph, Dim past, Dim keys, Value positions, Value offsets)
    : graph_(graph),
      past_(std::move(past)),
      keys_(std::move(keys)),
      tokens_(ShapeOf(positions)[0]),
      positions_(positions),
      offsets_(offsets) {}

Shape TokenRun::InRun(Dims shape) const {
  Shape sizes;
  for (const Dim& size : shape) sizes.push_back(IsKeyAxis(size) ? keys_ : size);
  return sizes;
}

Value TokenRun::Spread(RunTensor tensor) {
  if (tensor.is_per_token) return tensor.value;
  return graph_.Broadcast(tensor.value, Join({{&tokens_, 1}, ShapeOf(tensor.value)}));
}

Value TokenRun::PerToken(Value original) { return Spread(Get(original)); }

Term TokenRun::Column(Value of_tokens, int64_t rank) {
  return {graph_, graph_.Reshape(of_tokens, WithTokens(Shape(rank - 1, 1)))};
}

Value TokenRun::TokenNumbers(const Shape& shape) {
  return graph_.Broadcast(Column(graph_.Iota(tokens_), std::ssize(shape)), shape);
}

// An i64[tokens], for an expression of `past`.
Term TokenRun::ValueOf(const Dim& number) {
  using enum Dim::Atom::Kind;
  const auto of_atom = [&](const Dim::Atom& atom) -> Term {
    if (atom.kind == kSymbol) return {graph_, positions_};
    const Term a = ValueOf(atom.lhs);
    const Term b = ValueOf(atom.rhs);
    if (atom.kind == kMin || atom.kind == kMax) return atom.kind == kMin ? Min(a, b) : Max(a, b);
    const Term remainder = (a % b + b) % b;
    return atom.kind == kMod ? remainder : (a - remainder) / b;
  };
  Term sum(graph_, graph_.Broadcast(graph_.DimValue(number.offset()), {tokens_}));
  for (const Dim::Term& term : number.terms()) {
    Term product = sum.Lift(Dim(term.coefficient));
    for (const Dim::AtomRef& factor : term.factors) product = product * of_atom(*factor);
    sum = sum + product;
  }
  return sum;
}

// i64[tokens, keys]. Outside a token's own part it repeats the nearest position, so that whatever
// is computed from it there is a valid index too.
Value TokenRun::KeyPositions() {
  return Clamp(Term(graph_, graph_.Iota(keys_)) - Column(offsets_, 2), 0.0, Column(positions_, 2));
}

Status TokenRun::Add(Operation* op) {
  graph_.setLoc(op->getLoc());
  if (!mlir::isa<GraphOp>(op)) {
    return BadInput("it branches, loops or has a size that depends on data");
  }
  INGOT_RETURN_IF_ERROR(CheckKeyAxes(op));
  const std::optional<RunTensor> rebuilt = Rebuild(op);
  if (!rebuilt) return BadInput("its {} cannot run on a batch", op->getName().stripDialect().str());
  Set(op->getResult(0), *rebuilt);
  return {};
}

Status TokenRun::CheckKeyAxes(Operation* op) const {
  for (const Dim& size : ShapeOf(op->getResult(0))) {
    if (size.is_constant() || IsKeyAxis(size)) continue;
    return BadInput("it has an axis of size {}, which is not that of the KV cache",
                    size.ToString());
  }
  if (MixesKeys(op))
    return BadInput("it combines the cached tokens other than by a matmul, a softmax and a matmul");
  return {};
}

// Whether an element of the result depends on where along a key axis the token's own part lies.
bool TokenRun::MixesKeys(Operation* op) const {
  const auto has_keys = [](Dims shape) { return !IsStatic(shape); };
  if (op->getNumOperands() == 0) return false;
  const Dims input = ShapeOf(op->getOperand(0));
  const Dims result = ShapeOf(op->getResult(0));
  if (mlir::isa<ReshapeOp>(op)) {
    const auto outer = [](Dims shape) {
      return Product({shape.begin(), llvm::find_if_not(shape, std::mem_fn(&Dim::is_constant))});
    };
    return outer(input) != outer(result);
  }
  if (auto reduce = mlir::dyn_cast<ReduceOp>(op)) {
    const bool rounds = IsFloat(ElementOf(reduce)) && reduce.getFn() <= Fn::kMul;
    return rounds && has_keys(Permute(ShapeOf(reduce.getInput()), reduce.getAxes()));
  }
  if (auto concat = mlir::dyn_cast<ConcatOp>(op)) return !result[concat.getAxis()].is_constant();
  if (auto dot = mlir::dyn_cast<DotOp>(op)) return has_keys(dot.depth());
  if (mlir::isa<ScanOp, SoftmaxOp, NormalizeOp, SortOp>(op)) return has_keys(input.last(1));
  if (mlir::isa<PadOp, ScatterOp>(op)) {
    return has_keys(result) || has_keys(ShapeOf(op->getOperand(1)));
  }
  return false;
}

std::optional<RunTensor> TokenRun::Rebuild(Operation* op) {
  const auto per_token = [](Value value) { return RunTensor{value, true}; };
  const bool varies = llvm::any_of(op->getOperands(), [&](Value v) { return Get(v).is_per_token; });
  if (auto dim = mlir::dyn_cast<DimOp>(op)) return per_token(ValueOf(dim.getValue()[0]));
  if (mlir::isa<IotaOp>(op) && !IsStatic(ShapeOf(op->getResult(0)))) {
    return per_token(KeyPositions());
  }
  if (auto slice = mlir::dyn_cast<SliceOp>(op)) return Slice(slice);
  if (auto attention = mlir::dyn_cast<AttentionOp>(op)) return per_token(Attend(attention));
  if (auto gather = mlir::dyn_cast<GatherOp>(op)) {
    const auto indices = llvm::map_to_vector(gather.getIndices(), [&](Value v) { return Get(v); });
    return Gather(Get(gather.getInput()), ShapeOf(gather.getInput()), indices,
                  static_cast<int64_t>(gather.getAxis()));
  }
  if (auto reduce = mlir::dyn_cast<ReduceOp>(op);
      reduce && (varies || !IsStatic(ShapeOf(reduce.getInput())))) {
    return per_token(Reduce(reduce));
  }
  if (!varies) return Copy(op, /*is_per_token=*/false);

  // These have no attribute that numbers an axis.
  if (mlir::isa<MapOp, DequantizeOp, BroadcastOp, ReshapeOp, ScanOp, SoftmaxOp, NormalizeOp,
                SortOp>(op)) {
    return Copy(op, /*is_per_token=*/true);
  }
  if (auto dot = mlir::dyn_cast<DotOp>(op)) return per_token(Dot(dot));
  if (auto scatter = mlir::dyn_cast<ScatterOp>(op)) return per_token(Scatter(scatter));
  const Value input = PerToken(op->getOperand(0));
  if (auto transpose = mlir::dyn_cast<TransposeOp>(op)) {
    Sizes permutation = Shifted(transpose.getPermutation());
    permutation.insert(permutation.begin(), 0);
    return per_token(graph_.Transpose(input, permutation));
  }
  if (auto concat = mlir::dyn_cast<ConcatOp>(op)) {
    const auto parts =
        llvm::map_to_vector(concat.getInputs(), [&](Value v) { return PerToken(v); });
    return per_token(graph_.Concat(parts, static_cast<int64_t>(concat.getAxis()) + 1));
  }
  auto pad = mlir::dyn_cast<PadOp>(op);
  if (!pad || Get(pad.getFill()).is_per_token) return std::nullopt;
  return per_token(graph_.Pad(input, Get(pad.getFill()).value, Join({Shape(1), pad.getLow()}),
                              Join({Shape(1), pad.getHigh()})));
}

RunTensor TokenRun::Copy(Operation* op, bool is_per_token) {
  const auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return is_per_token ? PerToken(operand) : Get(operand).value;
  });
  Operation* copy = graph_.clone(*op);
  copy->setOperands(operands);
  Value result = copy->getResult(0);
  const Shape& shape = ShapeOf(result);
  result.setType(WithShape(result, is_per_token ? WithTokens(shape) : InRun(shape)));
  return {result, is_per_token};
}

// Where the window differs among tokens, it becomes a look-up.
RunTensor TokenRun::Slice(SliceOp slice) {
  RunTensor tensor = Get(slice.getInput());
  Shape shape = ShapeOf(slice.getInput());
  for (const int64_t axis : llvm::seq(RankOf(slice))) {
    const Dim start = slice.getStarts()[axis];
    const Dim size = ShapeOf(slice)[axis];
    const int64_t step = slice.getSteps()[axis];
    if (start == 0 && step == 1 && size == shape[axis]) continue;
    if (IsStatic(Shape{start, size, shape[axis]})) {
      tensor.value =
          graph_.SliceAxis(tensor.value, axis + (tensor.is_per_token ? 1 : 0), start, size, step);
    } else {
      const Term steps(graph_, IsKeyAxis(size) ? KeyPositions() : graph_.Iota(size));
      tensor = Gather(tensor, shape, {{steps * Dim(step) + Column(ValueOf(start), 2), true}}, axis);
    }
    shape[axis] = size;
  }
  return tensor;
}

// `extents` is the table's shape in the graph for one token.
RunTensor TokenRun::Gather(RunTensor table, Dims extents, llvm::ArrayRef<RunTensor> indices,
                           int64_t axis) {
  extents = extents.subspan(axis, indices.size());
  llvm::SmallVector<Value> places;
  if (IsStatic(extents) && llvm::none_of(indices, std::mem_fn(&RunTensor::is_per_token))) {
    for (const RunTensor& index : indices) places.push_back(index.value);
    return {graph_.Gather(table.value, places, axis + (table.is_per_token ? 1 : 0)),
            table.is_per_token};
  }
  for (const auto [index, extent] : llvm::zip(indices, extents)) {
    Term place(graph_, Spread(index));
    if (IsKeyAxis(extent)) {
      place = Select(place < 0.0, place + Column(ValueOf(extent), RankOf(place)), place) +
              Column(offsets_, RankOf(place));
    }
    places.push_back(place);
  }
  if (!table.is_per_token) {
    return {graph_.MoveAxis(graph_.Gather(table.value, places, axis), axis, 0), true};
  }
  const Shape lookups = ShapeOf(places.front());
  places.insert(places.begin(), TokenNumbers(lookups));
  const Value picked =
      graph_.Gather(SwapAxes(table.value, axis, std::ssize(indices), graph_), places, 0);
  return {SwapAxes(picked, std::ssize(lookups) - 1, axis, graph_), true};
}

Value TokenRun::Scatter(ScatterOp scatter) {
  const auto axis = static_cast<int64_t>(scatter.getAxis());
  auto places = llvm::map_to_vector(scatter.getIndices(), [&](Value v) { return PerToken(v); });
  const int64_t count = std::ssize(places);
  const Shape lookups = ShapeOf(places.front());
  places.insert(places.begin(), TokenNumbers(lookups));
  const Value table = SwapAxes(PerToken(scatter.getInput()), axis, count, graph_);
  const Value updates =
      SwapAxes(PerToken(scatter.getUpdates()), axis, std::ssize(lookups) - 1, graph_);
  return SwapAxes(graph_.Scatter(scatter.getFn(), table, places, updates, 0), count, axis, graph_);
}

Value TokenRun::Reduce(ReduceOp reduce) {
  Term terms(graph_, PerToken(reduce.getInput()));
  for (const int64_t axis : reduce.getAxes()) {
    if (!IsKeyAxis(ShapeOf(reduce.getInput())[axis])) continue;
    Shape shape(RankOf(reduce.getInput()), 1);
    shape[axis] = keys_;
    const Term is_own =
        Equal(Term(graph_, KeyPositions()) + Column(offsets_, 2), graph_.Iota(keys_));
    terms = Select(Term(graph_, graph_.Reshape(is_own, WithTokens(shape))), terms,
                   graph_.Constant(IdentityOf(reduce.getFn(), ElementOf(reduce))));
  }
  return graph_.Reduce(reduce.getFn(), terms, Shifted(reduce.getAxes()), reduce.getMean());
}

// Tokens that share the right-hand side become rows, so that it is read once.
Value TokenRun::Dot(DotOp dot) {
  const RunTensor rhs = Get(dot.getRhs());
  const int64_t axis = rhs.is_per_token ? 0 : std::ssize(dot.batch());
  const Value product = graph_.Dot(graph_.MoveAxis(PerToken(dot.getLhs()), 0, axis), rhs.value,
                                   static_cast<int64_t>(dot.getDepthRank()), ElementOf(dot));
  return graph_.MoveAxis(product, axis, 0);
}

// The same goes for tokens that share their keys, as those that read a pool do.
Value TokenRun::Attend(AttentionOp attention) {
  const bool shares = !Get(attention.keys()).is_per_token && !Get(attention.values()).is_per_token;
  const int64_t axis = shares ? std::ssize(attention.batch()) : 0;
  const Shape rows = WithTokens(Join({attention.batch(), attention.rows()}));
  const Term length = Column(ValueOf(attention.key_count()), std::ssize(rows));
  const auto bound = [&](size_t which, Term otherwise) {
    Term key = otherwise;
    if (attention.getRanged())
      key = Clamp({graph_, PerToken(attention.range()[which])}, 0.0, length);
    if (IsKeyAxis(attention.key_count())) key = key + Column(offsets_, std::ssize(rows));
    return graph_.MoveAxis(graph_.Broadcast(key, rows), 0, axis);
  };
  const auto of_rows = [&](Value tensor) { return graph_.MoveAxis(PerToken(tensor), 0, axis); };
  const auto of_keys = [&](Value tensor) { return shares ? Get(tensor).value : PerToken(tensor); };

  llvm::SmallVector<Value> inputs = {of_rows(attention.queries()), of_keys(attention.keys()),
                                     of_keys(attention.values()), bound(0, length.Lift(0.0)),
                                     bound(1, length)};
  llvm::append_range(inputs, llvm::map_range(attention.extras(), of_rows));
  AttentionOp output = attention.Variant(graph_, attention.getGives(), inputs, /*ranged=*/true);
  if (IsKeyAxis(attention.key_count())) kPagedAttribute.Set(output, graph_.getUnitAttr());
  return graph_.MoveAxis(output, axis, 0);
}

}  // namespace ingot
