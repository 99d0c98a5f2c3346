// Matmuls, convolutions and their gradients. A block has one tile. Its sums pass through shared
// memory, so that the epilogue runs along rows. With few tiles, the depth is divided into parts,
// whose sums a second round adds up (split-K).

#include <array>

#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/libraries/contraction_call.h"
#include "compiler/codegen/cuda/matmuls.h"
#include "compiler/codegen/cuda/parts.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/tile.h"
#include "compiler/codegen/kernel_source.h"
#include "formats/abi/cuda_abi.h"

namespace ingot::cuda {
namespace {

// The largest tile that leaves enough blocks, and is not mostly empty.
Tile ChooseTile(const Matmuls& matmuls, const std::optional<LibraryCall>& call) {
  const MatmulShape& shape = matmuls.shape;
  // A library that needs the weights widened leaves the kernel only a few rows, as in decoding.
  const int64_t typical_rows = call && call->prepares ? 1 : Typical(shape.rows);
  constexpr auto kSizes =
      std::to_array<std::pair<int64_t, int64_t>>({{64, 128}, {64, 64}, {64, 32}, {32, 32}});
  const bool is_fast = !shape.lhs_is_scattered &&
                       LanesFor(shape.type, shape.depth_run) * ByteSize(shape.type) == kVectorBytes;
  const int64_t most_sums = ByteSize(shape.type) == 8                ? 1024
                            : UsesTensorCores(shape.type) && is_fast ? 8192
                                                                     : 4096;
  for (const auto [rows, columns] : kSizes) {
    const Dim blocks = matmuls.count * CeilDiv(shape.rows, rows) * CeilDiv(shape.columns, columns);
    if (rows * columns <= most_sums && Typical(blocks) >= kEnoughBlocks &&
        2 * typical_rows > rows && (columns == 32 || 2 * Typical(shape.columns) > columns)) {
      return Tile::Deepest(shape, rows, columns);
    }
  }
  return Tile::Deepest(shape, 16, 32);
}

class ContractionEmitter : public Emitter {
 public:
  explicit ContractionEmitter(KernelOp kernel)
      : result_(AnchorsOf(kernel).front()->getResult(0)),
        matmuls_(Matmuls::Of(result_.getDefiningOp())),
        call_(DescribeContraction(kernel)),
        tile_(ChooseTile(matmuls_, call_)),
        tiles_{matmuls_.count, CeilDiv(tile_.shape.rows, tile_.rows()),
               CeilDiv(tile_.shape.columns, tile_.columns())},
        parts_(PartsFor(kernel, Product(tiles_), 1, tile_.steps())) {}

  Launch launch() const override {
    Launch launch{parts_ * Product(tiles_), kBlockThreads,
                  std::max(tile_.end(), tile_.Sums().end())};
    if (parts_ == 1) return launch;
    launch.rounds = Min(parts_, 2);
    launch.scratch_bytes =
        IsAtLeast(parts_, 2) * parts_ * Product(ShapeOf(result_)) * ByteSize(tile_.Sums().type);
    launch.hoisted = {parts_};
    return launch;
  }

  std::optional<LibraryCall> library_call() const override { return call_; }

  void Emit(Code& code) override {
    if (call_ && call_->prepares)
      code.InRound(kPreparingRound, [&] { PrepareContraction(code, *call_); });
    const Dim parts = parts_ == 1 ? 1 : code.Hoisted(parts_);
    const Index place = code.PlaceOfBlock(Join({Shape{parts}, tiles_}));
    const Dim& part = place[0];
    const Dim& matrix = place[1];
    const auto multiply = [&] {
      const auto bound = [&](const Dim& number) { return FloorDiv(number * tile_.steps(), parts); };
      const std::string sums = tile_.Multiply(
          code, place[2], place[3],
          [&](Elements& elements, const Dim& row, const Dim& k) {
            return matmuls_.lhs(elements, matrix, row, k);
          },
          [&](Elements& elements, const Dim& k, const Dim& column) {
            return matmuls_.rhs(elements, matrix, k, column);
          },
          parts == 1 ? std::nullopt
                     : std::optional(std::pair(code.Let(bound(part), tile_.steps() + 1),
                                               code.Let(bound(part + 1), tile_.steps() + 1))));
      code.Line("{}.Save({});", sums, tile_.Sums().pointer());
      code.Line("Barrier();");
    };
    if (parts == 1) {
      multiply();
    } else {
      code.Line("if (round == 1 && {} > 0) return;", code.Of(part));
      code.If("round == 0", multiply);
    }
    const MatmulShape& shape = tile_.shape;
    tile_.Sums().Drain(code, {shape.rows, shape.columns, place[2], place[3]},
                       [&](Elements& elements, const Dim& row, const Dim& column, auto load) {
                         const Dim offset = (matrix * shape.rows + row) * shape.columns + column -
                                            Code::Lane(tile_.Sums().lanes);
                         const Val sums = parts == 1 ? load() : JoinParts(code, part, offset, load);
                         elements.Finish(result_, matmuls_.place(matrix, row, column), sums);
                       });
  }

 private:
  // The whole sums of a vector. A block that has only a part of them stores that, and goes on to
  // its next vector.
  Val JoinParts(Code& code, const Dim& part, const Dim& offset, llvm::function_ref<Val()> load) {
    const Panel panel = tile_.Sums();
    const Dim parts = code.Hoisted(parts_);
    const Dim stride = Product(ShapeOf(result_));
    const Val sums = code.Declare(panel.type, panel.lanes);
    code.If("round == 0", [&] {
      code.Assign(sums, load().Lane());
      code.If(code.Of(parts) + " > 1", [&] {
        code.Store(Code::Scratch(panel.type), part * stride + offset, sums);
        code.Line("continue;");
      });
    });
    code.Scope("else", [&] {
      code.Loop(0, parts, 1, 4, [&](const Dim& each) {
        Accumulate(
            code, Fn::kAdd, sums,
            code.Load(Code::Scratch(panel.type), each * stride + offset, panel.type, panel.lanes),
            panel.lanes);
      });
    });
    return sums;
  }

  mlir::Value result_;
  Matmuls matmuls_;
  std::optional<LibraryCall> call_;
  Tile tile_;
  Shape tiles_;  // [matrices, down, across]
  Dim parts_;
};

}  // namespace

std::unique_ptr<Emitter> MakeContractionEmitter(KernelOp kernel) {
  return std::make_unique<ContractionEmitter>(kernel);
}

}  // namespace ingot::cuda
