// Draws operations at random, for a case to put before and after the ones that it is about.

#ifndef INGOT_TESTS_PROPERTY_RANDOM_GRAPH_H_
#define INGOT_TESTS_PROPERTY_RANDOM_GRAPH_H_

#include <vector>

#include "tests/property/case.h"

namespace ingot {

// Floats meet only continuous functions, so that a difference in rounding stays small.
class RandomGraph {
 public:
  using Value = mlir::Value;

  explicit RandomGraph(Case& test_case) : case_(test_case) {}

  // Mostly f32.
  ElementType FloatType();
  ElementType NumberType();
  Shape SmallShape(int64_t rank, int64_t most);
  Sizes Permutation(int64_t rank);
  // One or more, ascending.
  Sizes Axes(int64_t rank);
  // Adds, or takes maxima or minima; multiplies only integers.
  Fn Reducer(ElementType type);
  Window RandomWindow(int64_t rank, int64_t widest);

  // A tensor of the given type, made by up to `depth` layers of pointwise operations from inputs,
  // constants and the values that have been shared.
  Value Operand(ElementType type, const Shape& shape, int64_t depth);
  Value Filter(ElementType type, const Window& window, int64_t depth, int64_t outputs);
  void Shard(Value value) { shared_.push_back(value); }

  // Element-wise work on `x`, which keeps its type.
  Value Arithmetic(Value x);
  // A transpose or a reshape of `x`.
  Value Rearrangement(Value x);
  // A slice, pad, concatenation, gather or broadcast of `x`.
  Value Resizing(Value x);
  // Nothing, or a few steps of arithmetic and rearrangement.
  Value Epilogue(Value x);
  // Floats kept finite: no tolerance can follow the maximum of nothing through arithmetic.
  Value Clamped(Value x);

 private:
  Fn Combiner(ElementType type);
  Value Leaf(ElementType type, const Shape& shape);
  // A shape with as many elements.
  Shape Regrouped(Shape shape);
  // An operand that is resized along `axis` to fit `shape`.
  Value ResizedOperand(ElementType type, const Shape& shape, int64_t axis, int64_t depth);

  Case& case_;
  std::vector<Value> shared_;
};

}  // namespace ingot

#endif  // INGOT_TESTS_PROPERTY_RANDOM_GRAPH_H_
