#include "compiler/codegen/cuda/attention/attention_batch.h"

namespace ingot::cuda {

MatrixReader AttentionBatch::Reader(mlir::Value tensor, bool transposed) const {
  return [=, this](Elements& elements, const Dim& row, const Dim& column) {
    return elements.Compute(
        tensor, IndexOf(tensor, transposed ? column : row, Index{transposed ? row : column}));
  };
}

std::pair<Dim, Dim> AttentionBatch::Hull(const Dim& first, int64_t count) const {
  const Dim keys = op_.key_count();
  if (!op_.getRanged()) return {0, keys};
  const std::string all = code_.Of(keys);
  const Val begin = code_.Define(ElementType::kI64, 1, all);
  const Val end = code_.Define(ElementType::kI64, 1, "0");
  code_.Loop(0, count, 1, 1, [&](const Dim& i) {
    code_.IfBelow(first + i, Product(op_.rows()), [&](const Dim& row) {
      const auto bound = [&](size_t which) {
        const mlir::Value bounds = op_.range()[which];
        return Elements(code_, 1).Compute(bounds, IndexOf(bounds, row)).name;
      };
      const std::string own_begin = std::format("Max({}, i64(0))", bound(0));
      const std::string own_end = std::format("Min({}, i64({}))", bound(1), all);
      code_.If(std::format("{} < {}", own_begin, own_end), [&] {
        code_.Assign(begin, std::format("Min({}, {})", begin.name, own_begin));
        code_.Assign(end, std::format("Max({}, {})", end.name, own_end));
      });
    });
  });
  return {code_.Bind(begin.name, keys + 1), code_.Bind(end.name, keys + 1)};
}

std::string AttentionBatch::Sees(const std::pair<Dim, Dim>& range, const Dim& key) const {
  if (!op_.getRanged()) return "true";
  return std::format("{0} >= {1} && {0} < {2}", code_.Of(key), code_.Of(range.first),
                     code_.Of(range.second));
}

std::string AttentionBatch::Compute(Elements& elements, mlir::Value scalar, const Dim& row,
                                    const Dim& key, const Val* products) const {
  const Index index = IndexOf(op_.queries(), row, Index{key});
  if (products != nullptr) elements.Provide(op_.product(), index, *products);
  return elements.Compute(scalar, index).Lane();
}

MatmulShape AcrossLines(mlir::Value tensor, const Dim& own, mlir::Value other, const Dim& others) {
  const Dim depth = ShapeOf(other).back();
  return {.type = ElementOf(other),
          .rows = own,
          .depth = depth,
          .columns = others,
          .depth_last = !LiesAlongDepth(other),
          .depth_run = depth,
          .lhs_moves = MovesOnly(tensor),
          .rhs_moves = MovesOnly(other)};
}

MatmulShape OverLines(const Dim& own, mlir::Value tensor, const Dim& lines) {
  return {.type = ElementOf(tensor),
          .rows = own,
          .depth = lines,
          .columns = ShapeOf(tensor).back(),
          .depth_last = LiesAlongDepth(tensor),
          .depth_run = lines,
          .rhs_moves = MovesOnly(tensor)};
}

}  // namespace ingot::cuda
