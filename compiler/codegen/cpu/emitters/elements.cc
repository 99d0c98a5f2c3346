#include "compiler/codegen/cpu/emitters/elements.h"

#include "compiler/codegen/cpu/emitters/streams.h"
#include "compiler/codegen/cpu/emitters/uneven_loads.h"
#include "compiler/codegen/cpu/language/functions.h"
#include "compiler/codegen/cpu/language/halves.h"
#include "compiler/codegen/kernel_source.h"
#include "ops/reads.h"

namespace ingot::cpu {
namespace {

using mlir::Value;

// A null mask has every lane set.
Val Both(Val a, Val b) {
  if (!a || !b) return a ? a : b;
  return a & b;
}

// Whether the anchor's sums are rounded in an order of their own anyway, so that its epilogue may
// be.
bool HasSums(KernelOp kernel) {
  return kernel.getAnchor() == Anchor::kContraction || kernel.getAnchor() == Anchor::kWindow;
}

bool IsOnlyInSmoothFunctions(Value tensor) {
  using enum Fn;
  return llvm::all_of(tensor.getUsers(), [](mlir::Operation* user) {
    auto map = mlir::dyn_cast<MapOp>(user);
    if (map &&
        !llvm::is_contained({kAdd, kSub, kMul, kDiv, kMax, kMin, kTanh, kSigmoid, kGelu, kGeluTanh},
                            map.getFn()))
      return false;
    return llvm::all_of(user->getResults(), IsOnlyInSmoothFunctions);
  });
}

// Whether the indices are a view of an `iota` that cannot leave an axis of `extent`.
bool CountsWithin(Value indices, const Dim& extent) {
  while (IsView(indices.getDefiningOp())) indices = indices.getDefiningOp()->getOperand(0);
  return indices.getDefiningOp<IotaOp>() && IsKnownAtMost(ShapeOf(indices)[0], extent);
}

}  // namespace

Elements::Elements(Code& code, KernelOp kernel, const Lanes& lanes, const Dim& extent)
    : code_(code), kernel_(kernel), lanes_(lanes), position_(Dim::Position("lanes", extent)) {
  if (lanes.count == 1) position_ = lanes.first;
}

// Indices are simplified while the position is known to lie inside its axis, which masked-off lanes
// do not. Only then is it split into the first lane's position and each lane's number.
Dim Elements::InLanes(const Dim& dim) {
  if (lanes_.count == 1) return dim;
  return dim.Substitute(position_, lanes_.first + code_.LaneNumbers(lanes_.count));
}

Address Elements::AddressOfLanes(Address base, const Dim& offset) {
  const Dim each = InLanes(offset);
  const Dim lane = code_.LaneNumbers(lanes_.count);
  if (!code_.IsVector(each - lane)) return code_.At(base, each - lane);
  // Lanes that share an address still need one each, lest all be masked off and it be stray.
  return code_.At(base, code_.IsVector(each)
                            ? each
                            : code_.Bind(code_.Evaluate(each).Spread(lanes_.count), INT64_MAX));
}

Elements Elements::Restricted(Val mask) const {
  Elements inside = *this;
  inside.lanes_.mask = mask;
  return inside;
}

Val Elements::Compute(Value tensor, const Index& index) {
  return Walk(tensor, index).Spread(lanes_.count);
}

Val Elements::ComputeIf(Dims guards, Value tensor, const Index& index, Val otherwise) {
  return Choose({{tensor, index, Join({guards})}}, otherwise).Spread(lanes_.count);
}

Val Elements::Scalar(const HostTensor& scalar) { return EmitScalar(code_, scalar); }

Val Elements::Load(mlir::BlockArgument operand, const Dim& offset) {
  const Address base = code_.Buffer(operand.getArgNumber(), ElementOf(operand));
  if (only_prefetches_) {
    code_.Prefetch(code_.At(base, offset));
    return ZeroOf(ElementOf(operand));
  }
  const bool may_stray = lanes_.mask && offset.DependsOn(position_);
  if (!may_stray && !code_.IsVector(InLanes(offset))) {
    const Address address = code_.At(base, InLanes(offset));
    return kernel_.getTies() ? code_.Load(address) : code_.LoadInvariant(address, 1);
  }
  if (const Dim each = InLanes(offset);
      code_.IsVector(each) && code_.IsVector(each - code_.LaneNumbers(lanes_.count))) {
    return LoadUneven(code_, base, each, lanes_);
  }
  return LoadOperand(code_, kernel_, operand, AddressOfLanes(base, offset), lanes_);
}

Val Elements::Apply(Fn fn, ElementType from, ElementType to, llvm::ArrayRef<Val> operands) {
  if (fn == Fn::kAdd && HasSums(kernel_)) {
    for (const size_t side : {0, 1}) {
      if (const Val fused = FuseProduct(operands[side], operands[1 - side]))
        return Round(fused, to);
    }
  }
  return EmitMap(code_, fn, from, to, operands);
}

// The store rounds, so sums need no rounding before it unless something tells the difference.
ElementType Elements::HeldAs(Value tensor) {
  auto map = tensor.getDefiningOp<MapOp>();
  const bool stays_wide = ElementOf(tensor) == ElementType::kBF16 && HasSums(kernel_) &&
                          IsOnlyInSmoothFunctions(tensor) && !(map && map.getFn() == Fn::kBitcast);
  return stays_wide ? ElementType::kF32 : ElementOf(tensor);
}

Val Elements::Round(const Val& elements, ElementType type) {
  return RoundTo(elements, type, code_.target());
}

Val Elements::Branch(Dims guards, Sources sources, const Val& otherwise) {
  const ElementSource& source = sources.front();
  Val holds;
  for (const Dim& guard : guards) {
    // A boundary between whole vectors leaves the lanes out of the quotient.
    const Dim coarse = FloorDiv(InLanes(guard), lanes_.count);
    holds =
        Both(holds, code_.IsNonNegative(code_.IsVector(coarse) || !code_.IsVector(InLanes(guard))
                                            ? InLanes(guard)
                                            : coarse));
  }

  const auto first = [&](Val mask) {
    return State{Restricted(mask).Walk(source.tensor, source.index)};
  };
  const auto rest = [&](Val mask) {
    return State{Restricted(mask).Choose(sources.drop_front(), otherwise)};
  };
  if (holds.lanes() == 1) {
    return code_.If(
        holds, [&] { return first(lanes_.mask); }, [&] { return rest(lanes_.mask); })[0];
  }
  // A branch that no lane takes is skipped: its scalar loads could be stray.
  const auto where = [&](Val mask, const auto& branch) {
    return code_.If(Any(mask), [&] { return branch(mask); }, [&] { return State{otherwise}; })[0];
  };
  const Val taken = where(Both(lanes_.mask, holds), first);
  return Select(holds, taken, where(Both(lanes_.mask, ~holds), rest));
}

Elements::LookedUp Elements::LookUp(mlir::Operation* op, mlir::ValueRange indices,
                                    const Index& index, Dims extents) {
  const std::vector<mlir::Operation*> checks = ChecksOf(kernel_);
  const int64_t check = llvm::find(checks, op) - checks.begin();
  Index looked_up;
  Val failed = code_.Integer(0, ElementType::kBool);
  for (const auto [part, extent] : llvm::zip(indices, extents)) {
    const Val given = Walk(part, index);
    if (CountsWithin(part, extent)) {
      looked_up.push_back(code_.Bind(given, extent));
      continue;
    }
    const Val size = code_.Evaluate(extent);
    const Val negative = Less(given, 0);
    const Val wrapped = Select(negative, given + size, given);
    const Val outside = Both(LessEqual(size, wrapped, /*is_signed=*/false),
                             lanes_.mask && given.lanes() > 1 ? lanes_.mask : Val());
    const Val any_outside = Any(outside);
    code_.If(any_outside, [&] {
      const Val culprits = Select(outside, given, code_.Integer(INT64_MIN));
      code_.ReportFault(check, FoldLanes(culprits, AtLeast), extent);
    });
    failed = failed | any_outside;
    looked_up.push_back(code_.Bind(wrapped, extent));
  }
  return {looked_up, failed};
}

void Elements::Settle(Value tensor, const Index& index, Dims open, Settled& settled) {
  mlir::Operation* op = tensor.getDefiningOp();
  if (op == nullptr) return;
  auto gather = mlir::dyn_cast<GatherOp>(op);
  if (!gather) {
    for (const ElementSource& source : ReadsOf(op, index)) {
      if (source.guards.empty()) Settle(source.tensor, source.index, open, settled);
    }
    return;
  }
  const Index lookup = gather.LookupIndex(index);
  const auto is_open = [&](const Dim& part) {
    return llvm::any_of(open, [&](const Dim& p) { return !p.is_constant() && part.DependsOn(p); });
  };
  const Dims extents = Dims(ShapeOf(gather.getInput())).subspan(gather.getAxis());
  if (llvm::any_of(lookup, is_open) || !IsKnownAtMost(1, Product(extents))) return;
  auto [places, failed] = LookUp(op, gather.getIndices(), lookup, extents);
  for (auto [place, extent] : llvm::zip(places, extents)) {
    place = code_.Bind(Select(failed, code_.Integer(0), code_.Evaluate(place)), extent);
  }
  settled[{op, lookup}] = places;
}

void Elements::Prefetch(Value tensor, const Index& index) const {
  Elements ahead(code_, kernel_);
  ahead.settled_ = settled_;
  ahead.only_prefetches_ = true;
  ahead.Walk(tensor, index);
}

Val Elements::Gather(GatherOp op, const Index& index) {
  if (const std::pair key(op.getOperation(), op.LookupIndex(index));
      settled_ != nullptr && settled_->contains(key)) {
    return Walk(op.getInput(), op.InputIndex(index, settled_->at(key)));
  }
  if (only_prefetches_) return ZeroOf(ElementOf(op));
  const auto [looked_up, failed] = LookUp(op, op.getIndices(), op.LookupIndex(index),
                                          Dims(ShapeOf(op.getInput())).subspan(op.getAxis()));
  return code_.If(
      failed, [&] { return State{code_.Number(ElementOf(op), 0)}; },
      [&] {
        return State{Restricted(lanes_.mask).Walk(op.getInput(), op.InputIndex(index, looked_up))};
      })[0];
}

Address Elements::AddressInResult(unsigned result, const Index& index) {
  const Value tensor = kernel_.getResult(result);
  const Address base = code_.Buffer(kernel_.getNumOperands() + result, ElementOf(tensor));
  return AddressOfLanes(base, Linearize(index, ShapeOf(tensor)));
}

void Elements::Finish(Value anchor, const Index& index, Val elements) {
  for (const auto& [result, place, finished] : WalkResults(kernel_, anchor, index, elements)) {
    const Dim offset = Linearize(place, ShapeOf(kernel_.getResult(result)));
    StoreResult(code_, kernel_, result, AddressInResult(result, place),
                InLanes(offset) - code_.LaneNumbers(lanes_.count), finished.Spread(lanes_.count),
                lanes_.mask);
  }
}

Val Elements::Advance(Value anchor, const Index& index, Val elements, Value tensor) {
  const Val held = WalkEpilogue(TraceEpilogue(anchor, index), elements).at(tensor);
  return Round(held, ElementOf(tensor)).Spread(lanes_.count);
}

Val Elements::Stored(const Index& index) {
  return code_.Load(AddressInResult(0, index), lanes_.count, lanes_.mask);
}

}  // namespace ingot::cpu
