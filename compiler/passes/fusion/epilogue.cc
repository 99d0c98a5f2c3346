// The search follows one element of the anchor through its users, earliest first. The paths may
// fork, as in x * sigmoid(x), but it ends in one result: so the epilogue ends at the last operation
// at which they have all joined again.

#include "compiler/passes/fusion/epilogue.h"

#include <map>

#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

// Keeps kernels quick to compile.
constexpr size_t kLongestEpilogue = 48;

// Where `user` puts the element that its operands hold at `places`, or why it cannot be fused.
Result<Index> Follow(Operation* user, const llvm::DenseMap<Value, Index>& places,
                     const Dim& column) {
  if (mlir::isa<mlir::func::ReturnOp>(user)) return Failed("the result is an output");
  if (mlir::isa<MapOp>(user)) {
    std::vector<Index> arriving;
    for (const Value operand : user->getOperands()) {
      if (places.contains(operand)) arriving.push_back(places.at(operand));
    }
    if (!llvm::all_equal(arriving)) {
      return Failed("a user combines different elements of the result");
    }
    return arriving.front();
  }
  if (!mlir::isa<GraphOp, KernelOp>(user) || mlir::isa<AppendOp>(user)) {
    return Failed("the runtime reads the result");
  }
  if (!IsPointwise(user)) return Failed("a user belongs to a kernel of its own");
  auto move = mlir::dyn_cast<IndexMapOp>(user);
  const auto place = places.find(user->getOperand(0));
  const std::optional<Index> destination =
      move && place != places.end() ? move.Destination(place->second) : std::nullopt;
  if (!destination) {
    return Failed("a {} does not use each element once", user->getName().stripDialect().str());
  }
  if (!IsContiguous(*destination, ShapeOf(user->getResult(0)), column)) {
    return Failed("a transpose would scatter the stores");
  }
  return *destination;
}

// The position along which the anchor's vectors run. A CPU scans a transposed tensor across its
// rows.
Dim VectorPosition(Operation* anchor, const Index& place, const TargetDescription& target) {
  if (place.empty()) return 0;
  const bool scans =
      mlir::isa<ScanOp>(anchor) && target.workers == TargetDescription::Workers::kThreads;
  auto transpose = scans ? anchor->getOperand(0).getDefiningOp<TransposeOp>() : nullptr;
  if (!transpose) return place.back();
  const llvm::ArrayRef<int64_t> order = transpose.getPermutation();
  return place[llvm::find(order, std::ssize(order) - 1) - order.begin()];
}

// Whether every reader of `value` can compute it as it goes.
bool IsReadByElement(Value value) {
  return llvm::all_of(value.getUses(), [](mlir::OpOperand& use) {
    if (auto kernel = mlir::dyn_cast<KernelOp>(use.getOwner())) {
      return IsReadByElement(kernel.getBody()->getArgument(use.getOperandNumber()));
    }
    return mlir::isa<MapOp>(use.getOwner()) || MayWidenImage(use.getOwner());
  });
}

}  // namespace

bool WidensBytes(Operation* op) {
  auto map = mlir::dyn_cast_or_null<MapOp>(op);
  if (!map || !IsFloat(ElementOf(map))) return false;
  if (map.getFn() == Fn::kCast) return ByteSize(ElementOf(map.getOperand(0))) == 1;
  return (map.getFn() == Fn::kSub || map.getFn() == Fn::kMul) && SplatOf(map.getOperand(1)) &&
         WidensBytes(map.getOperand(0).getDefiningOp());
}

bool MayWidenImage(Operation* anchor) {
  auto conv = mlir::dyn_cast<ConvOp>(anchor);
  return conv ? conv.IsDepthwise() : mlir::isa<PoolOp>(anchor);
}

Epilogue FindEpilogue(Operation* anchor, const Order& order, const TargetDescription& target) {
  if (mlir::isa<ScatterOp, SortOp>(anchor)) return {{anchor}, "an element may be written again"};
  if (IsAlgorithm(anchor)) return {{anchor}, "an algorithm has a kernel to itself"};
  if (mlir::isa<QuantizeOp>(anchor))
    return {{anchor}, "a matmul reads the result as a packed operand"};
  Index place = Positions("i", ShapeOf(anchor->getResult(0)));
  const Dim column = VectorPosition(anchor, place, target);
  llvm::DenseMap<Value, Index> places;
  std::map<int64_t, Operation*> waiting;
  Epilogue epilogue{{}, "the epilogue is as long as it may be"};
  size_t joined = 0;
  for (Operation* next = anchor; epilogue.group.size() < kLongestEpilogue;) {
    epilogue.group.push_back(next);
    places[next->getResult(0)] = place;
    if (waiting.empty()) joined = epilogue.group.size();
    for (Operation* user : next->getUsers()) waiting[order[user]] = user;

    next = waiting.extract(waiting.begin()).mapped();
    const Result<Index> followed = Follow(next, places, column);
    if (!followed.ok()) {
      epilogue.stop = followed.status().message();
      break;
    }
    place = *followed;
  }
  epilogue.group.resize(joined);
  if (IsReadByElement(epilogue.group.back()->getResult(0))) {
    for (; epilogue.group.size() > 1 && WidensBytes(epilogue.group.back());
         epilogue.group.pop_back()) {
      epilogue.stop = "its readers widen the bytes";
    }
  }
  return epilogue;
}

}  // namespace ingot
