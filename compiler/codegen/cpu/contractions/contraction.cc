#include "compiler/codegen/cpu/contractions/contraction.h"

#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/language/amx.h"

namespace ingot::cpu {

namespace {

constexpr int64_t kLongestUnrolledRow = 48;
constexpr int64_t kWidePadding = 8;  // At both ends together.

}  // namespace

Contraction::Contraction(mlir::Operation* anchor) : anchor_(anchor) {
  const Dims output = ShapeOf(result());
  const Dims rhs = ShapeOf(anchor->getOperand(1));
  if (auto conv = mlir::dyn_cast<ConvOp>(anchor)) {
    window_ = conv.window();
    batches = static_cast<int64_t>(conv.getGroups());
    columns = FloorDiv(output.back(), batches);
  } else {
    batch_shape_ = mlir::cast<DotOp>(anchor).batch();
    batches = Product(batch_shape_);
    columns = output.back();
  }
  row_shape_ = output.first(output.size() - 1).subspan(batch_shape_.size());
  rows = Product(row_shape_);
  depth = ShapeOf(packed()).end()[-2];
  if (depth != rhs.end()[-2]) per_word_ = 4 / ByteSize(ElementOf(packed()));
  tap_shape_ = rhs.first(rhs.size() - 2).subspan(batch_shape_.size());
  taps = Product(tap_shape_);
}

mlir::Value Contraction::packed() const {
  mlir::Operation* op = anchor_->getOperand(1).getDefiningOp();
  while (IsView(op)) op = op->getOperand(0).getDefiningOp();
  return mlir::cast<UnpackOp>(op).getInput();
}

bool Contraction::IsAnchorOf(KernelOp kernel) {
  return kernel.getAnchor() == Anchor::kContraction &&
         mlir::isa<DotOp, ConvOp>(AnchorsOf(kernel).front());
}

std::optional<ElementType> Contraction::in_words() const {
  return per_word_ > 1 ? std::optional(ElementOf(lhs())) : std::nullopt;
}

Tile Contraction::TileFor(const Target& target) const {
  return Tile::Tallest(ShapeOf(packed()).back().constant() / per_word_, ElementOf(result()),
                       target);
}

std::optional<int64_t> Contraction::AmxStep(const Target& target) const {
  // With fewer rows, or shorter steps, vectors are as fast.
  constexpr int64_t kFewest = 4;
  if (!target.amx || !in_words() || in_words() == ElementType::kI16) return std::nullopt;
  if (IsKnownAtMost(rows, kFewest - 1) || !taps.is_constant()) return std::nullopt;
  for (int64_t step = amx::kSide; step >= kFewest; --step) {
    if (Mod(taps * depth, step) == 0) return step;
  }
  return std::nullopt;
}

Index Contraction::ResultIndex(const Dim& batch, const Dim& row, const Dim& column) const {
  const Dim channel = window_.empty() ? column : batch * columns + column;
  return Join({Delinearize(batch, batch_shape_), Delinearize(row, row_shape_), Index{channel}});
}

void Contraction::FinishRows(Code& code, KernelOp kernel, const Dim& batch, const Dim& panel,
                             const Dim& first_row, const Dim& count, Address sums) const {
  const Tile tile = TileFor(code.target());
  const Dim first = panel * tile.width();
  const auto finish = [&](const Dim& i, const Dim& row, Lanes lanes) {
    const Val some = code.Load(code.At(sums, i * tile.width() + lanes.first), lanes.count);
    lanes.first = first + lanes.first;
    Elements elements(code, kernel, lanes, columns);
    elements.Finish(result(), ResultIndex(batch, row, elements.position()), some);
  };
  // Unrolled along a row, a short epilogue keeps what it reads for each column in registers.
  const bool is_unrolled =
      Mod(columns, tile.width()) == 0 && PointwiseInstructions(kernel) <= kLongestUnrolledRow;
  code.Loop(count, [&](const Dim& i) {
    const Dim row = code.Let(first_row + i, rows);
    for (int64_t v = 0; is_unrolled && v < tile.vectors; ++v)
      finish(i, row, {v * tile.lanes, tile.lanes});
    if (is_unrolled) return;
    code.VectorLoop(Min(columns - first, tile.width()), tile.lanes,
                    [&](const Lanes& lanes) { finish(i, row, lanes); });
  });
}

Dim Contraction::DepthStride() const { return StrideAlong(lhs(), RankOf(lhs()) - 1); }

Address Contraction::AsRead(Address address) const {
  return {address.pointer, in_words() ? ElementType::kI32 : address.type};
}

Contraction::RowStart Contraction::StartRow(Code& code, const Dim& batch, const Dim& row) const {
  Index index = ResultIndex(batch, row, 0);
  index.back() = window_.empty() ? 0 : batch * depth * per_word_;
  index.resize(RankOf(lhs()));
  RowStart start;
  for (size_t axis = 0; axis < window_.size(); ++axis) {
    start.pixel.push_back(code.Let(index[axis + 1], row_shape_[axis + 1]));
    index[axis + 1] = window_[axis].InputPosition(index[axis + 1], Dim(0));
  }
  start.first_tap = AddressByStrides(code, lhs(), index);
  return start;
}

Val Contraction::IsInside(Code& code, const RowStart& start, const Dim& tap) const {
  const Index position = Delinearize(tap, tap_shape_);
  Val inside;
  for (const auto [i, axis] : llvm::enumerate(window_)) {
    if (axis.low + axis.high == 0) continue;
    // Taken as unsigned, a negative position is beyond the end too.
    const Val source = code.Evaluate(axis.InputPosition(start.pixel[i], position[i]));
    const Val fits = Less(source, code.Evaluate(ShapeOf(lhs())[i + 1]), /*is_signed=*/false);
    inside = inside ? inside & fits : fits;
  }
  return inside;
}

bool Contraction::HasWidePadding() const {
  return llvm::any_of(window_,
                      [](const WindowAxis& axis) { return axis.low + axis.high >= kWidePadding; });
}

Address Contraction::RowAt(Code& code, const RowStart& start, const Dim& tap) const {
  const Index position = Delinearize(tap, tap_shape_);
  Dim offset = 0;
  if (window_.empty()) {
    size_t axis = batch_shape_.size() + row_shape_.size();
    for (const Dim& along : position) offset = offset + along * StrideAlong(lhs(), axis++);
    return AsRead(code.At(start.first_tap, CancelRemainders(offset)));
  }
  for (const auto [i, axis] : llvm::enumerate(window_)) {
    offset = offset + position[i] * axis.dilation * StrideAlong(lhs(), i + 1);
  }
  Address row = AsRead(code.At(start.first_tap, offset));
  if (const Val inside = IsInside(code, start, tap)) {
    row.pointer = Select(inside, row.pointer, code.Zeros(depth.constant(), row.type).pointer);
  }
  return row;
}

}  // namespace ingot::cpu
