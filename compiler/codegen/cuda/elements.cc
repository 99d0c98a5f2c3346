#include "compiler/codegen/cuda/elements.h"

#include "base/text/join.h"
#include "compiler/codegen/access.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cuda {

using mlir::Value;

Val Zero(ElementType type) { return {std::format("{}{{}}", Name(type)), type}; }

Val Constant(const HostTensor& scalar) {
  return {Narrowed(scalar.type(), Literal(scalar)), scalar.type()};
}

Val Apply(Code& code, Fn fn, ElementType type, llvm::ArrayRef<Val> operands) {
  const int64_t lanes = std::ranges::max(operands, {}, &Val::lanes).lanes;
  if (fn == Fn::kBitcast) {
    return code.Define(type, lanes, std::format("Bitcast<{}>({})", Name(type), operands[0].Lane()));
  }
  const std::string to = fn == Fn::kCast ? std::format("<{}>", Name(ComputeType(type))) : "";
  const std::string call =
      std::format("{}{}({})", FunctionName(fn), to, Join(operands, ", ", &Val::Wide));
  return code.Define(type, lanes, Narrowed(type, call));
}

void IfLookedUp(Code& code, mlir::Operation* op, mlir::ValueRange indices, const Index& index,
                Dims extents, llvm::function_ref<void(const Index&)> body) {
  const std::vector<mlir::Operation*> checks = ChecksOf(code.kernel());
  const int64_t check = llvm::find(checks, op) - checks.begin() + 1;
  std::vector<std::string> places;
  for (const auto [part, extent] : llvm::zip(indices, extents)) {
    const Val given = Elements(code, 1).Compute(part, index);
    const std::string place =
        std::format("CheckIndex({}, {}, {}, fault)", given.name, code.Of(extent), check);
    places.push_back(code.Define(ElementType::kI64, 1, place).name);
  }
  code.If(Join(places, " >= 0 && ") + " >= 0", [&] {
    Index positions;
    for (const auto [place, extent] : llvm::zip(places, extents)) {
      positions.push_back(code.Bind(place, extent));
    }
    body(positions);
  });
}

Val Elements::ComputeIf(Dims guards, Value tensor, const Index& index, const Val& otherwise) {
  return Choose({{tensor, index, Join({guards})}}, otherwise);
}

Val Elements::ZeroOf(ElementType type) { return Zero(type); }

Val Elements::Scalar(const HostTensor& scalar) { return Constant(scalar); }

Val Elements::ValueOf(const Dim& dim) {
  if (!dim.DependsOn(lane_)) return code_.Define(ElementType::kI64, 1, code_.Of(dim));
  return LaneByLane(ElementType::kI64, [&](Elements& single) { return single.ValueOf(dim); });
}

Val Elements::Load(mlir::BlockArgument operand, const Dim& offset) {
  const std::string base = Code::Operand(operand.getArgNumber());
  if (!diversion_ || !IsVector(offset)) return Load(base, ElementOf(operand), offset);
  code_.Line("StartCopy({}, {}, {});", diversion_->first, base, code_.Of(offset - lane_));
  code_.Line("{} = true;", diversion_->second);
  return Zero(ElementOf(operand));
}

Val Elements::Apply(Fn fn, ElementType, ElementType to, llvm::ArrayRef<Val> operands) {
  return cuda::Apply(code_, fn, to, operands);
}

Val Elements::Round(const Val& elements, ElementType type) {
  if (elements.type == type) return elements;
  return code_.Define(type, elements.lanes, Narrowed(type, elements.Lane()));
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

Val Elements::Load(std::string_view base, ElementType type, const Dim& offset) {
  if (!offset.DependsOn(lane_)) return code_.Load(base, offset, type, 1);
  if (IsVector(offset)) return code_.Load(base, offset - lane_, type, lanes_);
  return LaneByLane(type, [&](Elements& single) { return single.Load(base, type, offset); });
}

Val Elements::Stored(const Index& index) {
  const Value result = code_.kernel().getResult(0);
  return Load(Code::Result(0), ElementOf(result), Linearize(index, ShapeOf(result)));
}

Val Elements::Branch(Dims guards, Sources sources, const Val& otherwise) {
  const ElementSource& source = sources.front();
  // A boundary between whole vectors leaves the lanes out of the quotient.
  const auto open = llvm::map_to_vector(guards, [&](const Dim& guard) {
    return guard.DependsOn(lane_) ? FloorDiv(guard, lanes_) : guard;
  });
  if (llvm::any_of(open, [&](const Dim& guard) { return guard.DependsOn(lane_); })) {
    return LaneByLane(otherwise.type,
                      [&](Elements& single) { return single.Choose(sources, otherwise); });
  }

  const Val chosen = code_.Declare(otherwise.type, lanes_);
  const auto holds =
      llvm::map_to_vector(open, [&](const Dim& guard) { return code_.Of(guard) + " >= 0"; });
  code_.If(Join(holds, " && "), [&] {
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
  const Dims extents = Dims(ShapeOf(op.getInput())).subspan(op.getAxis());
  const Val found = code_.Declare(ElementOf(op), lanes_);
  IfLookedUp(code_, op, op.getIndices(), lookup, extents, [&](const Index& place) {
    code_.Assign(found, Elements(*this).Compute(op.getInput(), op.InputIndex(index, place)).Lane());
  });
  return found;
}

// The codes of a vector arrive in one load, and are taken apart in registers.
Val Elements::Codes(DequantizeOp op, const Index& index) {
  const int64_t bytes = lanes_ / op.codes_per_byte();
  const auto has_lane = [&](const Dim& position) { return position.DependsOn(lane_); };
  if (bytes < 2 || !IsVector(index.back()) || llvm::any_of(llvm::drop_end(index), has_lane)) {
    return ElementWalk::Codes(op, index);
  }
  Elements packed(code_, bytes);
  Index place = index;
  place.back() = packed.Along(FloorDiv(index.back() - lane_, lanes_));
  const Val loaded = code_.Spread(packed.Compute(op.getCodes(), place), bytes);
  return code_.Define(ElementType::kF32, lanes_,
                      std::format("CodeOf<{}>({}, lane)", op.getBits(), loaded.name));
}

void Elements::Finish(Value anchor, const Index& index, const Val& elements) {
  for (const auto& [result, place, finished] :
       WalkResults(code_.kernel(), anchor, index, elements)) {
    const Dim offset = Linearize(place, ShapeOf(code_.kernel().getResult(result)));
    if (IsVector(offset)) {
      code_.Store(Code::Result(result), offset - lane_, code_.Spread(finished, lanes_));
      continue;
    }
    code_.EachLane(lanes_, [&] {
      code_.Store(Code::Result(result), offset, {finished.Lane(), finished.type});
    });
  }
}

}  // namespace ingot::cuda
