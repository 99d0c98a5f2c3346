#include "compiler/frontend/builder/builder.h"

#include <algorithm>

#include "base/option.h"
#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/builder/rejection.h"
#include "llvm/ADT/StringExtras.h"
#include "ops/term.h"

namespace ingot::frontend {
namespace {

constexpr int64_t kMostListedIntegers = 64;
constexpr int64_t kMostEqualIntegers = 4096;
constexpr size_t kPartsPerConcat = 16;

bool AllEqual(const HostTensor& integers) {
  return llvm::all_of(llvm::seq(integers.count()), [&](int64_t i) {
    return integers.Get<int64_t>(i) == integers.Get<int64_t>(0);
  });
}

}  // namespace

bool AreDifferentConstants(const Dim& a, const Dim& b) {
  return a.is_constant() && b.is_constant() && a != b;
}

void CancelSharedSizes(Shape& a, Shape& b) {
  std::erase_if(a, [&](const Dim& size) {
    const auto shared = std::ranges::find(b, size);
    if (size == 0 || shared == b.end()) return false;
    b.erase(shared);
    return true;
  });
}

void CheckShape(Dims shape) {
  if (std::ssize(shape) > kMostAxes) Reject("a tensor has more than {} axes", kMostAxes);
  int64_t room = kMostElements;
  for (const Dim& size : shape) {
    if (CountAtoms(size) > kMostAtoms) {
      Reject("a size depends on the dynamic dimensions in too involved a way; fix them with {}",
             Option("dim"));
    }
    room /= std::max<int64_t>(size.range().min, 1);
    if (size.range().max < 0 || room == 0) Reject("the shape {} is impossible", ToString(shape));
  }
}

Shape Chunks(const Dim& total, const Dim& chunk, int64_t count) {
  Shape sizes(count, chunk);
  if (count > 0) sizes.back() = total - chunk * (count - 1);
  return sizes;
}

void Builder::Refuse(const Status& reason) { throw Rejection(reason.message()); }

Term Builder::AddOpenValue(ElementType type, const Shape& shape) {
  return {*this, getBlock()->addArgument(TensorType::get(getContext(), type, shape), getLoc())};
}

Value Builder::Reduce(Fn fn, Value input, Axes axes, bool mean) {
  const Value reduced = GraphBuilder::Reduce(fn, input, axes, mean);
  const bool is_folded = Product(Permute(ShapeOf(input), axes)) == 1;
  if (!behaviour_.open || !is_folded || !llvm::is_contained(axes, 0) || !IsFloat(ElementOf(input)))
    return reduced;
  return create<ReduceOp>(TypeOf(reduced), fn, input, axes, mean);
}

Value Builder::ReduceInPlace(Fn fn, Value input, Axes axes, bool mean) {
  Shape shape = ShapeOf(input);
  for (const int64_t axis : axes) shape[axis] = 1;
  return Reshape(Reduce(fn, input, axes, mean), shape);
}

Value Builder::Stored(std::string name, const HostTensor& tensor) {
  const Shape shape(tensor.sizes().begin(), tensor.sizes().end());
  if (tensor.count() <= 1) return Constant(tensor);
  if (!IsFloat(tensor.type())) {
    if (tensor.count() <= kMostEqualIntegers && AllEqual(tensor)) {
      HostTensor scalar(tensor.type(), {});
      scalar.Set(0, tensor.Get<int64_t>(0));
      return Broadcast(Constant(scalar), shape);
    }
    if (tensor.count() <= kMostListedIntegers) return Constant(tensor);
  }
  while (!weights_.emplace(name, tensor).second) name += std::format("#{}", weights_.size());
  return Weight(name, tensor.type(), shape);
}

Value Builder::Vector(Dims dims) {
  if (IsStatic(dims)) {
    HostTensor vector(ElementType::kI64, {std::ssize(dims)});
    for (int64_t i = 0; i < std::ssize(dims); ++i) vector.Set(i, dims[i].constant());
    return Constant(vector);
  }
  Values elements;
  for (const Dim& dim : dims) elements.push_back(Reshape(DimValue(dim), {1}));
  return Concat(elements, 0);
}

std::string Builder::NodeName() const { return llvm::join(NodeNames(getLoc()), "."); }

std::string Builder::QualifiedName(std::string_view what) const {
  return std::format("{}.{}", NodeName(), what);
}

std::string Builder::UniqueName(std::string_view what) {
  return std::format("{}#{}", QualifiedName(what), NextOccurrence(what));
}

int64_t Builder::NextOccurrence(std::string_view what) {
  return (*name_counts_)[QualifiedName(what)]++;
}

Dim Builder::Unify(const Dim& a, const Dim& b) {
  if (a != b && unified_.insert(std::minmax(a, b)).second &&
      !solver_.AssumeEqual(a, b, NodeName())) {
    Require(a, b);
  }
  return CountAtoms(b) < CountAtoms(a) ? b : a;
}

void Builder::RequireAtMost(const Dim& a, const Dim& b) {
  if (IsKnownAtMost(a, b) || solver_.AssumeAtMost(a, b, NodeName())) return;
  if (unified_.emplace(Min(a, b), a).second) Require(Min(a, b), a);
}

void Builder::RequireZero(const Dim& dim, std::string_view need) {
  if (dim != 0 && unified_.emplace(dim, 0).second) Require(dim, 0, need);
}

void Builder::RequireZeroForRank(const Dim& dim, std::string_view need) {
  RequireZero(dim, need);
  std::vector<Dim> symbols;
  dim.CollectSymbols(symbols);
  for (const Dim& symbol : symbols) {
    if (!solver_.IsInner(symbol) && symbol.range().min <= 1 && dim.Substitute(symbol, 1) != 0) {
      findings_.not_ones.insert(symbol.AsSymbol()->name);
    }
  }
}

Value Builder::Conform(Value input, const Shape& shape) {
  const Shape& actual = ShapeOf(input);
  if (actual == shape) return input;
  if (!std::ranges::equal(actual, shape, std::not_fn(AreDifferentConstants))) {
    Reject("a tensor of shape {} stands where one of {} must", ToString(actual), ToString(shape));
  }
  for (const auto [a, b] : llvm::zip(actual, shape)) Unify(a, b);
  return Slice(input, Index(shape.size()), shape, Sizes(shape.size(), 1));
}

Value Builder::Regroup(Value input, const Shape& shape) {
  CheckShape(shape);
  const Dim from = Product(ShapeOf(input));
  const Dim to = Product(shape);
  if (from == to) return Reshape(input, shape);
  Shape a = ShapeOf(input);
  Shape b = shape;
  CancelSharedSizes(a, b);
  if (AreDifferentConstants(Product(a), Product(b))) {
    Reject("cannot reshape {} to {}", ToString(ShapeOf(input)), ToString(shape));
  }
  Unify(Product(a), Product(b));
  return Reshape(SliceAxis(Reshape(input, {from}), 0, 0, to), shape);
}

Value Builder::Append(Values parts, int64_t axis) {
  Shape shape = ShapeOf(parts.front());
  for (const Value part : parts) {
    const Shape& sizes = ShapeOf(part);
    if (sizes.size() == shape.size()) shape[axis] = sizes[axis];
    if (!std::ranges::equal(shape, sizes, std::not_fn(AreDifferentConstants))) {
      Reject("cannot join {} and {} along axis {}", ToString(ShapeOf(parts.front())),
             ToString(sizes), axis);
    }
    for (auto [joint, size] : llvm::zip(shape, sizes)) joint = Unify(joint, size);
  }
  for (Value& part : parts) {
    shape[axis] = ShapeOf(part)[axis];
    part = Conform(part, shape);
  }
  // A kernel tests each part in turn, and takes long to compile for many.
  while (parts.size() > 2 * kPartsPerConcat) {
    Values groups;
    for (size_t first = 0; first < parts.size(); first += kPartsPerConcat) {
      groups.push_back(
          Concat(llvm::ArrayRef(parts).drop_front(first).take_front(kPartsPerConcat), axis));
    }
    parts = groups;
  }
  return Concat(parts, axis);
}

Values Builder::Cut(Value input, int64_t axis, const Shape& sizes) {
  Dim total = 0;
  for (const Dim& size : sizes) {
    RequireAtMost(0, size);
    total = total + size;
  }
  Unify(total, ShapeOf(input)[axis]);
  Values parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(SliceAxis(input, axis, start, size));
    start = start + size;
  }
  return parts;
}

Value Builder::Row(Value input, const Dim& position) {
  return RemoveAxis(SliceAxis(input, 0, position, 1), 0);
}

Value Builder::RemoveAxis(Value input, int64_t axis) {
  Shape shape = ShapeOf(input);
  shape[axis] = 1;
  input = Conform(input, shape);
  shape.erase(shape.begin() + axis);
  return Reshape(input, shape);
}

Value Builder::MergeAxesFrom(Value input, int64_t axis) {
  const Dims shape = ShapeOf(input);
  return Reshape(input, Join({shape.first(axis), Shape{Product(shape.subspan(axis))}}));
}

Value Builder::Along(Value vector, int64_t axis, int64_t rank) {
  if (RankOf(vector) != 1) Reject("needs a vector, not {}", ToString(TypeOf(vector)));
  Shape shape(rank, 1);
  shape[axis] = ShapeOf(vector)[0];
  return Reshape(vector, shape);
}

Value Builder::Coordinates(const Shape& shape, int64_t axis) {
  return Broadcast(Along(Iota(shape[axis]), axis, std::ssize(shape)), shape);
}

Values Builder::IndicesAlong(Value positions, int64_t axis) {
  Values indices;
  for (int64_t other = 0; other < RankOf(positions); ++other) {
    indices.push_back(other == axis ? positions : Coordinates(ShapeOf(positions), other));
  }
  return indices;
}

Value Builder::WithoutWrapping(Value indices, const Dim& size) {
  const Term given(*this, indices);
  return Select(given < 0.0, given - size, given);
}

Value Builder::PositionOfExtreme(Fn extreme, Term x, int64_t axis, bool last) {
  const Dim& size = ShapeOf(x)[axis];
  RequireAtMost(1, size);
  Term found = Equal(x, ReduceInPlace(extreme, x, {axis}));
  if (IsFloat(ElementOf(x))) found = found | IsNan(x);
  const Term position(*this, Coordinates(ShapeOf(x), axis));
  return ReduceInPlace(last ? Fn::kMax : Fn::kMin,
                       Select(found, position, last ? Dim(0) : size - 1), {axis});
}

// A running count says where each position goes. Those that are not wanted share a spare place.
// It is counted in blocks, so that it takes a byte for each position and threads can share it.
Value Builder::PositionsOf(Value mask) {
  constexpr int64_t kBlock = 128;
  const Dim length = ShapeOf(mask)[0];
  const Dim blocks = CeilDiv(length, kBlock);
  const Value padded = Pad(mask, Scalar(ElementType::kBool, 0), {0}, {blocks * kBlock - length});
  const Term wanted(*this, Reshape(padded, {blocks, kBlock}));
  const Term within(*this, Scan(Fn::kAdd, wanted.As(ElementType::kU8)));
  const Term totals =
      Term(*this, Reshape(SliceAxis(within, 1, kBlock - 1, 1), {blocks})).As(ElementType::kI64);
  const Term before(*this, InsertAxis(Term(*this, Scan(Fn::kAdd, totals)) - totals, 1));
  const Dim count = SizeOf(Reduce(Fn::kAdd, totals, {0}),
                           std::clamp<int64_t>(length.range().max, 1, kMostElements));
  const Term places = Select(wanted, before + within.As(ElementType::kI64), 0.0);
  const Value positions = Reshape(Iota(blocks * kBlock), {blocks, kBlock});
  const Value zeros = Broadcast(DimValue(0), {count + 1});
  return SliceAxis(Scatter(std::nullopt, zeros, {places}, positions, 0), 0, 1, count);
}

}  // namespace ingot::frontend
