// The steps that all attention operators share. They expand to the matmuls and the softmax that
// exporters write, so that one pass recognises all of them.
//
// Queries, keys and values are [batch, heads, positions, head size].

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_ATTENTION_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_ATTENTION_H_

#include <limits>
#include <optional>

#include "compiler/frontend/builder/builder.h"
#include "ops/term.h"

namespace ingot::frontend {

inline constexpr double kMaskedOut = -std::numeric_limits<double>::infinity();

// From [batch, positions, heads * head size], and back.
Value SplitHeads(Value x, const Dim& heads, Builder& graph);
Value JoinHeads(Value x, Builder& graph);

// [batch, heads, queries, keys], in f32 for half types. Groups of heads may share their keys. The
// default scale is 1 / sqrt(head size).
Term Scores(Value queries, Value keys, std::optional<double> scale, Builder& graph);
Term Exclude(Term scores, Term allowed, double penalty = kMaskedOut);
// Lets query i see the keys up to past + i.
Term ExcludeFuture(Term scores, const Dim& past, Builder& graph);
// The sums of the values under these weights, in the weights' type.
Term Mix(Value weights, Value values, Builder& graph);

// Turns the first `pairs` pairs of each head's elements. The tables of the angles' cosines and
// sines are broadcast to [batch, positions, pairs].
Value Rotate(Value x, Value cos, Value sin, const Dim& pairs, bool interleaved, Builder& graph);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_ATTENTION_H_
