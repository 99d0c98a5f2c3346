#include "compiler/codegen/access.h"

#include <set>

#include "ops/reads.h"

namespace ingot {

Location Locate(mlir::Value tensor, Index index) {
  while (mlir::Operation* view = tensor.getDefiningOp()) {
    ElementSource source = ReadsOf(view, index).front();
    tensor = source.tensor;
    index = std::move(source.index);
  }
  return {mlir::cast<mlir::BlockArgument>(tensor), Linearize(index, ShapeOf(tensor))};
}

int64_t CountScatteredReads(mlir::Value tensor, const Index& index, const Dim& position,
                            int64_t widest_stride) {
  int64_t count = 0;
  std::set<std::pair<const void*, Index>> seen;
  for (std::vector<ElementSource> reads = {{tensor, index}}; !reads.empty();) {
    const ElementSource read = std::move(reads.back());
    reads.pop_back();
    if (!seen.emplace(read.tensor.getAsOpaquePointer(), read.index).second) continue;
    // Codes lie in the order of the elements that they stand for.
    if (mlir::Operation* op = read.tensor.getDefiningOp();
        op != nullptr && !mlir::isa<DequantizeOp>(op)) {
      for (ElementSource& source : ReadsOf(op, read.index)) {
        count += llvm::count_if(source.guards,
                                [&](const Dim& guard) { return !guard.StrideOf(position); });
        reads.push_back(std::move(source));
      }
    } else {
      const std::optional<Dim> stride =
          Linearize(read.index, ShapeOf(read.tensor)).StrideOf(position);
      if (!stride || !stride->is_constant() || stride->constant() < 0 ||
          stride->constant() > widest_stride)
        ++count;
    }
  }
  return count;
}

bool VariesAlong(mlir::Value tensor, const Index& index, const Dim& position) {
  if (position.is_constant()) return false;
  const auto has_position = [&](const Dim& dim) { return dim.DependsOn(position); };
  std::set<std::pair<const void*, Index>> seen;
  for (std::vector<ElementSource> reads = {{tensor, index}}; !reads.empty();) {
    const ElementSource read = std::move(reads.back());
    reads.pop_back();
    if (llvm::any_of(read.guards, has_position)) return true;
    if (!seen.emplace(read.tensor.getAsOpaquePointer(), read.index).second) continue;
    mlir::Operation* op = read.tensor.getDefiningOp();
    if (op != nullptr && op->getNumOperands() > 0) {
      llvm::append_range(reads, ReadsOf(op, read.index));
    } else if (llvm::any_of(read.index, has_position)) {
      return true;
    }
  }
  return false;
}

bool MovesOnly(mlir::Value tensor) {
  mlir::Operation* op = tensor.getDefiningOp();
  if (op == nullptr || SplatOf(tensor)) return true;
  if (auto gather = mlir::dyn_cast<GatherOp>(op)) return MovesOnly(gather.getInput());
  return mlir::isa<IndexMapOp>(op) && llvm::all_of(op->getOperands(), MovesOnly);
}

Index InBatch(AttentionOp attention, mlir::Value tensor, const Dim& batch, const Dim& line,
              Dims last) {
  const Dims lines =
      Dims(ShapeOf(tensor)).first(RankOf(tensor) - last.size()).subspan(attention.batch().size());
  return Join({Delinearize(batch, attention.batch()), Delinearize(line, lines), last});
}

std::vector<Placement> TraceEpilogue(mlir::Value anchor, const Index& index) {
  std::vector<Placement> trace = {{anchor, index}};
  for (mlir::Operation& op : anchor.getParentBlock()->without_terminator()) {
    const auto arrived = llvm::find_if(trace, [&](const Placement& placed) {
      return llvm::is_contained(op.getOperands(), placed.tensor);
    });
    if (arrived == trace.end() || mlir::isa<InsertOp, ConvOp>(op)) continue;
    auto move = mlir::dyn_cast<IndexMapOp>(op);
    trace.push_back({op.getResult(0), move ? *move.Destination(arrived->index) : arrived->index});
  }
  return trace;
}

}  // namespace ingot
