#include "compiler/frontend/onnx/operators/helpers/expert_routing.h"

#include "compiler/frontend/builder/control_flow.h"
#include "compiler/frontend/builder/limits.h"

namespace ingot::frontend::onnx {

// Sorted by expert, the choices form a run for each. A loop takes one run at a time, so that an
// expert's weights are read once for all its tokens.
Term RouteToExperts(Value tokens, Value choices, const Dim& experts, Builder& graph,
                    llvm::function_ref<Value(const Expert&)> compute) {
  const Value flat = graph.MergeAxesFrom(choices, 0);
  const Dim total = ShapeOf(flat)[0];
  const auto filled = [&](const Dim& size, int64_t value) {
    return graph.Broadcast(graph.DimValue(value), {size});
  };
  const Term counts(
      graph, graph.Scatter(Fn::kAdd, filled(experts, 0), {graph.WithoutWrapping(flat, experts)},
                           filled(total, 1), 0));
  const Value starts = Term(graph, graph.Scan(Fn::kAdd, counts)) - counts;
  const Value order = graph.Sort(flat, total, /*descending=*/false);
  const Value sources = Term(graph, order) / Max(ShapeOf(choices)[1], 1);
  const Value chosen = graph.PositionsOf(counts > 0.0);

  const Values results = Repeat(
      graph, {.limit = ShapeOf(chosen)[0]}, [&](Body& body, const Dim& counter, const Values&) {
        const Dim number = body.SizeOf(body.Row(body.Capture(chosen), counter));
        const Dim count = body.SizeOf(body.Row(body.Capture(counts), number),
                                      std::clamp<int64_t>(total.range().max, 1, kMostElements));
        const Term run = Term(body, body.Iota(count)) + body.Row(body.Capture(starts), number);
        const Value rows = body.Gather(body.Capture(sources), {run}, 0);
        const Term own(body, body.Gather(body.Capture(tokens), {rows}, 0));
        return Iteration{.joined = {compute({body, number, own})}};
      });

  const Value places = graph.Scatter(std::nullopt, filled(total, 0), {order}, graph.Iota(total), 0);
  return {graph, graph.Gather(results[0], {graph.Reshape(places, ShapeOf(choices))}, 0)};
}

}  // namespace ingot::frontend::onnx
