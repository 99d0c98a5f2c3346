#include "ops/graph_builder.h"

#include <utility>

#include "llvm/Support/ErrorHandling.h"

namespace ingot {
namespace {

using mlir::Value;

Sizes Column(const Window& window, int64_t WindowAxis::* field) {
  Sizes column;
  for (const WindowAxis& axis : window) column.push_back(axis.*field);
  return column;
}

template <typename T>
std::vector<T> Elements(const HostTensor& tensor) {
  std::vector<T> elements(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) elements[i] = tensor.Get<T>(i);
  return elements;
}

}  // namespace

template <typename Op, typename... Args>
Value GraphBuilder::Make(TensorType declared, Args&&... args) {
  auto op = mlir::cast<GraphOp>(create<Op>(declared, std::forward<Args>(args)...).getOperation());
  const Result<TensorType> type = op.InferType();
  if (!type.ok()) {
    const Status reason = type.status().At(op->getName().stripDialect());
    op->erase();
    Refuse(reason);
  }
  op->getResult(0).setType(*type);
  const Value folded = op.Fold(*this);
  if (!folded) return op->getResult(0);
  op->erase();
  return folded;
}

void GraphBuilder::Refuse(const Status& reason) {
  llvm::report_fatal_error(llvm::StringRef(reason.message()));
}

TensorType GraphBuilder::Type(ElementType element, Shape shape) {
  return TensorType::get(getContext(), element, std::move(shape));
}

Value GraphBuilder::Constant(const HostTensor& tensor) {
  mlir::Attribute elements = getDenseI64ArrayAttr(Elements<int64_t>(tensor));
  if (IsFloat(tensor.type())) elements = getDenseF64ArrayAttr(Elements<double>(tensor));
  const Shape shape(tensor.sizes().begin(), tensor.sizes().end());
  return Make<ConstantOp>(Type(tensor.type(), shape), elements);
}

Value GraphBuilder::Scalar(ElementType type, double value) {
  HostTensor scalar(type, {});
  scalar.Set(0, value);
  return Constant(scalar);
}

Value GraphBuilder::Splat(Value like, double value) {
  return Broadcast(Scalar(ElementOf(like), value), ShapeOf(like));
}

Value GraphBuilder::Weight(std::string_view name, ElementType type, Shape shape) {
  return Make<WeightOp>(Type(type, std::move(shape)), getStringAttr(name));
}

Value GraphBuilder::DimValue(const Dim& dim) {
  if (!dim.is_constant()) {
    return Make<DimOp>(Type(ElementType::kI64, {}), DimsAttr::get(getContext(), {dim}));
  }
  HostTensor scalar(ElementType::kI64, {});
  scalar.Set(0, dim.constant());
  return Constant(scalar);
}

Value GraphBuilder::Iota(const Dim& size) { return Make<IotaOp>(Type(ElementType::kI64, {size})); }

Value GraphBuilder::Map(Fn fn, llvm::ArrayRef<Value> operands) {
  Shape shape;
  for (const Value operand : operands) {
    if (RankOf(operand) > std::ssize(shape)) {
      shape.insert(shape.begin(), RankOf(operand) - shape.size(), 1);
    }
    for (auto [joint, size] : llvm::zip(llvm::reverse(shape), llvm::reverse(ShapeOf(operand)))) {
      if (joint == 1) joint = size;
    }
  }
  llvm::SmallVector<Value> inputs;
  for (const Value operand : operands) inputs.push_back(Broadcast(operand, shape));
  return Make<MapOp>(TypeOf(inputs.back()), fn, inputs);
}

Value GraphBuilder::Cast(Value input, ElementType type) {
  return Make<MapOp>(Type(type, ShapeOf(input)), Fn::kCast, mlir::ValueRange(input));
}

Value GraphBuilder::Widen(Value input) {
  const ElementType type = ElementOf(input);
  return IsFloat(type) && ByteSize(type) == 2 ? Cast(input, ElementType::kF32) : input;
}

Value GraphBuilder::Bitcast(Value input, ElementType type) {
  return Make<MapOp>(Type(type, ShapeOf(input)), Fn::kBitcast, mlir::ValueRange(input));
}

Value GraphBuilder::Broadcast(Value input, Shape shape) {
  if (ShapeOf(input) == shape) return input;
  if (RankOf(input) < std::ssize(shape)) {
    input = Reshape(input, Join({Shape(shape.size() - RankOf(input), 1), ShapeOf(input)}));
  }
  return Make<BroadcastOp>(WithShape(input, std::move(shape)), input);
}

Value GraphBuilder::Reshape(Value input, Shape shape) {
  return Make<ReshapeOp>(WithShape(input, std::move(shape)), input);
}

Value GraphBuilder::Transpose(Value input, Axes permutation) {
  return Make<TransposeOp>(TypeOf(input), input, permutation);
}

Value GraphBuilder::Slice(Value input, const Index& starts, Shape sizes, Axes steps) {
  return Make<SliceOp>(WithShape(input, std::move(sizes)), input, starts, steps);
}

Value GraphBuilder::SliceAxis(Value input, int64_t axis, const Dim& start, const Dim& size,
                              int64_t step) {
  Index starts(RankOf(input));
  Shape sizes = ShapeOf(input);
  Sizes steps(RankOf(input), 1);
  starts[axis] = start;
  sizes[axis] = size;
  steps[axis] = step;
  return Slice(input, starts, sizes, steps);
}

Value GraphBuilder::Reverse(Value input, int64_t axis) {
  const Dim size = ShapeOf(input)[axis];
  return SliceAxis(input, axis, size - 1, size, -1);
}

Value GraphBuilder::MoveAxis(Value input, int64_t from, int64_t to) {
  Sizes permutation = AxisRange(0, RankOf(input));
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return Transpose(input, permutation);
}

Value GraphBuilder::InsertAxis(Value input, int64_t axis) {
  Shape shape = ShapeOf(input);
  shape.insert(shape.begin() + axis, 1);
  return Reshape(input, shape);
}

Value GraphBuilder::Pad(Value input, Value fill, const Shape& low, const Shape& high) {
  return Make<PadOp>(TypeOf(input), input, fill, low, high);
}

Value GraphBuilder::Concat(llvm::ArrayRef<Value> inputs, int64_t axis) {
  return Make<ConcatOp>(TypeOf(inputs.front()), inputs, axis);
}

Value GraphBuilder::Extend(Value carried, Value more) {
  return Make<AppendOp>(TypeOf(carried), carried, more);
}

Value GraphBuilder::Gather(Value input, llvm::ArrayRef<Value> indices, int64_t axis) {
  return Make<GatherOp>(TypeOf(input), input, indices, axis);
}

Value GraphBuilder::Scatter(std::optional<Fn> fn, Value input, llvm::ArrayRef<Value> indices,
                            Value updates, int64_t axis) {
  return Make<ScatterOp>(TypeOf(input), fn ? FnAttr::get(getContext(), *fn) : FnAttr(), input,
                         updates, indices, axis);
}

Value GraphBuilder::Sort(Value input, const Dim& kept, bool descending) {
  return Make<SortOp>(WithShape(input, {kept}), input, descending);
}

Value GraphBuilder::Fft(Value input) { return Make<FftOp>(TypeOf(input), input); }

Value GraphBuilder::Suppress(Value boxes, Value candidates, Value threshold, const Dim& most) {
  return Make<SuppressOp>(WithShape(candidates, {0, 0, most}), boxes, candidates, threshold);
}

Value GraphBuilder::Reduce(Fn fn, Value input, Axes axes, bool mean) {
  return Make<ReduceOp>(TypeOf(input), fn, input, axes, mean);
}

Value GraphBuilder::ReduceInPlace(Fn fn, Value input, Axes axes, bool mean) {
  Shape shape = ShapeOf(input);
  for (const int64_t axis : axes) shape[axis] = 1;
  return Reshape(Reduce(fn, input, axes, mean), shape);
}

Value GraphBuilder::Scan(Fn fn, Value input) { return Make<ScanOp>(TypeOf(input), fn, input); }

Value GraphBuilder::Softmax(Value input, bool log) {
  return Make<SoftmaxOp>(TypeOf(input), input, log);
}

Value GraphBuilder::Normalize(Value input, double epsilon, bool centered) {
  return Make<NormalizeOp>(TypeOf(input), input, llvm::APFloat(epsilon), centered);
}

Value GraphBuilder::Pool(Fn fn, Value input, const Window& window) {
  return Make<PoolOp>(TypeOf(input), fn, input, Column(window, &WindowAxis::size),
                      Column(window, &WindowAxis::stride), Column(window, &WindowAxis::dilation),
                      Column(window, &WindowAxis::low), Column(window, &WindowAxis::high));
}

Value GraphBuilder::Conv(Value input, Value filter, const Window& window, int64_t groups,
                         std::optional<ElementType> type) {
  return Make<ConvOp>(Type(type.value_or(ElementOf(input)), {}), input, filter, groups,
                      Column(window, &WindowAxis::stride), Column(window, &WindowAxis::dilation),
                      Column(window, &WindowAxis::low), Column(window, &WindowAxis::high));
}

Value GraphBuilder::ConvGradient(Value gradient, Value other, bool of_filter, const Window& window,
                                 int64_t groups, Shape shape) {
  return Make<ConvGradientOp>(Type(ElementOf(other), std::move(shape)), gradient, other, of_filter,
                              groups, Column(window, &WindowAxis::stride),
                              Column(window, &WindowAxis::dilation),
                              Column(window, &WindowAxis::low), Column(window, &WindowAxis::high));
}

Value GraphBuilder::TakePadding(Value input, Window& window, Value fill) {
  Shape low(window.size() + 2);
  Shape high(window.size() + 2);
  for (const auto [i, axis] : llvm::enumerate(window)) {
    low[i + 1] = std::exchange(axis.low, 0);
    high[i + 1] = std::exchange(axis.high, 0);
  }
  return Pad(input, fill, low, high);
}

Value GraphBuilder::Windows(Value input, Window window, double fill) {
  const Value padded = TakePadding(input, window, fill);
  return Make<WindowsOp>(TypeOf(input), padded, Column(window, &WindowAxis::size),
                         Column(window, &WindowAxis::stride),
                         Column(window, &WindowAxis::dilation));
}

Value GraphBuilder::Overlaps(Value windows, const Window& window, const Shape& image) {
  const Shape declared = Join({Dims(image).first(window.size() + 1), Shape(window.size() + 1)});
  return Make<OverlapsOp>(WithShape(windows, declared), windows,
                          Column(window, &WindowAxis::stride),
                          Column(window, &WindowAxis::dilation), Column(window, &WindowAxis::low));
}

Value GraphBuilder::ToTiles(Value image, const TileMatrix& matrix, int64_t step, Axes low,
                            const Shape& counts) {
  return Make<ToTilesOp>(WithShape(image, Join({Shape(2), counts, Shape(1)})), image,
                         llvm::ArrayRef(matrix.elements), matrix.columns, step, low);
}

Value GraphBuilder::FromTiles(Value tiles, const TileMatrix& matrix, const Shape& image) {
  return Make<FromTilesOp>(WithShape(tiles, image), tiles, llvm::ArrayRef(matrix.elements),
                           matrix.columns);
}

Value GraphBuilder::Dot(Value lhs, Value rhs, int64_t depth_rank, std::optional<ElementType> type) {
  return Make<DotOp>(Type(type.value_or(ElementOf(lhs)), {}), lhs, rhs,
                     static_cast<uint64_t>(depth_rank));
}

Value GraphBuilder::Dequantize(Value codes, Value scales, Value zeros, int64_t bits,
                               ElementType type, bool rounds_activations) {
  return Make<DequantizeOp>(Type(type, {}), codes, scales, Broadcast(zeros, ShapeOf(scales)),
                            static_cast<uint64_t>(bits), rounds_activations);
}

Value GraphBuilder::Quantize(Value input, int64_t bits) {
  return Make<QuantizeOp>(TypeOf(input), input, static_cast<uint64_t>(bits));
}

Value GraphBuilder::Packed(Value input, int64_t batch_rank, int64_t groups, int64_t width) {
  const Value panels = Make<PackOp>(TypeOf(input), input, batch_rank, groups, width);
  return Make<UnpackOp>(TypeOf(input), panels, batch_rank);
}

Value GraphBuilder::Remark(MarkOp mark, Value input, Axes permutation) {
  return Make<MarkOp>(TypeOf(input), input, mark.getNode(), mark.getPosition(), mark.getInputs(),
                      Permute(mark.getAxes().vec(), permutation));
}

void GraphBuilder::Require(const Dim& a, const Dim& b, std::string_view reason) {
  create<RequireOp>(DimsAttr::get(getContext(), {a, b}),
                    reason.empty() ? mlir::StringAttr() : getStringAttr(reason));
}

Sizes AxisRange(int64_t begin, int64_t end) {
  Sizes axes;
  for (int64_t axis = begin; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace ingot
