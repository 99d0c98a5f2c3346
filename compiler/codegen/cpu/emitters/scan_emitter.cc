// Scans. A task is one row, an element at a time. Where it is the rows that lie side by side in
// memory, as in a scan down the columns of a matrix, a task has a row in each lane of a few
// vectors.

#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/functions.h"
#include "ops/reads.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kVectorsPerTask = 16;

// The axis along which vectors can run, if the scan's own is not in order.
std::optional<size_t> AxisAcrossRows(mlir::Value input) {
  const Shape& shape = ShapeOf(input);
  const Index index = Positions("i", shape);
  if (CountScatteredReads(input, index, index.back()) == 0) return std::nullopt;
  for (size_t axis = shape.size() - 1; axis-- > 0;) {
    if (shape[axis] != 1 && CountScatteredReads(input, index, index[axis]) == 0) return axis;
  }
  return std::nullopt;
}

class ScanEmitter : public Emitter {
 public:
  ScanEmitter(KernelOp kernel, ScanOp scan, const Target& target)
      : kernel_(kernel),
        scan_(scan),
        type_(ComputeType(ElementOf(scan))),
        // A running sum in f32 would drift, and at last stall.
        wide_(IsFloat(type_) && scan.getFn() == Fn::kAdd ? ElementType::kF64 : type_),
        shape_(ShapeOf(scan)),
        across_(AxisAcrossRows(scan.getInput())),
        lanes_(across_ ? target.Lanes() : 1),
        tasks_(shape_.begin(), shape_.end() - 1) {
    if (across_) tasks_[*across_] = CeilDiv(shape_[*across_], kVectorsPerTask * lanes_);
  }

  Launch launch() const override {
    return {.tasks = Product(tasks_),
            .scratch_bytes = kVectorsPerTask * lanes_ * ByteSize(wide_),
            .cycles = CeilDiv(Product(shape_), lanes_) * (3 + PointwiseInstructions(kernel_))};
  }

  void EmitTask(Code& code, const Dim& task) override {
    Index index = Join({code.Split(task, tasks_), Index(1)});
    const Val identity = EmitScalar(code, IdentityOf(scan_.getFn(), wide_));
    if (across_) return EmitAcrossRows(code, index, identity);
    code.Loop(shape_.back(), {identity}, [&](const Dim& position, const State& total) {
      Elements elements(code, kernel_);
      index.back() = position;
      return State{Advance(code, elements, index, total[0])};
    });
  }

 private:
  // The totals so far are in scratch memory.
  void EmitAcrossRows(Code& code, Index index, Val identity) {
    const Dim block = index[*across_];
    const Dim& rows = shape_[*across_];
    const Address totals = code.Scratch(0, wide_);
    code.Loop(kVectorsPerTask, [&](const Dim& vector) {
      code.Store(code.At(totals, vector * lanes_), identity.Spread(lanes_));
    });
    code.Loop(shape_.back(), [&](const Dim& position) {
      code.BlockLoop(rows, lanes_, block, kVectorsPerTask, [&](const Lanes& lanes) {
        Elements elements(code, kernel_, lanes, rows);
        index[*across_] = elements.position();
        index.back() = position;
        const Address total = code.At(totals, lanes.first - block * kVectorsPerTask * lanes_);
        code.Store(total, Advance(code, elements, index, code.Load(total, lanes_)));
      });
    });
  }

  // Takes in the elements at `index`, stores their results, and gives the new total.
  Val Advance(Code& code, Elements& elements, const Index& index, Val total) {
    const auto cast = [&](Val value, ElementType from, ElementType to) {
      return from == to ? value : EmitCast(code, value, from, to);
    };
    const Val term = cast(elements.Compute(scan_.getInput(), index), type_, wide_);
    const Val next = EmitFn(code, scan_.getFn(), wide_, {total, term});
    elements.Finish(scan_, index, cast(next, wide_, type_));
    return next;
  }

  KernelOp kernel_;
  ScanOp scan_;
  ElementType type_;
  ElementType wide_;
  Shape shape_;
  std::optional<size_t> across_;
  int64_t lanes_;
  Shape tasks_;
};

}  // namespace

std::unique_ptr<Emitter> MakeScanEmitter(KernelOp kernel, const Target& target) {
  auto scan = mlir::dyn_cast<ScanOp>(AnchorsOf(kernel).front());
  return scan ? std::make_unique<ScanEmitter>(kernel, scan, target) : nullptr;
}

}  // namespace ingot::cpu
