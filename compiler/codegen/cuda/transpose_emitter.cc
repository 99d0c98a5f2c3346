// Kernels with no anchor, in which a tensor lies in memory down the result's columns. A block reads
// a square of it that way into shared memory, and then computes the result along its rows.

#include <optional>

#include "compiler/codegen/access.h"
#include "compiler/codegen/cuda/elements.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"
#include "llvm/ADT/SetVector.h"

namespace ingot::cuda {
namespace {

using mlir::Value;

// With a shorter side, most threads of a square would idle.
constexpr int64_t kShortestSide = 8;

// A shape as a batch of matrices.
struct Matrices {
  Index At(const Dim& matrix, const Dim& row, const Dim& column) const {
    return Join({Delinearize(matrix, batch), Delinearize(row, rows), Delinearize(column, columns)});
  }

  Dims batch;
  Dims rows;
  Dims columns;
};

// The part of `tensor`, itself or an operand of its `map`s, that is best read down the columns.
Value FindTransposed(Value tensor, const Matrices& matrices) {
  const Dim row = Dim::Position("row", Product(matrices.rows));
  const Dim column = Dim::Position("column", Product(matrices.columns));
  const Index index = matrices.At(Dim::Position("matrix", Product(matrices.batch)), row, column);
  llvm::SetVector<Value> candidates;
  candidates.insert(tensor);
  for (size_t i = 0; i < candidates.size(); ++i) {
    const Value candidate = candidates[i];
    if (CountScatteredReads(candidate, index, column) == 0) continue;
    if (CountScatteredReads(candidate, index, row) == 0 &&
        !candidate.getDefiningOp<BroadcastOp>()) {
      return candidate;
    }
    if (auto map = candidate.getDefiningOp<MapOp>()) candidates.insert_range(map.getInputs());
  }
  return {};
}

class TransposeEmitter : public Emitter {
 public:
  TransposeEmitter(Value root, Value transposed, const Matrices& matrices)
      : root_(root),
        transposed_(transposed),
        type_(ElementOf(transposed)),
        matrices_(matrices),
        rows_(Product(matrices.rows)),
        columns_(Product(matrices.columns)),
        side_(Typical(Product(ShapeOf(root))) >= 16 * kEnoughThreads ? 64 : 32),
        pitch_(side_ + std::max<int64_t>(4 / ByteSize(type_), 1)),
        squares_{Product(matrices.batch), CeilDiv(rows_, side_), CeilDiv(columns_, side_)} {}

  Launch launch() const override {
    return {Product(squares_), 4 * side_, side_ * pitch_ * ByteSize(type_)};
  }

  void Emit(Code& code) override {
    const Index square = Delinearize(code.block(), squares_);
    const std::string memory = std::format("Shared<{}>(0)", Name(type_));
    Sweep(code, {square[2], columns_}, {square[1], rows_},
          [&](Elements& elements, const Place& column, const Place& row, int64_t lanes) {
            const Val read =
                elements.Compute(transposed_, matrices_.At(square[0], row.whole, column.whole));
            code.EachLane(lanes, [&] {
              code.Store(memory, row.local * pitch_ + column.local, {read.Lane(), type_});
            });
          });
    code.Line("Barrier();");
    Sweep(code, {square[1], rows_}, {square[2], columns_},
          [&](Elements& elements, const Place& row, const Place& column, int64_t lanes) {
            const Val staged = code.Declare(type_, lanes);
            code.EachLane(lanes, [&] {
              const Val one = code.Load(memory, row.local * pitch_ + column.local, type_, 1);
              code.Line("{} = {};", staged.Lane(), one.name);
            });
            const Index index = matrices_.At(square[0], row.whole, column.whole);
            elements.Provide(transposed_, index, staged);
            elements.Finish(root_, index, elements.Compute(root_, index));
          });
  }

 private:
  struct Axis {
    Dim square;
    Dim extent;
  };
  // A position in the square, and the same in the matrix.
  struct Place {
    Dim local;
    Dim whole;
  };

  // Covers the square with vectors along `fast`.
  void Sweep(Code& code, const Axis& slow, const Axis& fast,
             llvm::function_ref<void(Elements&, const Place&, const Place&, int64_t)> body) {
    const int64_t lanes = LanesFor(type_, fast.extent);
    const int64_t across = side_ / lanes;
    const int64_t down = launch().threads / across;
    const Dim vector = Mod(code.thread(), across);
    code.IfBelow(fast.square * across + vector, FloorDiv(fast.extent, lanes), [&](const Dim& x) {
      code.Unrolled(side_ / down, [&](const Dim& turn) {
        const Dim line = turn * down + FloorDiv(code.thread(), across);
        code.IfBelow(slow.square * side_ + line, slow.extent, [&](const Dim& y) {
          Elements elements(code, lanes);
          body(elements, {line, y}, {elements.Along(vector), elements.Along(x)}, lanes);
        });
      });
    });
  }

  Value root_;
  Value transposed_;
  ElementType type_;
  Matrices matrices_;
  Dim rows_;
  Dim columns_;
  int64_t side_;
  int64_t pitch_;
  Shape squares_;
};

}  // namespace

std::unique_ptr<Emitter> MakeTransposeEmitter(KernelOp kernel) {
  Value root = kernel.Computed();
  if (auto reshape = root.getDefiningOp<ReshapeOp>()) root = reshape.getInput();
  const Dims shape = ShapeOf(root);
  const Index index = Positions("i", shape);
  if (index.empty() || CountScatteredReads(root, index, index.back()) == 0) return nullptr;
  for (size_t end = shape.size(); end-- > 1;) {
    for (size_t begin = 0; begin < end; ++begin) {
      const Matrices matrices{shape.first(begin), shape.first(end).subspan(begin),
                              shape.subspan(end)};
      if (std::min(Typical(Product(matrices.rows)), Typical(Product(matrices.columns))) <
          kShortestSide) {
        continue;
      }
      if (const Value transposed = FindTransposed(root, matrices)) {
        return std::make_unique<TransposeEmitter>(root, transposed, matrices);
      }
    }
  }
  return nullptr;
}

}  // namespace ingot::cuda
