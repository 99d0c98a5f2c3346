// Sorts, and top-k. device/sorting.cuh has the algorithm.

#include "compiler/codegen/cuda/elements.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/sorting.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cuda {
namespace {

class SortEmitter : public Emitter {
 public:
  explicit SortEmitter(KernelOp kernel)
      : op_(mlir::cast<SortOp>(AnchorsOf(kernel).front())),
        rows_(Dims(ShapeOf(op_)).first(RankOf(op_) - 1)),
        sorting_{ByteSize(ElementOf(op_.getInput())) == 8 ? ElementType::kU64 : ElementType::kU32,
                 Product(rows_), ShapeOf(op_.getInput()).back()} {}

  Launch launch() const override { return sorting_.launch(); }

  void Emit(Code& code) override {
    const auto index_of = [&](std::string_view last, const Dim& extent) {
      const Index row = Delinearize(code.Bind("row", sorting_.rows), rows_);
      return Join({row, Index{code.Bind(last, extent)}});
    };
    const Dim kept = ShapeOf(op_).back();
    code.Lambda("key_of", "i64 row, i64 position", [&] {
      const Val element =
          Elements(code, 1).Compute(op_.getInput(), index_of("position", sorting_.length));
      code.Line("return SortKey<{}, {}>({});", Name(sorting_.key), op_.getDescending(),
                element.Wide());
    });
    code.Lambda("emit", std::format("i64 row, i64 place, Entry<{}> entry", Name(sorting_.key)),
                [&] {
                  Elements(code, 1).Finish(op_, index_of("place", kept),
                                           code.Define(ElementType::kI64, 1, "entry.number"));
                });
    sorting_.Declare(code, kept);
    code.Line("sorter.Run(round, key_of, emit);");
  }

 private:
  SortOp op_;
  Dims rows_;
  Sorting sorting_;
};

}  // namespace

std::unique_ptr<Emitter> MakeSortEmitter(KernelOp kernel) {
  return std::make_unique<SortEmitter>(kernel);
}

}  // namespace ingot::cuda
