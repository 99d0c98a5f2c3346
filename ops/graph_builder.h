// Builds graphs: infers each result's type, and folds what can be folded on the spot.

#ifndef INGOT_OPS_GRAPH_BUILDER_H_
#define INGOT_OPS_GRAPH_BUILDER_H_

#include <string_view>

#include "mlir/IR/Builders.h"
#include "ops/contractions/tile_matrix.h"
#include "ops/ops.h"

namespace ingot {

// The .td files say what each operation means. New operations go to the builder's insertion point
// and take its location.
class GraphBuilder : public mlir::ImplicitLocOpBuilder {
 public:
  using Value = mlir::Value;
  using Axes = llvm::ArrayRef<int64_t>;

  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  // Builds just before `op`, at its location.
  explicit GraphBuilder(mlir::Operation* op) : ImplicitLocOpBuilder(op->getLoc(), op) {}
  virtual ~GraphBuilder() = default;

  Value Constant(const HostTensor& tensor);
  Value Scalar(ElementType type, double value);
  // A tensor of the type and shape of `like`, filled with `value`.
  Value Splat(Value like, double value);
  Value Weight(std::string_view name, ElementType type, Shape shape);
  Value DimValue(const Dim& dim);
  Value Iota(const Dim& size);

  // Broadcasts the operands against each other as NumPy does.
  Value Map(Fn fn, llvm::ArrayRef<Value> operands);
  // The same, for a builder that has more ways to make sizes agree.
  virtual Value Combine(Fn fn, llvm::ArrayRef<Value> operands) { return Map(fn, operands); }
  Value Cast(Value input, ElementType type);
  // Casts a half type to f32, in which formulas of several steps compute.
  Value Widen(Value input);
  Value Bitcast(Value input, ElementType type);

  // Adds leading axes as needed.
  Value Broadcast(Value input, Shape shape);
  Value Reshape(Value input, Shape shape);
  Value Transpose(Value input, Axes permutation);
  Value Slice(Value input, const Index& starts, Shape sizes, Axes steps);
  Value SliceAxis(Value input, int64_t axis, const Dim& start, const Dim& size, int64_t step = 1);
  Value Reverse(Value input, int64_t axis);
  Value MoveAxis(Value input, int64_t from, int64_t to);
  Value InsertAxis(Value input, int64_t axis);

  Value Pad(Value input, Value fill, const Shape& low, const Shape& high);
  Value Concat(llvm::ArrayRef<Value> inputs, int64_t axis);
  Value Extend(Value carried, Value more);
  Value Gather(Value input, llvm::ArrayRef<Value> indices, int64_t axis);
  Value Scatter(std::optional<Fn> fn, Value input, llvm::ArrayRef<Value> indices, Value updates,
                int64_t axis);
  Value Sort(Value input, const Dim& kept, bool descending);

  Value Fft(Value input);
  Value Suppress(Value boxes, Value candidates, Value threshold, const Dim& most);

  Value Reduce(Fn fn, Value input, Axes axes, bool mean = false);
  // With the axes left in place at size 1.
  Value ReduceInPlace(Fn fn, Value input, Axes axes, bool mean = false);
  Value Scan(Fn fn, Value input);
  Value Softmax(Value input, bool log = false);
  Value Normalize(Value input, double epsilon, bool centered);

  Value Pool(Fn fn, Value input, const Window& window);
  // Here and for `Dot`, the result's type is that of the operands unless it is given.
  Value Conv(Value input, Value filter, const Window& window, int64_t groups,
             std::optional<ElementType> type = {});
  // `shape` is that of the result.
  Value ConvGradient(Value gradient, Value other, bool of_filter, const Window& window,
                     int64_t groups, Shape shape);
  // Takes the padding out of `window`, and puts it around the image.
  Value TakePadding(Value input, Window& window, Value fill);
  Value TakePadding(Value input, Window& window, double fill) {
    return TakePadding(input, window, Scalar(ElementOf(input), fill));
  }
  // Pads with `fill` first.
  Value Windows(Value input, Window window, double fill = 0);
  Value Overlaps(Value windows, const Window& window, const Shape& image);
  // `counts` are the tiles down and across.
  Value ToTiles(Value image, const TileMatrix& matrix, int64_t step, Axes low, const Shape& counts);
  Value FromTiles(Value tiles, const TileMatrix& matrix, const Shape& image);
  Value Dot(Value lhs, Value rhs, int64_t depth_rank = 1, std::optional<ElementType> type = {});
  Value Dequantize(Value codes, Value scales, Value zeros, int64_t bits, ElementType type,
                   bool rounds_activations = false);
  Value Quantize(Value input, int64_t bits);
  // unpack(pack(input))
  Value Packed(Value input, int64_t batch_rank, int64_t groups, int64_t width);

  // The same mark on another tensor, whose axis i is axis `permutation[i]` of the one it was on.
  Value Remark(MarkOp mark, Value input, Axes permutation);

  void Require(const Dim& a, const Dim& b, std::string_view reason = {});

 protected:
  // Called when an operation's operands do not suit it. Must not return; this one aborts.
  virtual void Refuse(const Status& reason);

 private:
  // `declared` supplies what the operands leave open of the result's type.
  template <typename Op, typename... Args>
  Value Make(TensorType declared, Args&&... args);
  TensorType Type(ElementType element, Shape shape);
};

// begin, begin + 1, ..., end - 1
Sizes AxisRange(int64_t begin, int64_t end);

}  // namespace ingot

#endif  // INGOT_OPS_GRAPH_BUILDER_H_
