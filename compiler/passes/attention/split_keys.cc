// Divides the keys of an attention with few rows among tasks. passes.td has an example.

#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "ops/reads.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;

// With more rows than this in a batch, there are several tasks already.
constexpr int64_t kMostRows = 32;
constexpr int64_t kLeastKeysPerPart = 256;

Value SplitKeys(AttentionOp op, const Dim& parts, GraphBuilder& graph) {
  const int64_t axis = std::ssize(op.batch());
  const auto for_each_part = [&](Value tensor) {
    Shape shape = ShapeOf(tensor);
    shape.insert(shape.begin() + axis, parts);
    return Term(graph, graph.Broadcast(graph.InsertAxis(tensor, axis), shape));
  };
  const Shape rows = Join({op.batch(), op.rows()});
  const auto bound = [&](size_t which, const Dim& otherwise) {
    const Term given(graph, op.getRanged() ? op.range()[which]
                                           : graph.Broadcast(graph.DimValue(otherwise), rows));
    return for_each_part(Clamp(given, 0.0, op.key_count()));
  };
  const Term begin = bound(0, 0);
  const Term end = bound(1, op.key_count());
  const Term span = Max((end - begin + (parts - 1)) / parts, Dim(kLeastKeysPerPart));
  const Term first = begin + span * graph.Reshape(graph.Iota(parts),
                                                  Join({Shape{parts}, Shape(op.rows().size(), 1)}));

  llvm::SmallVector<Value> inputs = llvm::map_to_vector(
      op.getInputs().take_front(3), [&](Value matrix) -> Value { return for_each_part(matrix); });
  inputs.append({first, Min(first + span, end)});
  for (const Value extra : op.extras()) inputs.push_back(for_each_part(extra));
  const auto partial = [&](AttentionResult gives) {
    AttentionOp variant = op.Variant(graph, gives, inputs, /*ranged=*/true);
    variant.setGuard(RowGuard::kEmpty);
    variant.getResult().setType(TensorType::get(graph.getContext(), kF32, ShapeOf(variant)));
    return Term(graph, variant);
  };
  const Term outputs = partial(AttentionResult::kOutput);
  const Value statistics = partial(AttentionResult::kStatistics);

  const auto column = [&](int64_t which) {
    return Term(graph, graph.SliceAxis(statistics, RankOf(statistics) - 1, which, 1));
  };
  const Term greatest(graph, graph.ReduceInPlace(Fn::kMax, column(0), {axis}));
  const Term weights = column(1) * Exp(column(0) - Select(greatest > -HUGE_VAL, greatest, 0.0));
  const Term total(graph, graph.Reduce(Fn::kAdd, weights, {axis}));
  const Term mean = Term(graph, graph.Reduce(Fn::kAdd, outputs * weights, {axis})) / total;
  const Term has_keys = op.getGuard() == RowGuard::kNan ? total > 0.0
                        : op.getGuard() == RowGuard::kEmpty
                            ? ~Equal(total, 0.0)
                            : Term(graph, graph.DimValue(op.key_count())) > 0.0;
  return Select(has_keys, mean, 0.0).As(ElementOf(op));
}

}  // namespace

#define GEN_PASS_DEF_SPLITKEYS
#include "compiler/passes/passes.h.inc"

struct SplitKeysPass : impl::SplitKeysBase<SplitKeysPass> {
  using SplitKeysBase::SplitKeysBase;

  void Rewrite(mlir::func::FuncOp function) override {
    const auto attentions = llvm::to_vector(function.getOps<AttentionOp>());
    const auto gives_output = [](AttentionOp op) {
      return op.getGives() == AttentionResult::kOutput;
    };
    // In training, the output shares its kernel with the statistics.
    if (attentions.empty() || !llvm::all_of(attentions, gives_output)) return;
    for (AttentionOp op : attentions) {
      // A row of a paged attention must give the same bits, whatever the other rows are.
      if (kPagedAttribute.Of(op)) continue;
      const Dim tasks = Product(op.batch()) * CeilDiv(Product(op.rows()), kMostRows);
      const Dim parts = Max(Min(FloorDiv(op.key_count(), kLeastKeysPerPart),
                                FloorDiv(target.wanted_tasks, Max(tasks, 1))),
                            1);
      if (Ample(op.key_count()) < 4 * kLeastKeysPerPart || parts.range().max == 1 ||
          Modest(Product(op.rows())) > kMostRows || op.rows().back() == op.key_count()) {
        continue;
      }
      GraphBuilder graph(op);
      op.replaceAllUsesWith(SplitKeys(op, parts, graph));
    }
    RemoveUnused(function);
    MergeEqual(function);
  }
};

}  // namespace ingot
