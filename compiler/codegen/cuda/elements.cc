#include "compiler/codegen/cuda/elements.h"

#include "compiler/codegen/access.h"
#include "compiler/codegen/kernel_source.h"
#include "llvm/ADT/StringExtras.h"

namespace ingot::cuda {

using mlir::Value;

Val Zero(ElementType type) { return {std::format("{}{{}}", Name(type)), type}; }

Val Constant(const HostTensor& scalar) {
  return {Narrowed(scalar.type(), Literal(scalar)), scalar.type()};
}

Val Elements::Compute(Value tensor, const Index& index) {
  Val& elements = computed_[{tensor.getAsOpaquePointer(), index}];
  if (elements.name.empty()) elements = ComputeOnce(tensor, index);
  return elements;
}

Val Elements::ComputeIf(Dims guards, Value tensor, const Index& index, const Val& otherwise) {
  return Choose({{tensor, index, Join({guards})}}, otherwise);
}

void Elements::Provide(Value tensor, const Index& index, const Val& elements) {
  computed_[{tensor.getAsOpaquePointer(), index}] = elements;
}

Val Elements::ComputeOnce(Value tensor, const Index& index) {
  const ElementType type = ElementOf(tensor);
  // Only code that never runs asks for an element of an empty tensor.
  if (Product(ShapeOf(tensor)) == 0) return Zero(type);
  if (auto operand = mlir::dyn_cast<mlir::BlockArgument>(tensor)) {
    return Load(operand, Linearize(index, ShapeOf(tensor)));
  }
  mlir::Operation* op = tensor.getDefiningOp();
  if (auto map = mlir::dyn_cast<MapOp>(op)) return Map(map, index);
  if (auto move = mlir::dyn_cast<IndexMapOp>(op)) return Choose(move.Sources(index), Zero(type));
  if (auto gather = mlir::dyn_cast<GatherOp>(op)) return Gather(gather, index);
  if (auto dim = mlir::dyn_cast<DimOp>(op))
    return code_.Define(type, 1, code_.Of(dim.getValue()[0]));
  if (!mlir::isa<IotaOp>(op)) return Constant(*SplatOf(tensor));
  if (!index[0].DependsOn(lane_)) return code_.Define(type, 1, code_.Of(index[0]));
  return LaneByLane(type, [&](Elements& single) { return single.Compute(tensor, index); });
}

bool Elements::IsVector(const Dim& offset) const {
  return offset.StrideOf(lane_) == Dim(1) && Mod(offset - lane_, lanes_) == 0;
}

Val Elements::LaneByLane(ElementType type, llvm::function_ref<Val(Elements&)> compute) {
  const Val vector = code_.Declare(type, lanes_);
  code_.EachLane(lanes_, [&] {
    Elements single(code_, 1);
    const Val element = compute(single);
    code_.Line("{} = {};", vector.Lane(), element.Lane());
  });
  return vector;
}

Val Elements::Load(mlir::BlockArgument operand, const Dim& offset) {
  const std::string base = Code::Operand(operand.getArgNumber());
  const ElementType type = ElementOf(operand);
  if (!offset.DependsOn(lane_)) return code_.Load(base, offset, type, 1);
  if (IsVector(offset)) return code_.Load(base, offset - lane_, type, lanes_);
  return LaneByLane(type, [&](Elements& single) { return single.Load(operand, offset); });
}

Val Elements::Map(MapOp op, const Index& index) {
  int64_t lanes = 1;
  std::vector<std::string> arguments;
  for (const Value input : op.getInputs()) {
    const Val argument = Compute(input, index);
    lanes = std::max(lanes, argument.lanes);
    arguments.push_back(argument.Wide());
  }
  const ElementType type = ElementOf(op);
  std::string function = FunctionName(op.getFn());
  if (op.getFn() == Fn::kCast) function += std::format("<{}>", Name(ComputeType(type)));
  return code_.Define(type, lanes,
                      Narrowed(type, std::format("{}({})", function, llvm::join(arguments, ", "))));
}

Val Elements::Choose(llvm::ArrayRef<ElementSource> sources, const Val& otherwise) {
  if (sources.empty()) return otherwise;
  const ElementSource& source = sources.front();
  std::vector<Dim> open;
  for (const Dim& guard : source.guards) {
    if (IsKnownAtMost(guard, -1)) return Choose(sources.drop_front(), otherwise);
    if (IsKnownAtMost(0, guard)) continue;
    // A boundary between whole vectors leaves the lanes out of the quotient.
    open.push_back(guard.DependsOn(lane_) ? FloorDiv(guard, lanes_) : guard);
  }
  if (open.empty()) return Compute(source.tensor, source.index);
  if (llvm::any_of(open, [&](const Dim& guard) { return guard.DependsOn(lane_); })) {
    return LaneByLane(otherwise.type,
                      [&](Elements& single) { return single.Choose(sources, otherwise); });
  }

  const Val chosen = code_.Declare(otherwise.type, lanes_);
  const auto holds =
      llvm::map_to_vector(open, [&](const Dim& guard) { return code_.Of(guard) + " >= 0"; });
  code_.If(llvm::join(holds, " && "), [&] {
    code_.Assign(chosen, Elements(*this).Compute(source.tensor, source.index).Lane());
  });
  code_.Scope("else", [&] {
    code_.Assign(chosen, Elements(*this).Choose(sources.drop_front(), otherwise).Lane());
  });
  return chosen;
}

Val Elements::Gather(GatherOp op, const Index& index) {
  const Index lookup = op.LookupIndex(index);
  if (llvm::any_of(lookup, [&](const Dim& position) { return position.DependsOn(lane_); })) {
    return LaneByLane(ElementOf(op), [&](Elements& single) { return single.Gather(op, index); });
  }
  const std::vector<GatherOp> checks = ChecksOf(code_.kernel());
  const int64_t check = llvm::find(checks, op) - checks.begin() + 1;
  const Dims extents = Dims(ShapeOf(op.getInput())).subspan(op.getAxis());
  std::vector<std::string> places;
  for (const auto [indices, extent] : llvm::zip(op.getIndices(), extents)) {
    const Val given = Elements(code_, 1).Compute(indices, lookup);
    const std::string place =
        std::format("CheckIndex({}, {}, {}, fault)", given.name, code_.Of(extent), check);
    places.push_back(code_.Define(ElementType::kI64, 1, place).name);
  }
  const Val found = code_.Declare(ElementOf(op), lanes_);
  code_.If(llvm::join(places, " >= 0 && ") + " >= 0", [&] {
    Index looked_up;
    for (const auto [place, extent] : llvm::zip(places, extents)) {
      looked_up.push_back(code_.Bind(place, extent));
    }
    code_.Assign(found,
                 Elements(*this).Compute(op.getInput(), op.InputIndex(index, looked_up)).Lane());
  });
  return found;
}

Val Elements::Follow(Value anchor, const Index& index, const Val& elements, Value end) {
  const ElementType type = ElementOf(anchor);
  Val latest = elements.type == type
                   ? elements
                   : code_.Define(type, elements.lanes, Narrowed(type, elements.Lane()));
  llvm::DenseMap<Value, Val> reached;
  for (const auto& [tensor, place] : TraceEpilogue(anchor, index, end)) {
    if (tensor != anchor) {
      latest = tensor.getDefiningOp<MapOp>() ? Compute(tensor, place)
                                             : reached.at(tensor.getDefiningOp()->getOperand(0));
    }
    Provide(tensor, place, reached[tensor] = latest);
  }
  return latest;
}

void Elements::Finish(Value anchor, const Index& index, const Val& elements) {
  const Value result = code_.kernel().Yielded();
  const Val finished = Follow(anchor, index, elements, result);
  const Dim offset = Linearize(TraceEpilogue(anchor, index, result).back().index, ShapeOf(result));
  if (IsVector(offset)) {
    return code_.Store(Code::kResult, offset - lane_, code_.Spread(finished, lanes_));
  }
  code_.EachLane(lanes_,
                 [&] { code_.Store(Code::kResult, offset, {finished.Lane(), finished.type}); });
}

}  // namespace ingot::cuda
