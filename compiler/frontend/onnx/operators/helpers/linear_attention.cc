// One token is a few passes over the state. A longer sequence goes in chunks, whose tokens are
// taken together by matmuls, so that the state is read and written once for each chunk.

#include "compiler/frontend/onnx/operators/helpers/linear_attention.h"

#include "compiler/frontend/builder/control_flow.h"

namespace ingot::frontend::onnx {
namespace {

using Inputs = LinearAttentionInputs;
using Results = LinearAttentionResults;

constexpr int64_t kTokenAxis = 2;
constexpr int64_t kChunk = 32;  // A power of two.

Inputs MapParts(Inputs inputs, llvm::function_ref<Value(Value)> change) {
  for (Value* part :
       {&inputs.queries, &inputs.keys, &inputs.values, &inputs.decays, &inputs.rates}) {
    if (*part) *part = change(*part);
  }
  return inputs;
}

// The inputs have one token.
Results Step(const Inputs& inputs, Value before, Builder& graph) {
  const auto column = [&](Value row) { return Term(graph, graph.MoveAxis(row, 3, 2)); };
  const Term key = column(inputs.keys);
  const Term decay = inputs.decays ? Exp(column(inputs.decays)) : key.Lift(1.0);
  Term update(graph, inputs.values);
  if (inputs.rates) {
    update = (update - graph.ReduceInPlace(Fn::kAdd, key * decay * before, {2})) * inputs.rates;
  }
  const Term state = decay * before + key * update;
  const Term queries(graph, graph.InsertAxis(inputs.queries, 5));
  const Value shared = graph.InsertAxis(graph.InsertAxis(state, 2), 2);
  return {graph.Reduce(Fn::kAdd, queries * shared, {4}), state};
}

// The inverse of I + lower, for matrices of kChunk rows of which only the part below the diagonal
// counts. Each round joins the inverses of neighbouring blocks on the diagonal.
Term InvertTriangle(Term lower, Builder& graph) {
  const Term row(graph, graph.Coordinates({kChunk, kChunk}, 0));
  const Term column(graph, graph.Coordinates({kChunk, kChunk}, 1));
  const auto between_blocks = [&](int64_t size) {
    const Term joins = Equal(row / Dim(size), column / Dim(size) + 1.0) &
                       Equal(row / Dim(2 * size), column / Dim(2 * size));
    return Select(joins, lower, 0.0);
  };
  Term inverse = Equal(row, column).As(ElementOf(lower)) - between_blocks(1);
  for (int64_t size = 2; size < kChunk; size *= 2) {
    inverse = inverse - graph.Dot(graph.Dot(inverse, between_blocks(size)), inverse);
  }
  return inverse;
}

// [batch, heads, i, j]: how much of what token j writes is left at token i. Each sum of decays
// starts afresh, since a difference of running sums would lose small ones and make NaN of -inf.
Term Retention(Value decays, Builder& graph) {
  const Term written(graph, graph.Coordinates({kChunk, kChunk}, 0));
  const Term read(graph, graph.Coordinates({kChunk, kChunk}, 1));
  const Term later = Select(read > written, {graph, graph.MoveAxis(decays, 3, 2)}, 0.0);
  const Term left = Select(read >= written, Exp(Term(graph, graph.Scan(Fn::kAdd, later))), 0.0);
  return {graph, graph.MoveAxis(left, 3, 2)};
}

// The inputs have kChunk tokens, and one decay for each head.
Results Chunk(const Inputs& inputs, Value before, Builder& graph) {
  const auto dot = [&](Value a, Value b) { return Term(graph, graph.Dot(a, b)); };
  const auto per_query = [&](Value x) { return graph.InsertAxis(x, 3); };
  const Term turned_keys(graph, graph.MoveAxis(inputs.keys, 3, 2));
  const Term retained = Retention(inputs.decays, graph);
  // How much of the state before the chunk is left at each token.
  const Term carried = Exp(
      Term(graph, graph.InsertAxis(graph.Scan(Fn::kAdd, graph.RemoveAxis(inputs.decays, 3)), 3)));

  Term updates(graph, inputs.values);
  if (inputs.rates) {
    // Each update depends on the earlier ones, which makes a triangular system.
    const Term overlaps = dot(inputs.keys, turned_keys) * retained * inputs.rates;
    updates = dot(InvertTriangle(overlaps, graph),
                  (updates - dot(inputs.keys, before) * carried) * inputs.rates);
  }
  const Term scores = dot(inputs.queries, turned_keys) * per_query(retained);
  const Term outputs = dot(inputs.queries, before) * per_query(carried) + dot(scores, updates);
  const auto at_end = [&](Value x) { return graph.SliceAxis(x, kTokenAxis, kChunk - 1, 1); };
  return {outputs,
          Term(graph, before) * at_end(carried) + dot(turned_keys * at_end(retained), updates)};
}

// Takes `size` tokens at a time. The last part is filled with zeros, which leave the state alone.
Results InParts(const Inputs& inputs, Value state, int64_t size, bool keeps_history,
                Builder& graph) {
  const Dim tokens = ShapeOf(inputs.keys)[kTokenAxis];
  const Loop loop{.limit = CeilDiv(tokens, size), .initial = {state}};
  const Values results =
      Repeat(graph, loop, [&](Body& body, const Dim& counter, const Values& before) {
        const Inputs part = MapParts(inputs, [&](Value all) {
          Shape high(RankOf(all));
          high[kTokenAxis] = tokens == 0 ? size : size - 1;  // The body must make sense even then.
          const Value padded =
              body.Pad(body.Capture(all), body.Scalar(ElementOf(all), 0), Shape(high.size()), high);
          return body.SliceAxis(padded, kTokenAxis, counter * size, size);
        });
        const Results after = (size == 1 ? Step : Chunk)(part, before[0], body);
        Iteration iteration{{after.state}, {body.MoveAxis(after.outputs, kTokenAxis, 0)}};
        if (keeps_history) iteration.scanned.push_back(after.state);
        return iteration;
      });
  const Dims parts = ShapeOf(results[1]);
  const Value all = graph.Reshape(results[1], Join({Shape{parts[0] * size}, parts.subspan(2)}));
  return {graph.MoveAxis(graph.SliceAxis(all, 0, 0, tokens), 0, kTokenAxis), results[0],
          keeps_history ? results[2] : Value()};
}

// The matmuls carry a NaN or an infinity to the earlier tokens of its chunk. So a result that has
// one is computed again, a token at a time.
Results Verified(const Results& chunked, const Inputs& inputs, Value state, Builder& graph) {
  const Term outputs(graph, chunked.outputs);
  const Term total(graph, graph.Reduce(Fn::kAdd, outputs - outputs, {0, 1, 2, 3, 4}));
  const Dim has_fault = graph.SizeOf(IsNan(total).As(ElementType::kI64), 1);
  const Values results = *Branch(graph, has_fault, [&](Body& body, bool is_faulty) {
    if (!is_faulty) return Values{body.Capture(outputs), body.Capture(chunked.state)};
    const Inputs inside = MapParts(inputs, [&](Value x) { return body.Capture(x); });
    const Results exact = InParts(inside, body.Capture(state), 1, /*keeps_history=*/false, body);
    return Values{exact.outputs, exact.state};
  });
  return {results[0], results[1]};
}

Results InChunks(const Inputs& given, Value state, Builder& graph) {
  Inputs inputs = given;
  // The matmuls need a decay that is the same for the whole head.
  if (inputs.decays && ShapeOf(inputs.decays).back() != 1) {
    return InParts(inputs, state, 1, /*keeps_history=*/false, graph);
  }
  if (!inputs.decays) inputs.decays = graph.Splat(graph.SliceAxis(inputs.keys, 3, 0, 1), 0);
  const Results chunked = InParts(inputs, state, kChunk, /*keeps_history=*/false, graph);
  return Verified(chunked, given, state, graph);
}

}  // namespace

Results AttendLinearly(const Inputs& inputs, Value state, bool keeps_history, Builder& graph) {
  if (keeps_history) return InParts(inputs, state, 1, keeps_history, graph);
  const Dim tokens = ShapeOf(inputs.keys)[kTokenAxis];
  if (tokens == 1) return Step(inputs, state, graph);
  if (tokens.is_constant()) return InChunks(inputs, state, graph);
  const Values results = *Branch(graph, tokens - 1, [&](Body& body, bool is_sequence) {
    const Inputs inside = MapParts(inputs, [&](Value x) {
      return is_sequence ? body.Capture(x) : body.SliceAxis(body.Capture(x), kTokenAxis, 0, 1);
    });
    const Results after = (is_sequence ? InChunks : Step)(inside, body.Capture(state), body);
    // Both branches spell the number of tokens alike.
    Shape shape = ShapeOf(after.outputs);
    shape[kTokenAxis] = body.Inside({{tokens}})[0];
    return Values{body.Broadcast(after.outputs, shape), after.state};
  });
  return {results[0], results[1]};
}

}  // namespace ingot::frontend::onnx
