// Loops that end in a `pack`. In the result's order they would read one cache line of every row,
// panel after panel. A task is a few rows of several panels instead.

#include "compiler/codegen/access.h"
#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/words.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kRowsPerTask = 16;
constexpr int64_t kPanelsPerTask = 32;

class PackEmitter : public Emitter {
 public:
  PackEmitter(KernelOp kernel, PackOp pack, const Target& target)
      : kernel_(kernel), pack_(pack), lanes_(target.Lanes()) {
    const Dims shape = ShapeOf(pack);
    outer_ = shape.first(pack.getBatchRank() + 1);
    panels_ = shape[outer_.size()];
    rows_ = shape.first(shape.size() - 1).subspan(outer_.size() + 1);
    tasks_ = {Product(outer_), CeilDiv(Product(rows_), kRowsPerTask),
              CeilDiv(panels_, kPanelsPerTask)};
  }

  Launch launch() const override {
    return {.tasks = Product(tasks_),
            .cycles = CeilDiv(Product(ShapeOf(pack_)), lanes_) * PointwiseInstructions(kernel_)};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index place = code.Split(task, tasks_);
    const Index outer = Delinearize(place[0], outer_);
    const Dim width = ShapeOf(pack_).back();
    code.BlockLoop(panels_, 1, place[2], kPanelsPerTask, [&](const Lanes& panel) {
      const Index start = Join({outer, Index{code.Let(panel.first, panels_)}});
      code.BlockLoop(Product(rows_), 1, place[1], kRowsPerTask, [&](const Lanes& row) {
        const Index line = Join({start, Delinearize(code.Let(row.first, Product(rows_)), rows_)});
        if (TakesPairs()) return EmitPairs(code, line);
        code.VectorLoop(width, lanes_, [&](const Lanes& lanes) {
          Elements elements(code, kernel_, lanes, width);
          const Index index = Join({line, Index{elements.position()}});
          elements.Finish(pack_, index, elements.Compute(pack_, index));
        });
      });
    });
  }

 private:
  // Whether the panels hold words of bf16 whose halves are each best read on their own.
  bool TakesPairs() {
    const Shape& shape = ShapeOf(pack_);
    if (ElementOf(pack_) != ElementType::kBF16 || kernel_.Yielded().size() != 1 ||
        kernel_.Yielded().front() != pack_ || Mod(shape.back(), 2 * lanes_) != 0)
      return false;
    Index index = Positions("i", shape);
    const int64_t whole = CountScatteredReads(pack_, index, index.back());
    const Dim word = Dim::Position("word", FloorDiv(shape.back(), 2));
    index.back() = 2 * word;
    return CountScatteredReads(pack_, index, word) < whole;
  }

  void EmitPairs(Code& code, const Index& line) {
    const Dim words = FloorDiv(ShapeOf(pack_).back(), 2);
    const Address start = code.At(code.Buffer(kernel_.getNumOperands(), ElementType::kBF16),
                                  Linearize(Join({line, Index{0}}), ShapeOf(pack_)));
    code.VectorLoop(words, lanes_, [&](const Lanes& lanes) {
      Elements elements(code, kernel_, lanes, words);
      const Val low = elements.Compute(pack_, Join({line, Index{2 * elements.position()}}));
      const Val high = elements.Compute(pack_, Join({line, Index{2 * elements.position() + 1}}));
      code.Store(code.At({start.pointer, ElementType::kI32}, lanes.first),
                 Interleave(low, high, code.target()));
    });
  }
  KernelOp kernel_;
  mlir::Value pack_;
  int64_t lanes_;
  Dims outer_;  // Batches and groups.
  Dim panels_;
  Dims rows_;
  Shape tasks_;
};

}  // namespace

std::unique_ptr<Emitter> MakePackEmitter(KernelOp kernel, const Target& target) {
  auto pack = kernel.Computed().getDefiningOp<PackOp>();
  return pack ? std::make_unique<PackEmitter>(kernel, pack, target) : nullptr;
}

}  // namespace ingot::cpu
