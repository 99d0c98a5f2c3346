// Attention as exporters spell it, against the plain graph, and its gradients against their
// meaning.

#include <cmath>
#include <limits>

#include "ops/term.h"
#include "tests/property/property.h"
#include "tests/property/random_graph.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;
using enum Fn;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class AttentionTest : public PropertyTest {};
INGOT_ON_EACH_TARGET(AttentionTest);

void BuildAttention(Case& c, const Shape& heads, const Dim& queries, const Dim& keys) {
  RandomGraph graph(c);
  const ElementType type = c.Pick({kF32, kF32, kF32, kF16, kBF16});
  const auto operand = [&](const Dim& rows, const Dim& columns) {
    return graph.Operand(type, Join({heads, Shape{rows, columns}}), 2);
  };
  const int64_t depth = c.Pick({1, 7, 16, 33, 64});
  auto swap = llvm::to_vector(llvm::seq<int64_t>(std::ssize(heads) + 2));
  std::swap(swap[heads.size()], swap.back());
  const Value key_columns =
      c.OneIn(2) ? c.Transpose(operand(keys, depth), swap) : operand(depth, keys);
  Value scores = c.Dot(c.Input(type, Join({heads, Shape{queries, depth}})), key_columns);
  scores = c.Map(kMul, {scores, c.Splat(scores, 0.125)});
  if (c.OneIn(2)) scores = graph.Arithmetic(scores);
  if (c.OneIn(3)) {  // Rows of few keys are often masked whole, and then are NaN.
    const Value masked = c.Splat(scores, -kInfinity);
    scores = c.Map(kSelect, {c.Input(kBool, {queries, keys}), scores, masked});
  }
  if (c.OneIn(4)) scores = c.Reshape(scores, {Product(heads), queries, keys});
  Value weights = c.Softmax(c.Cast(scores, c.OneIn(2) ? kF32 : type));
  weights = c.Reshape(c.Cast(weights, type), Join({heads, Shape{queries, keys}}));
  if (c.OneIn(3)) {
    const Value is_nan = c.Map(kNot, {c.Map(kEqual, {weights, weights})});
    weights = c.Map(kSelect, {is_nan, c.Splat(weights, 0), weights});
  }
  if (c.OneIn(4)) weights = c.Map(kMul, {weights, c.Input(type, {keys})});
  c.ExpectKernel(Anchor::kAttention);
  c.Output(graph.Epilogue(c.Dot(weights, operand(keys, c.Pick({1, 5, 16, 40, 70})))));
}

// Numbers from -1 to `keys` + 1, as lengths and bounds may be.
Term Positions(Case& c, const Shape& shape, const Dim& keys) {
  return {c, c.Input(kI64, shape,
                     [keys](HostTensor& tensor, Random& random, const SymbolValues& symbols) {
                       for (int64_t i = 0; i < tensor.count(); ++i)
                         tensor.Set(i, random.Between(-1, keys.Evaluate(symbols) + 1));
                     })};
}

// A causal mask, a window, lengths or padding, for [batch, heads, queries, keys].
Term Allowed(Case& c, const Shape& shape) {
  const Term key(c, c.Iota(shape[3]));
  const Term query =
      Term(c, c.InsertAxis(c.Iota(shape[2]), 1)) + (c.OneIn(2) ? shape[3] - shape[2] : 0);
  switch (c.Between(0, 4)) {
    case 0:
      return key <= query;
    case 1:
      return (key - query <= 0.0) & ~(key <= query - Dim(c.Between(1, 90)));
    case 2:
      return key < Positions(c, {shape[0], 1, 1, 1}, shape[3]);
    case 3:
      return (key <= query) & (key >= Positions(c, {shape[0], 1, 1, 1}, shape[3]));
    default:
      return Term(c, c.Input(kBool, {shape[0], 1, 1, shape[3]})) & (key <= query);
  }
}

Term Masked(Case& c, Term scores) {
  const Term allowed = Allowed(c, ShapeOf(scores));
  const double penalty =
      c.Pick<double>({-kInfinity, -kInfinity, std::numeric_limits<float>::lowest(), -1e4});
  if (c.OneIn(3)) return Select(allowed, scores, penalty);
  if (c.OneIn(2) || std::isinf(penalty)) return scores + Select(allowed, scores.Lift(0.0), penalty);
  return scores + (1.0 - allowed.As(kF32)) * penalty;
}

void BuildMaskedAttention(Case& c, const Dim& queries, const Dim& keys) {
  const ElementType type = c.Pick({kF32, kF32, kF16, kBF16});
  const Dim batch = c.Size(1, 2);
  const int64_t shared = c.Between(1, 2);
  const int64_t group = c.Pick({1, 1, 3});
  const int64_t depth = c.Pick({8, 16, 35});
  const auto repeated = [&] {
    const Value heads = c.Input(type, {batch, shared, 1, keys, depth});
    return c.Widen(c.Reshape(c.Broadcast(heads, {batch, shared, group, keys, depth}),
                             {batch, shared * group, keys, depth}));
  };
  const Value rows = c.Widen(c.Input(type, {batch, shared * group, queries, depth}));
  Term scores = Term(c, c.Dot(rows, c.Transpose(repeated(), {0, 1, 3, 2}))) / 8.0;
  for (int64_t masks = c.Between(1, 2); masks > 0; --masks) scores = Masked(c, scores);
  Term weights(c, c.Softmax(scores));
  if (c.OneIn(3)) {
    weights = Select(IsNan(weights), weights.Lift(0.0), weights);
  } else if (c.OneIn(2) && keys != 0) {
    weights = Select(Term(c, c.ReduceInPlace(kMin, Equal(scores, -kInfinity), {3})),
                     weights.Lift(0.0), weights);
  }
  c.ExpectKernel("for attention with the keys as they are stored", [=](KernelOp kernel) {
    return llvm::any_of(kernel.getOps<AttentionOp>(), [&](AttentionOp op) {
      return ElementOf(op.keys()) == type && (group == 1 || batch == 0 || op.rows().size() == 2);
    });
  });
  c.Output(c.Cast(c.Dot(weights, repeated()), type));
}

// With a cap on the scores, a bias and dropout.
void BuildGradients(Case& c, const Dim& batch, const Shape& rows, const Dim& keys) {
  const ElementType type = c.Pick({kF32, kF32, kF16, kBF16});
  const int64_t depth = c.Pick({5, 16, 70});
  const Shape of_rows = Join({Shape{batch}, rows});
  const Shape scores = Join({of_rows, Shape{keys}});
  llvm::SmallVector<Value> inputs = {c.Input(type, Join({of_rows, Shape{depth}})),
                                     c.Input(type, {batch, keys, depth}),
                                     c.Input(type, {batch, keys, c.Pick({3, 32, 65})})};
  const bool ranged = !c.OneIn(3);
  if (ranged) inputs.append({Positions(c, of_rows, keys) / 2.0, Positions(c, of_rows, keys)});
  inputs.append({c.Broadcast(c.Input(kF32, {keys}), scores), c.Input(kBool, scores)});
  auto op = c.create<AttentionOp>(TypeOf(inputs[0]), AttentionResult::kOutput, inputs, ranged,
                                  RowGuard::kEmpty);

  GraphBuilder region(c.getLoc(), c.getContext());
  mlir::Block* body = region.createBlock(&op.getRegion());
  const auto argument = [&](ElementType element) {
    return Term(region,
                body->addArgument(TensorType::get(c.getContext(), element, {}), c.getLoc()));
  };
  const Term product = argument(kF32) * 0.125;
  const Term score = (c.OneIn(2) ? Tanh(product) * 2.0 : product) + argument(kF32);
  const Term is_kept = argument(kBool);
  const Term factor = c.OneIn(2) ? Select(is_kept, score.Lift(2.0), 0.0) : score.Lift(1.0);
  region.create<YieldOp>(mlir::ValueRange{score, factor});
  op.getResult().setType(*op.InferType());

  c.Output(op);
  const Value gradient = c.Input(type, ShapeOf(op));
  const unsigned left_out = c.Between(0, 8);
  for (const unsigned operand : {0, 1, 2}) {
    if (operand != left_out) c.Output(op.Gradient(c, operand, gradient));
  }
}

TEST_P(AttentionTest, Short) {
  CheckRandom(10, [](Case& c) {
    BuildAttention(c, RandomGraph(c).SmallShape(c.Between(1, 2), 3), c.Size(1, 30),
                   c.Size(1, c.Pick({6, 80})));
  });
}

// Several strips of queries in a task, and several tasks for a head.
TEST_P(AttentionTest, ManyQueries) {
  CheckRandom(3,
              [](Case& c) { BuildAttention(c, {c.Size(1, 2)}, c.Size(180, 400), c.Size(1, 70)); });
}

// Several tiles of keys.
TEST_P(AttentionTest, ManyKeys) {
  CheckRandom(6,
              [](Case& c) { BuildAttention(c, {c.Size(1, 2)}, c.Size(1, 20), c.Size(129, 280)); });
}

TEST_P(AttentionTest, Masks) {
  CheckRandom(
      10, [](Case& c) { BuildMaskedAttention(c, c.Size(1, 40), c.Size(1, c.Pick({20, 300}))); });
}

TEST_P(AttentionTest, MasksOverSeveralBlocks) {
  CheckRandom(2, [](Case& c) {
    const Dim length = c.Size(257, 290);
    BuildMaskedAttention(c, length, length);
  });
}

// As in decoding, where the keys are split.
TEST_P(AttentionTest, FewQueriesOverALongCache) {
  CheckRandom(4, [](Case& c) { BuildMaskedAttention(c, c.Size(1, 2), c.Size(1024, 1300)); });
}

TEST_P(AttentionTest, Gradients) {
  CheckRandom(5, [](Case& c) {
    BuildGradients(c, c.OneIn(2) ? 8 : c.Size(1, 2), RandomGraph(c).SmallShape(c.Between(1, 2), 7),
                   c.Size(1, 40));
  });
}

TEST_P(AttentionTest, GradientsOverSeveralBlocks) {
  CheckRandom(1, [](Case& c) {
    BuildGradients(c, c.OneIn(3) ? 8 : 1, {c.Size(193, 200)}, c.Size(257, 270));
  });
}

}  // namespace
}  // namespace ingot
