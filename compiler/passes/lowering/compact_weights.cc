#include "compiler/passes/lowering/compact_weights.h"

#include <bit>

#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;

// A factor that fewer rows share would take as much memory as the integers save.
constexpr int64_t kLeastBlock = 16;

bool IsNarrow(Value value) {
  return ElementOf(value) == ElementType::kI8 || ElementOf(value) == ElementType::kU8;
}

bool HasFourBits(Value integers) {
  while (IsView(integers.getDefiningOp())) integers = integers.getDefiningOp()->getOperand(0);
  MapOp masked = DefiningMap(integers, Fn::kAnd);
  const std::optional<HostTensor> mask = masked ? SplatOf(masked.getOperand(1)) : std::nullopt;
  return mask && mask->Get<int64_t>(0) == 15;
}

// Whether the element at `index` is the same for all values of `position`.
bool IsRepeated(Value value, const Index& index, const Dim& position) {
  if (llvm::none_of(index, [&](const Dim& part) { return part.DependsOn(position); })) return true;
  mlir::Operation* op = value.getDefiningOp();
  if (IsView(op)) {
    return IsRepeated(op->getOperand(0), mlir::cast<IndexMapOp>(op).Sources(index)[0].index,
                      position);
  }
  return mlir::isa<MapOp>(op) && llvm::all_of(op->getOperands(), [&](Value input) {
           return IsRepeated(input, index, position);
         });
}

// A tensor on the way to the matrix, which may have its two axes the other way round.
struct OrientedValue {
  OrientedValue Operand(Value operand) const { return {operand, is_transposed}; }
  const Dim& rows() const { return ShapeOf(value)[is_transposed ? 1 : 0]; }
  const Dim& columns() const { return ShapeOf(value)[is_transposed ? 0 : 1]; }

  OrientedValue Untransposed() const {
    auto transpose = value.getDefiningOp<TransposeOp>();
    return transpose ? OrientedValue{transpose.getInput(), !is_transposed}.Untransposed() : *this;
  }

  // How many consecutive rows are equal, if that is worth having, and otherwise 1.
  int64_t Block() const {
    const int64_t count = rows().constant();
    for (int64_t block = count; block >= kLeastBlock; block = std::bit_floor<uint64_t>(block - 1)) {
      if (count % block != 0) continue;
      const Dim within = Dim::Position("within", block);
      Index index = {Dim::Position("block", count / block) * block + within,
                     Dim::Position("column", columns())};
      if (is_transposed) std::swap(index[0], index[1]);
      if (IsRepeated(value, index, within)) return block;
    }
    return 1;
  }

  // The operation, if the kernel is to compute it.
  MapOp Widening() const {
    auto map = value.getDefiningOp<MapOp>();
    if (!map || ElementOf(map) != ElementType::kF32) return {};
    if (map.getFn() == Fn::kCast)
      return IsNarrow(map.getOperand(0)) && !SplatOf(map.getOperand(0)) ? map : MapOp();
    return llvm::is_contained({Fn::kAdd, Fn::kSub, Fn::kMul}, map.getFn()) && Block() == 1
               ? map
               : MapOp();
  }

  bool IsCompact() const {
    const OrientedValue part = Untransposed();
    MapOp map = part.Widening();
    if (!map) return IsNarrow(value) || part.Block() > 1;
    return llvm::all_of(map.getInputs(),
                        [&](Value input) { return part.Operand(input).IsCompact(); });
  }

  Value value;
  bool is_transposed = false;
};

// Builds each part as panels: [1, panels, rows, width].
class Packer {
 public:
  Packer(GraphBuilder& graph, int64_t width, Shape shape)
      : graph_(graph), width_(width), shape_(std::move(shape)) {}

  Value Pack(OrientedValue part) {
    part = part.Untransposed();
    if (const std::optional<HostTensor> splat = SplatOf(part.value)) {
      return graph_.Broadcast(graph_.Constant(*splat), shape_);
    }
    if (MapOp map = part.Widening()) {
      return map.Reapply(graph_, llvm::map_to_vector(map.getInputs(), [&](Value input) {
                           return Pack(part.Operand(input));
                         }));
    }
    const Value matrix = part.is_transposed ? graph_.Transpose(part.value, {1, 0}) : part.value;
    if (const int64_t block = part.Block(); block > 1) {
      return Merged(Stored(EveryNth(matrix, block, 0)), block);
    }
    return HasFourBits(matrix) ? Paired(matrix) : Stored(matrix);
  }

  // Of all that lies between `value` and what is stored.
  void MarkWidening(Value value) const {
    if (stored_.contains(value) || SplatOf(value)) return;
    kWidensAttribute.Set(value.getDefiningOp(), graph_.getUnitAttr());
    for (const Value operand : value.getDefiningOp()->getOperands()) MarkWidening(operand);
  }

 private:
  Value EveryNth(Value matrix, int64_t step, int64_t first) {
    return graph_.SliceAxis(matrix, 0, first, FloorDiv(ShapeOf(matrix)[0], step), step);
  }

  Value Stored(Value matrix) {
    const Value panels = graph_.Packed(matrix, 0, 1, width_).getDefiningOp<UnpackOp>().getInput();
    stored_.insert(panels);
    return panels;
  }

  // Each row of `panels` as `count` of them.
  Value Repeated(Value panels, int64_t count) {
    Shape shape = ShapeOf(panels);
    shape.insert(shape.begin() + 3, count);
    return graph_.Broadcast(graph_.InsertAxis(panels, 3), shape);
  }

  Value Merged(Value panels, int64_t count) {
    return graph_.Reshape(Repeated(panels, count), shape_);
  }

  // Two rows share a byte. They part in 32 bits, since vectors of bytes have no shifts.
  Value Paired(Value matrix) {
    const Term bytes = Term(graph_, EveryNth(matrix, 2, 1)) * 16.0 + EveryNth(matrix, 2, 0);
    const Term words = Term(graph_, Repeated(Stored(bytes), 2)).As(ElementType::kI32);
    const Term shifts =
        Term(graph_, graph_.InsertAxis(graph_.Iota(2), 1)).As(ElementType::kI32) * 4.0;
    return graph_.Reshape(words.Apply(Fn::kShiftRight, shifts).Apply(Fn::kAnd, 15.0), shape_);
  }

  GraphBuilder& graph_;
  int64_t width_;
  Shape shape_;
  llvm::DenseSet<Value> stored_;
};

}  // namespace

bool IsQuantized(Value matrix) {
  const Shape& shape = ShapeOf(matrix);
  if (shape.size() != 2 || !IsStatic(shape) || Product(shape) == 0 ||
      Mod(shape[0], kLeastBlock) != 0)
    return false;
  const OrientedValue whole = OrientedValue{matrix}.Untransposed();
  return whole.Widening() && whole.Block() == 1 && whole.IsCompact();
}

Value PackCompactly(Value matrix, int64_t width, GraphBuilder& graph) {
  auto unpack = graph.Packed(matrix, 0, 1, width).getDefiningOp<UnpackOp>();
  GraphBuilder before(unpack);
  Packer packer(before, width, ShapeOf(unpack.getInput()));
  unpack.setOperand(packer.Pack({matrix}));
  packer.MarkWidening(unpack.getInput());
  return unpack;
}

}  // namespace ingot
