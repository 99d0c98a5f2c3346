// Matmuls, and convolutions as matmuls whose left-hand side is read tap by tap. A block
// has one tile. Its sums pass through shared memory, so that the epilogue runs along rows.

#include <array>

#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/taps.h"
#include "compiler/codegen/cuda/tile.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cuda {
namespace {

using mlir::Value;

// The largest tile that leaves enough blocks, and is not mostly empty.
Tile ChooseTile(const MatmulShape& shape, const Dim& matrices) {
  constexpr auto kSizes =
      std::to_array<std::pair<int64_t, int64_t>>({{64, 128}, {64, 64}, {64, 32}, {32, 32}});
  const bool is_fast = LanesFor(shape.type, shape.depth_run) * ByteSize(shape.type) == kVectorBytes;
  const int64_t most_sums = ByteSize(shape.type) == 8                ? 1024
                            : UsesTensorCores(shape.type) && is_fast ? 8192
                                                                     : 4096;
  for (const auto [rows, columns] : kSizes) {
    const Dim blocks = matrices * CeilDiv(shape.rows, rows) * CeilDiv(shape.columns, columns);
    if (rows * columns <= most_sums && Typical(blocks) >= kEnoughBlocks &&
        2 * Typical(shape.rows) > rows && (columns == 32 || 2 * Typical(shape.columns) > columns)) {
      return Tile::Deepest(shape, rows, columns);
    }
  }
  return Tile::Deepest(shape, 16, 32);
}

class ContractionEmitter : public Emitter {
 public:
  explicit ContractionEmitter(KernelOp kernel)
      : op_(AnchorsOf(kernel).front()),
        conv_(mlir::dyn_cast<ConvOp>(op_)),
        lhs_(op_->getOperand(0)),
        rhs_(op_->getOperand(1)),
        result_(op_->getResult(0)) {
    const Dims rhs = ShapeOf(rhs_);
    const size_t batch_rank = conv_ ? 0 : mlir::cast<DotOp>(op_).batch().size();
    const int64_t groups = conv_ ? static_cast<int64_t>(conv_.getGroups()) : 1;
    batch_ = rhs.first(batch_rank);
    depth_ = rhs.first(rhs.size() - 1).subspan(batch_rank);
    rows_ = Dims(ShapeOf(result_)).first(RankOf(result_) - 1).subspan(batch_rank);
    const Dim matrices = Product(batch_) * groups;
    tile_ = ChooseTile({.type = ElementOf(result_),
                        .rows = Product(rows_),
                        .depth = Product(depth_),
                        .columns = FloorDiv(rhs.back(), groups),
                        .depth_last = conv_ || LiesAlongDepth(rhs_),
                        .depth_run = depth_.back()},
                       matrices);
    tiles_ = {matrices, CeilDiv(tile_.shape.rows, tile_.rows()),
              CeilDiv(tile_.shape.columns, tile_.columns())};
  }

  Launch launch() const override {
    return {Product(tiles_), kBlockThreads, std::max(tile_.rhs.end(), tile_.Sums().end())};
  }

  void Emit(Code& code) override {
    Index place;
    for (const auto [position, count] : llvm::zip(Delinearize(code.block(), tiles_), tiles_)) {
      place.push_back(code.Let(position, count));
    }
    const Index batch = Delinearize(place[0], batch_);
    const Dim group = conv_ ? place[0] : 0;
    const Dim first_column = group * tile_.shape.columns;

    const auto read_lhs = [&](Elements& elements, const Dim& row, const Dim& k) {
      const Index outer = Delinearize(row, rows_);
      const Index tap = Delinearize(k, depth_);
      if (!conv_) return elements.Compute(lhs_, Join({batch, outer, tap}));
      return ReadTap(elements, lhs_, conv_.window(), outer, tap, group * depth_.back() + tap.back(),
                     Zero(ElementOf(lhs_)));
    };
    const auto read_rhs = [&](Elements& elements, const Dim& k, const Dim& column) {
      return elements.Compute(rhs_,
                              Join({batch, Delinearize(k, depth_), Index{first_column + column}}));
    };
    const std::string sums = tile_.Multiply(code, place[1], place[2], read_lhs, read_rhs);

    const Panel saved = tile_.Sums();
    code.Line("{}.Save({});", sums, saved.pointer());
    code.Line("Barrier();");
    saved.Drain(code, {tile_.shape.rows, tile_.shape.columns, place[1], place[2]},
                [&](Elements& elements, const Dim& row, const Dim& column, const Val& vector) {
                  elements.Finish(
                      result_, Join({batch, Delinearize(row, rows_), Index{first_column + column}}),
                      vector);
                });
  }

 private:
  mlir::Operation* op_;
  ConvOp conv_;
  Value lhs_;
  Value rhs_;
  Value result_;
  Dims batch_;
  Dims rows_;
  Dims depth_;
  Tile tile_;
  Shape tiles_;  // [matrices or groups, down, across]
};

}  // namespace

std::unique_ptr<Emitter> MakeContractionEmitter(KernelOp kernel) {
  return std::make_unique<ContractionEmitter>(kernel);
}

}  // namespace ingot::cuda
