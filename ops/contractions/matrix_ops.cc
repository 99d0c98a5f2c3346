#include <algorithm>
#include <array>

#include "ops/graph_builder.h"

namespace ingot {
namespace {

Shape PackedShape(Dims shape, size_t batch_rank, const Dim& groups, const Dim& width) {
  const Dim panels = CeilDiv(FloorDiv(shape.back(), groups), width);
  return Join({shape.first(batch_rank), Shape{groups, panels},
               shape.first(shape.size() - 1).subspan(batch_rank), Shape{width}});
}

// Calls `copy` with two walks that pair off elements, and their sizes: for the whole panels, and
// for the last one of each group.
template <typename Copy>
void ForEachPanel(std::span<const int64_t> plain, std::span<const int64_t> packed,
                  size_t batch_rank, Copy copy) {
  const int64_t groups = packed[batch_rank];
  const int64_t panels = packed[batch_rank + 1];
  const int64_t width = packed.back();
  const int64_t columns = plain.back();
  const int64_t depth = CountElements(plain.first(plain.size() - 1).subspan(batch_rank));
  const int64_t batches = CountElements(plain.first(batch_rank));
  const int64_t per_group = columns / groups;
  const auto copy_panels = [&](int64_t first, int64_t count, int64_t filled) {
    copy(Walk{first * width, {depth * columns, per_group, width, columns, 1}},
         Walk{first * depth * width,
              {groups * panels * depth * width, panels * depth * width, depth * width, width, 1}},
         Sizes{batches, groups, count, depth, filled});
  };
  copy_panels(0, per_group / width, width);
  copy_panels(per_group / width, 1, per_group % width);
}

constexpr int64_t kStripWidth = 16;

template <typename Sum>
std::array<Sum, kStripWidth> MultiplyRow(std::span<const Sum> row,
                                         std::span<const std::array<Sum, kStripWidth>> strip) {
  std::array<Sum, kStripWidth> sums{};
  for (size_t k = 0; k < row.size(); ++k) {
    for (int64_t n = 0; n < kStripWidth; ++n) sums[n] += row[k] * strip[k][n];
  }
  return sums;
}

}  // namespace

std::optional<ElementType> ElementOfContraction(mlir::Operation* op) {
  using enum ElementType;
  const ElementType lhs = ElementOf(op->getOperand(0));
  const ElementType rhs = ElementOf(op->getOperand(1));
  const bool may_widen = (lhs == kI16 && rhs == kI16) || ((lhs == kU8 || lhs == kI8) && rhs == kI8);
  if (may_widen && ElementOf(op->getResult(0)) == kI32) return kI32;
  return lhs == rhs && lhs != kBool ? std::optional(lhs) : std::nullopt;
}

Dims DotOp::batch() { return Dims(ShapeOf(getRhs())).first(RankOf(getRhs()) - 1 - getDepthRank()); }

Dims DotOp::depth() { return Dims(ShapeOf(getRhs())).subspan(batch().size(), getDepthRank()); }

Result<TensorType> DotOp::InferType() {
  const Dims lhs = ShapeOf(getLhs());
  const Dims rhs = ShapeOf(getRhs());
  const size_t summed = getDepthRank();
  const std::optional<ElementType> element = ElementOfContraction(*this);
  if (!element || summed == 0 || rhs.size() <= summed || lhs.size() + 1 < rhs.size() ||
      !std::ranges::equal(lhs.last(summed), depth()) ||
      !std::ranges::equal(lhs.first(batch().size()), batch())) {
    return BadInput("cannot multiply {} by {}", ToString(getLhs().getType()),
                    ToString(getRhs().getType()));
  }
  return TensorType::get(getContext(), *element,
                         Join({lhs.first(lhs.size() - summed), rhs.last(1)}));
}

Status DotOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  if (result.count() == 0) return {};
  const int64_t depth = CountElements(std::span(inputs[0].sizes()).last(getDepthRank()));
  const int64_t columns = result.sizes().back();
  const int64_t rows = result.count() / columns;
  const int64_t batches = CountElements(std::span(inputs[1].sizes()).first(batch().size()));
  VisitArithmetic(result.type(), [&]<typename T>(T) {
    using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;  // Integers wrap.
    std::vector<Sum> lhs(rows * depth);
    for (int64_t i = 0; i < rows * depth; ++i) lhs[i] = inputs[0].Get<T>(i);
    // Every row meets one strip of columns while that is in the cache.
    std::vector<std::array<Sum, kStripWidth>> strip(depth);
    for (int64_t batch = 0; batch < batches; ++batch) {
      for (int64_t first = 0; first < columns; first += kStripWidth) {
        const int64_t width = std::min(kStripWidth, columns - first);
        for (int64_t k = 0; k < depth; ++k) {
          const int64_t start = (batch * depth + k) * columns + first;
          for (int64_t n = 0; n < width; ++n) strip[k][n] = inputs[1].Get<T>(start + n);
        }
        for (int64_t row = rows / batches * batch; row < rows / batches * (batch + 1); ++row) {
          const auto sums = MultiplyRow<Sum>(std::span(lhs).subspan(row * depth, depth), strip);
          for (int64_t n = 0; n < width; ++n) {
            result.Set(row * columns + first + n, static_cast<T>(sums[n]));
          }
        }
      }
    }
  });
  return {};
}

mlir::Value DotOp::Gradient(GraphBuilder& graph, unsigned operand, mlir::Value gradient) {
  const Dims result = ShapeOf(gradient);
  const Dim rows = Product(result.first(result.size() - 1).subspan(batch().size()));
  const auto matrices = [&](mlir::Value tensor, const Dim& height, const Dim& width) {
    return graph.Reshape(tensor, Join({batch(), Shape{height, width}}));
  };
  const auto transposed = [&](mlir::Value tensor) {
    return graph.MoveAxis(tensor, std::ssize(batch()), std::ssize(batch()) + 1);
  };
  const Dim summed = Product(depth());
  const mlir::Value product =
      operand == 0 ? graph.Dot(gradient, transposed(matrices(getRhs(), summed, result.back())))
                   : graph.Dot(transposed(matrices(getLhs(), rows, summed)),
                               matrices(gradient, rows, result.back()));
  return graph.Reshape(product, ShapeOf(getOperand(operand)));
}

ShardingRule DotOp::Sharding() {
  constexpr int64_t kResult = ShardingRule::kResult;
  const int64_t batch_rank = std::ssize(batch());
  const int64_t last = RankOf(*this) - 1;
  ShardingRule rule(*this);
  for (int64_t axis = 0; axis < last; ++axis) {
    rule.Add({ShapeOf(*this)[axis]}, {{0, axis}, {kResult, axis}});
    if (axis < batch_rank) rule.TieOf({1, axis}).factor = axis;
  }
  for (int64_t k = 0; k < std::ssize(depth()); ++k) {
    rule.Add({depth()[k], ShardingRule::Factor::Role::kSummed},
             {{0, last + k}, {1, batch_rank + k}});
  }
  rule.Add({ShapeOf(*this).back()}, {{1, RankOf(getRhs()) - 1}, {kResult, last}});
  return rule;
}

Result<TensorType> PackOp::InferType() {
  const Shape& shape = ShapeOf(getInput());
  const auto groups = static_cast<int64_t>(getGroups());
  const auto width = static_cast<int64_t>(getWidth());
  if (getBatchRank() >= shape.size() || groups < 1 || width < 1 || Mod(shape.back(), groups) != 0) {
    return BadInput("cannot split {} into {} groups of panels {} wide", ToString(shape), groups,
                    width);
  }
  return WithShape(getInput(), PackedShape(shape, getBatchRank(), groups, width));
}

Status PackOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  ForEachPanel(inputs[0].sizes(), result.sizes(), getBatchRank(),
               [&](const Walk& plain, const Walk& packed, const Sizes& sizes) {
                 CopyElements(inputs[0], plain, result, packed, sizes);
               });
  return {};
}

std::vector<ElementSource> PackOp::Sources(const Index& index) {
  const size_t rank = getBatchRank();
  const Dim columns = FloorDiv(ShapeOf(getInput()).back(), getType().shape()[rank]);
  const Dim column = index[rank + 1] * getType().shape().back() + index.back();
  Index source = Join({Dims(index).first(rank), Dims(index).subspan(rank + 2)});
  source.back() = index[rank] * columns + column;
  return {{getInput(), source, {columns - 1 - column}}};
}

Result<TensorType> UnpackOp::InferType() {
  const Shape& packed = ShapeOf(getInput());
  const Shape& shape = getType().shape();
  if (getBatchRank() >= shape.size() || packed.size() != shape.size() + 2 ||
      packed != PackedShape(shape, getBatchRank(), packed[getBatchRank()], packed.back())) {
    return BadInput("{} is not a packing of {}", ToString(packed), ToString(shape));
  }
  return WithShape(getInput(), shape);
}

Status UnpackOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  ForEachPanel(result.sizes(), inputs[0].sizes(), getBatchRank(),
               [&](const Walk& plain, const Walk& packed, const Sizes& sizes) {
                 CopyElements(inputs[0], packed, result, plain, sizes);
               });
  return {};
}

std::vector<ElementSource> UnpackOp::Sources(const Index& index) {
  const size_t rank = getBatchRank();
  const Shape& packed = ShapeOf(getInput());
  const Dim columns = FloorDiv(getType().shape().back(), packed[rank]);
  const Index place = Delinearize(index.back(), Shape{packed[rank], columns});
  Index source = Join({Dims(index).first(rank), Index{place[0], FloorDiv(place[1], packed.back())},
                       Dims(index).subspan(rank)});
  source.back() = Mod(place[1], packed.back());
  return {{getInput(), source}};
}

}  // namespace ingot
