#include "compiler/codegen/cuda/libraries/pages.h"

#include <bit>

#include "compiler/codegen/cuda/elements.h"
#include "ops/reads.h"

namespace ingot::cuda {

std::optional<Pages> Pages::Of(mlir::Value tensor, const Dim& sequences, const Dim& heads) {
  Pages pages;
  pages.tensor_ = tensor;
  mlir::Operation* below = tensor.getDefiningOp();
  while (IsView(below)) below = below->getOperand(0).getDefiningOp();
  GatherOp gather = pages.gather_ = mlir::dyn_cast_or_null<GatherOp>(below);
  if (!gather || gather.getIndices().size() != 1) return std::nullopt;
  const Dim keys = ShapeOf(tensor).end()[-2];
  const Dim last = ShapeOf(tensor).back();
  const Dim all_pages = ShapeOf(gather.getInput())[gather.getAxis()];
  // A page is all that one index looks up.
  const Dim elements = Product(Dims(ShapeOf(gather.getInput())).first(gather.getAxis())) *
                       Product(Dims(ShapeOf(gather.getInput())).subspan(gather.getAxis() + 1));
  const Dim size = FloorDiv(elements, heads * last);
  if (!size.is_constant() || !std::has_single_bit(static_cast<uint64_t>(size.constant())) ||
      Mod(keys, size) != 0)
    return std::nullopt;
  pages.per_sequence_ = FloorDiv(keys, size);
  pages.sizes_ = {sequences, heads, pages.per_sequence_, size, last};

  const Shape cache = {all_pages, heads, 1, size, last};
  const Index in_cache = Positions("v", cache);
  const Index of_table = Positions("t", Shape{sequences, pages.per_sequence_});
  const Index index =
      pages.IndexOf({of_table[0], in_cache[1], of_table[1], in_cache[3], in_cache[4]});
  const auto depends = [](Dims dims, Dims positions) {
    return llvm::any_of(positions, [&](const Dim& position) {
      return !position.is_constant() &&
             llvm::any_of(dims, [&](const Dim& dim) { return dim.DependsOn(position); });
    });
  };
  const Index source = gather.InputIndex(index, Index{in_cache[0]});
  if (depends(gather.LookupIndex(index), in_cache) || depends(source, of_table))
    return std::nullopt;
  const std::optional<View> view = View::Of(gather.getInput(), cache, source);
  if (!view) return std::nullopt;
  pages.cache_ = *view;
  return pages;
}

Index Pages::IndexOf(const Index& at) const {
  ElementSource source{tensor_, Reindex(at, sizes_, ShapeOf(tensor_))};
  while (source.tensor != gather_)
    source = ReadsOf(source.tensor.getDefiningOp(), source.index).front();
  return source.index;
}

void Pages::LookUp(Code& code, const Dim& sequence, const Dim& page, Code::BodyAt body) const {
  IfLookedUp(code, gather_, gather_.getIndices(),
             gather_.LookupIndex(IndexOf({sequence, 0, page, 0, 0})), Dims(cache_.sizes).first(1),
             [&](const Index& place) { body(place[0]); });
}

}  // namespace ingot::cuda
