// Loops with an operand that lies across the result: it is contiguous along other axes than the
// last. A square of it is computed in vectors that run *down* those axes, and transposed in
// registers. The rest of the kernel then goes on in vectors that run *along* the last axes.

#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "llvm/ADT/SetVector.h"
#include "ops/graph_builder.h"
#include "ops/reads.h"

namespace ingot::cpu {
namespace {

using mlir::Value;

// The side of a task, in elements.
constexpr int64_t kTaskSide = 64;
// The kernel is unrolled for each row of a square.
constexpr int64_t kMostInstructions = 64;
constexpr int64_t kAliasingBytes = 2048;
constexpr int64_t kSecondLevelBytes = 2 << 20;

// Axes that are walked as one, outermost first.
struct Line {
  Sizes axes;

  Dim Length(const Shape& shape) const { return Product(Permute(shape, axes)); }
  void Place(const Dim& position, const Shape& shape, Index& index) const {
    for (const auto [axis, part] : llvm::zip(axes, Delinearize(position, Permute(shape, axes)))) {
      index[axis] = part;
    }
  }
  bool Suits(Value tensor) const {
    const Shape& shape = ShapeOf(tensor);
    const Dim position = Dim::Position("line", Length(shape));
    Index index = Positions("i", shape);
    Place(position, shape, index);
    return CountScatteredReads(tensor, index, position) == 0;
  }
};

// What the element-wise work at the end of a kernel is applied to.
std::vector<Value> OperandsOfMaps(Value result) {
  llvm::SetVector<Value> reached;
  reached.insert(result);
  std::vector<Value> operands;
  for (size_t i = 0; i < reached.size(); ++i) {
    auto map = reached[i].getDefiningOp<MapOp>();
    map ? reached.insert_range(map.getInputs()) : operands.push_back(reached[i]);
  }
  return operands;
}

// Axes before `end` down which `tensor` is contiguous, enough to fill a task if there are.
Line FindDown(Value tensor, int64_t end) {
  Line down;
  for (int64_t axis = end - 1; axis >= 0 && Typical(down.Length(ShapeOf(tensor))) < kTaskSide;
       --axis) {
    if (ShapeOf(tensor)[axis] == 1 || llvm::is_contained(down.axes, axis)) continue;
    Line longer = down;
    longer.axes.insert(longer.axes.begin(), axis);
    if (longer.Suits(tensor)) std::tie(down, axis) = std::pair(longer, end);
  }
  return down;
}

class TransposeEmitter : public Emitter {
 public:
  TransposeEmitter(KernelOp kernel, Value across, Line down, Line along, int64_t lanes)
      : kernel_(kernel),
        across_(across),
        shape_(ShapeOf(across)),
        down_(std::move(down)),
        along_(std::move(along)),
        lanes_(lanes) {
    for (int64_t axis = 0; axis < along_.axes.front(); ++axis) {
      if (!llvm::is_contained(down_.axes, axis)) outer_.axes.push_back(axis);
    }
    tasks_ = {outer_.Length(shape_), CeilDiv(along_.Length(shape_), kTaskSide),
              CeilDiv(down_.Length(shape_), kTaskSide)};
  }

  Launch launch() const override {
    return {.tasks = Product(tasks_),
            .cycles = CeilDiv(Product(shape_), lanes_) * (8 + PointwiseInstructions(kernel_))};
  }

  // Rows that lie a multiple of kAliasingBytes apart compete for the same few sets of the cache,
  // where each store then waits for the last.
  void EmitEntry(Code& code) override {
    Index below(shape_.size());
    below[down_.axes.back()] = 1;
    const int64_t bytes = ByteSize(ElementOf(kernel_.Computed()));
    if (lanes_ * bytes == kCacheLine &&
        Typical(Linearize(below, shape_) * bytes) % kAliasingBytes == 0) {
      code.set_smallest_uncached_result(kSecondLevelBytes);
    }
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index place = code.Split(task, tasks_);
    Index index(shape_.size());
    outer_.Place(place[0], shape_, index);
    const int64_t vectors = kTaskSide / lanes_;
    code.BlockLoop(down_.Length(shape_), lanes_, place[2], vectors, [&](const Lanes& rows) {
      code.BlockLoop(along_.Length(shape_), lanes_, place[1], vectors,
                     [&](const Lanes& columns) { EmitSquare(code, index, rows, columns); });
    });
  }

 private:
  void EmitSquare(Code& code, Index index, const Lanes& rows, const Lanes& columns) {
    const Dim height = down_.Length(shape_);
    const Dim width = along_.Length(shape_);
    std::vector<Val> square;
    for (int64_t i = 0; i < lanes_; ++i) {
      // Past the edge, the last column serves again.
      const Dim column = columns.mask ? Min(columns.first + i, width - 1) : columns.first + i;
      Elements elements(code, kernel_, rows, height);
      along_.Place(code.Let(column, width), shape_, index);
      down_.Place(elements.position(), shape_, index);
      square.push_back(elements.Compute(across_, index));
    }
    square = Transposed(square);
    for (int64_t i = 0; i < lanes_; ++i) {
      const auto finish = [&] {
        Elements elements(code, kernel_, columns, width);
        down_.Place(code.Let(rows.first + i, height), shape_, index);
        along_.Place(elements.position(), shape_, index);
        elements.Provide(across_, index, square[i]);
        elements.Finish(kernel_.Computed(), index, elements.Compute(kernel_.Computed(), index));
      };
      rows.mask ? code.If(code.IsNonNegative(height - 1 - rows.first - i), finish) : finish();
    }
  }

  KernelOp kernel_;
  Value across_;
  Shape shape_;
  Line down_;
  Line along_;
  Line outer_;
  int64_t lanes_;
  Shape tasks_;
};

}  // namespace

std::unique_ptr<Emitter> MakeTransposeEmitter(KernelOp kernel, const Target& target) {
  const Shape& shape = ShapeOf(kernel.Computed());
  int64_t last = std::ssize(shape) - 1;
  while (last > 0 && shape[last] == 1) --last;
  if (last < 1 || Product(shape) == 0 || PointwiseInstructions(kernel) > kMostInstructions) {
    return nullptr;
  }
  Line along{AxisRange(last, std::ssize(shape))};
  std::vector<Value> operands = OperandsOfMaps(kernel.Computed());
  const auto suits = [&](Value operand) { return along.Suits(operand); };
  const auto found = llvm::find_if_not(operands, suits);
  if (found == operands.end()) return nullptr;
  const Value across = *found;
  operands.erase(found);
  const Line down = FindDown(across, last);
  const int64_t lanes = target.Lanes();
  if (Typical(down.Length(shape)) < lanes) return nullptr;

  // A longer line leaves fewer squares partly empty.
  for (int64_t axis = last - 1; axis > std::ranges::max(down.axes); --axis) {
    if (Mod(along.Length(shape), lanes) == 0) break;
    along.axes.insert(along.axes.begin(), axis);
    if (llvm::all_of(operands, suits)) continue;
    along.axes.erase(along.axes.begin());
    break;
  }
  if (2 * Typical(along.Length(shape)) < lanes) return nullptr;
  return std::make_unique<TransposeEmitter>(kernel, across, down, along, lanes);
}

}  // namespace ingot::cpu
