// The function, its positions and its control flow. Memory is in code_memory.cc.

#include "compiler/codegen/cpu/language/code.h"

#include <format>

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace ingot::cpu {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;  // NOLINT(readability-identifier-naming)
namespace scf = mlir::scf;

enum Parameter : uint8_t { kBuffers, kDimensions, kScratch, kFault, kBegin, kEnd };

llvm::SmallVector<mlir::Value> Unwrap(const State& state) {
  return llvm::map_to_vector(state, [](Val val) { return val.value(); });
}

}  // namespace

Code::Code(mlir::ModuleOp module, const std::string& name, Dims symbols, Target target)
    : module_(module),
      builder_(mlir::ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody())),
      target_(target) {
  const mlir::Type pointer = builder_.getType<LLVM::LLVMPointerType>();
  const mlir::Type i64 = builder_.getI64Type();
  auto function = builder_.create<LLVM::LLVMFuncOp>(
      name, LLVM::LLVMFunctionType::get(builder_.getType<LLVM::LLVMVoidType>(),
                                        {pointer, pointer, pointer, pointer, i64, i64}));
  entry_ = function.addEntryBlock(builder_);
  builder_.setInsertionPointToStart(entry_);
  builder_.setInsertionPoint(builder_.create<LLVM::ReturnOp>(mlir::ValueRange()));
  for (int64_t i = 0; i < std::ssize(symbols); ++i) {
    const Val value = Load(At({Argument(kDimensions), ElementType::kI64}, i));
    symbols_[symbols[i].AsSymbol()->name] = value;
  }
}

// Lasts while the body of a loop or a branch is emitted. What that computes is of no use after it.
class Code::Scope {
 public:
  explicit Scope(Code& code) : code_(code), guard_(code.builder_) {
    code_.computed_.emplace_back();
  }
  ~Scope() { code_.computed_.pop_back(); }

 private:
  Code& code_;
  mlir::OpBuilder::InsertionGuard guard_;
};

Val Code::Argument(unsigned position) { return Wrap(entry_->getArgument(position)); }

State Code::Wrap(mlir::ValueRange values) {
  State state;
  for (const mlir::Value value : values) state.push_back(Wrap(value));
  return state;
}

Address Code::Buffer(size_t position, ElementType type) {
  if (!buffers_.contains(position)) {
    const mlir::OpBuilder::InsertionGuard guard(builder_);
    builder_.setInsertionPointToStart(entry_);
    const Address slot =
        At({Argument(kBuffers), ElementType::kI64}, static_cast<int64_t>(position));
    buffers_[position] = Wrap(
        builder_.create<LLVM::LoadOp>(slot.pointer.element(), slot.pointer.value()).getResult());
  }
  return {buffers_[position], type};
}

Address Code::Scratch(const Dim& byte_offset, ElementType type) {
  return {At({Argument(kScratch), ElementType::kU8}, byte_offset).pointer, type};
}

void Code::ForEachTask(const Dim& tasks, llvm::function_ref<void(const Dim&)> body) {
  auto loop = builder_.create<scf::ForOp>(Argument(kBegin).value(), Argument(kEnd).value(),
                                          Integer(1).value());
  const Scope scope(*this);
  builder_.setInsertionPointToStart(loop.getBody());
  body(Bind(Wrap(loop.getInductionVar()), tasks));
}

Val Code::IsFirstOfCall(const Dim& task) { return Equal(Evaluate(task), Argument(kBegin)); }

void Code::ReportFault(int64_t check, Val index, const Dim& extent) {
  const Address fault{Argument(kFault), ElementType::kI64};
  Store(fault, Integer(check + 1));
  Store(At(fault, 1), index);
  const Val size = Evaluate(extent);
  Store(At(fault, 2), size);
}

mlir::Type Code::RegisterType(ElementType type) {
  if (type == ElementType::kBool) return builder_.getI1Type();
  if (type == ElementType::kF64) return builder_.getF64Type();
  if (IsFloat(type)) return builder_.getF32Type();
  return builder_.getIntegerType(8 * ByteSize(type));
}

Val Code::Number(ElementType type, double value) {
  if (!IsFloat(type)) return Integer(static_cast<int64_t>(value), type);
  return Wrap(builder_.create<arith::ConstantOp>(builder_.getFloatAttr(RegisterType(type), value))
                  .getResult());
}

Val Code::Integer(int64_t value, ElementType type) {
  const mlir::Type held = RegisterType(type);
  const llvm::APInt bits =
      llvm::APInt(64, value, /*isSigned=*/true).trunc(held.getIntOrFloatBitWidth());
  return Wrap(builder_.create<arith::ConstantOp>(builder_.getIntegerAttr(held, bits)).getResult());
}

Val Code::Evaluate(const Dim::Atom& atom) {
  using Kind = Dim::Atom::Kind;
  const Val lhs = Evaluate(atom.lhs);
  if (atom.kind == Kind::kMin) return AtMost(lhs, Evaluate(atom.rhs));
  if (atom.kind == Kind::kMax) return AtLeast(lhs, Evaluate(atom.rhs));
  // A divisor is zero only beside an empty tensor, where any quotient will do that does not trap.
  const Val divisor = Evaluate(Max(atom.rhs, 1));
  if (IsKnownAtMost(0, atom.lhs)) {
    return atom.kind == Kind::kMod ? lhs.Apply<arith::RemUIOp>(divisor)
                                   : lhs.Apply<arith::DivUIOp>(divisor);
  }
  const Val remainder = lhs.Apply<arith::RemSIOp>(divisor);
  const Val negative = Less(remainder, 0);
  if (atom.kind == Kind::kMod) return Select(negative, remainder + divisor, remainder);
  const Val quotient = lhs / divisor;
  return Select(negative, quotient - 1, quotient);
}

// An unrolled tile asks for the same positions many times, and LLVM is slow to merge the copies.
Val Code::Evaluate(const Dim& dim) {
  if (dim.is_constant()) return Integer(dim.constant());
  if (const Dim::Atom* symbol = dim.AsSymbol()) return symbols_.at(symbol->name);
  for (const std::map<Dim, Val>& scope : computed_) {
    if (const auto known = scope.find(dim); known != scope.end()) return known->second;
  }
  const Val value = dim.AsAtom() != nullptr ? Evaluate(*dim.AsAtom()) : EvaluateSum(dim);
  return computed_.back()[dim] = value;
}

Val Code::EvaluateSum(const Dim& dim) {
  if (dim.offset() != 0) {
    const Val variable = Evaluate(dim - dim.offset());
    return variable + Integer(dim.offset());
  }
  Val sum;
  for (const Dim::Term& term : dim.terms()) {
    Val product = term.coefficient != 1 ? Integer(term.coefficient) : Val();
    for (const Dim::AtomRef& factor : term.factors) {
      const Val next = Evaluate(Dim(factor));
      product = product ? product * next : next;
    }
    sum = sum ? sum + product : product;
  }
  return sum;
}

Dim Code::Bind(Val position, const Dim& extent) {
  // Later symbols sort later, so sums add the parts that outer loops fix first.
  const Dim symbol = Dim::Position(std::format("v{:05}", symbols_.size()), extent);
  if (!symbol.is_constant()) symbols_[symbol.AsSymbol()->name] = position;
  return symbol;
}

Dim Code::Let(const Dim& position, const Dim& extent) {
  return position.is_constant() ? position : Bind(Evaluate(position), extent);
}

Index Code::Split(const Dim& offset, Dims shape) {
  Index index = Delinearize(offset, shape);
  for (auto [position, extent] : llvm::zip(index, shape)) position = Let(position, extent);
  return index;
}

Dim Code::LaneNumbers(int64_t count) {
  const Dim symbol = Dim::Position(std::format("w{}", count), count);
  if (symbol.is_constant() || symbols_.contains(symbol.AsSymbol()->name)) return symbol;
  const mlir::OpBuilder::InsertionGuard guard(builder_);
  builder_.setInsertionPointToStart(entry_);
  const auto numbers = builder_.getI64VectorAttr(llvm::to_vector(llvm::seq(count)));
  symbols_[symbol.AsSymbol()->name] = Wrap(builder_.create<arith::ConstantOp>(numbers).getResult());
  return symbol;
}

bool Code::IsVector(const Dim& dim) const {
  std::vector<Dim> symbols;
  dim.CollectSymbols(symbols);
  return llvm::any_of(
      symbols, [&](const Dim& symbol) { return symbols_.at(symbol.AsSymbol()->name).lanes() > 1; });
}

Val Code::IsNonNegative(const Dim& dim) {
  if (IsKnownAtMost(0, dim) || IsKnownAtMost(dim, -1)) {
    return Integer(IsKnownAtMost(0, dim) ? 1 : 0, ElementType::kBool);
  }
  return ~Less(Evaluate(dim), 0);
}

State Code::Loop(const Dim& count, State state,
                 llvm::function_ref<State(const Dim&, const State&)> body) {
  if (count.range().max <= 0) return state;
  if (count == 1) return body(0, state);
  const Val zero = Integer(0);
  const Val one = Integer(1);
  auto loop = builder_.create<scf::ForOp>(
      zero.value(), Evaluate(count).value(), one.value(), Unwrap(state),
      [](mlir::OpBuilder&, mlir::Location, mlir::Value, mlir::ValueRange) {});
  const Scope scope(*this);
  builder_.setInsertionPointToStart(loop.getBody());
  const State next =
      body(Bind(Wrap(loop.getInductionVar()), count), Wrap(loop.getRegionIterArgs()));
  builder_.create<scf::YieldOp>(Unwrap(next));
  return Wrap(loop.getResults());
}

void Code::Loop(const Dim& count, llvm::function_ref<void(const Dim&)> body) {
  Loop(count, {}, [&](const Dim& i, const State&) { return body(i), State(); });
}

State Code::While(const State& state, llvm::function_ref<State(const State&)> body) {
  const auto values = Unwrap(state);
  auto loop = builder_.create<scf::WhileOp>(
      mlir::ValueRange(values).getTypes(), values, nullptr,
      [](mlir::OpBuilder& builder, mlir::Location place, mlir::ValueRange next) {
        builder.create<scf::YieldOp>(place, next);
      });
  const Scope scope(*this);
  builder_.setInsertionPointToStart(loop.getBeforeBody());
  const auto next = Unwrap(body(Wrap(loop.getBeforeArguments())));
  builder_.create<scf::ConditionOp>(next.front(), mlir::ValueRange(next).drop_front());
  return Wrap(loop.getResults());
}

State Code::If(Val condition, llvm::function_ref<State()> then,
               llvm::function_ref<State()> otherwise) {
  if (auto known = condition.value().getDefiningOp<arith::ConstantIntOp>()) {
    return known.value() != 0 ? then() : otherwise();
  }
  // The results' types are known only once both branches are built.
  std::array<mlir::Region, 2> regions;
  std::array<State, 2> results;
  {
    const mlir::OpBuilder::InsertionGuard guard(builder_);
    for (const auto [region, result, branch] :
         llvm::zip(regions, results, std::array{then, otherwise})) {
      const Scope scope(*this);
      builder_.createBlock(&region);
      result = branch();
    }
    for (int side = 0; side < 2; ++side) {
      builder_.setInsertionPointToEnd(&regions[side].front());
      for (auto [mine, other] : llvm::zip(results[side], results[1 - side])) {
        mine = mine.Spread(other.lanes());
      }
      builder_.create<scf::YieldOp>(Unwrap(results[side]));
    }
  }
  const auto values = Unwrap(results[0]);
  auto branch = builder_.create<scf::IfOp>(mlir::ValueRange(values).getTypes(), condition.value(),
                                           /*addThenBlock=*/false, /*addElseBlock=*/false);
  branch.getThenRegion().takeBody(regions[0]);
  branch.getElseRegion().takeBody(regions[1]);
  return Wrap(branch.getResults());
}

void Code::If(Val condition, llvm::function_ref<void()> then) {
  If(condition, [&] { return then(), State(); }, [] { return State(); });
}

Lanes Code::LanesBelow(const Dim& first, int64_t count, const Dim& extent) {
  if (IsKnownAtMost(first + count, extent)) return {first, count};
  // In 32 bits, the comparison takes one register.
  const auto narrow = [&](const Dim& dim) {
    return Evaluate(dim).Convert<arith::TruncIOp>(builder_.getI32Type());
  };
  const Val lane = narrow(LaneNumbers(count));
  return {first, count, Less(lane, narrow(Min(extent - first, count)))};
}

State Code::VectorLoop(const Dim& extent, int64_t lanes, State state,
                       llvm::function_ref<State(const Lanes&, const State&)> body) {
  const Dim whole = FloorDiv(extent, lanes);
  state = Loop(whole, state, [&](const Dim& i, const State& carried) {
    return body({i * lanes, lanes}, carried);
  });
  return If(
      IsNonNegative(Mod(extent, lanes) - 1),
      [&] { return body(LanesBelow(whole * lanes, lanes, extent), state); }, [&] { return state; });
}

void Code::VectorLoop(const Dim& extent, int64_t lanes,
                      llvm::function_ref<void(const Lanes&)> body) {
  VectorLoop(extent, lanes, {},
             [&](const Lanes& part, const State&) { return body(part), State(); });
}

void Code::BlockLoop(const Dim& extent, int64_t lanes, const Dim& block, int64_t vectors,
                     llvm::function_ref<void(const Lanes&)> body) {
  const Dim start = block * (vectors * lanes);
  // Counted in vectors where it can be, so that no masked tail is emitted.
  const Dim length = Mod(extent, lanes) == 0 ? Min(FloorDiv(extent - start, lanes), vectors) * lanes
                                             : Min(extent - start, vectors * lanes);
  VectorLoop(length, lanes, [&](Lanes part) {
    part.first = start + part.first;
    body(part);
  });
}

Val Code::CallPerLane(const std::string& function, llvm::ArrayRef<Val> arguments) {
  const mlir::Type type = arguments[0].element();
  auto callee = module_.lookupSymbol<LLVM::LLVMFuncOp>(function);
  if (!callee) {
    callee = mlir::OpBuilder::atBlockBegin(module_.getBody())
                 .create<LLVM::LLVMFuncOp>(
                     module_.getLoc(), function,
                     LLVM::LLVMFunctionType::get(
                         type, llvm::SmallVector<mlir::Type>(arguments.size(), type)));
  }
  const int64_t lanes = std::max(arguments.front().lanes(), arguments.back().lanes());
  if (lanes == 1) return Wrap(builder_.create<LLVM::CallOp>(callee, Unwrap(arguments)).getResult());
  return Loop(
      lanes, {arguments[0].Spread(lanes)}, [&](const Dim& i, const State& results) -> State {
        const mlir::Value lane = Evaluate(i).value();
        State scalars;
        for (const Val argument : arguments) {
          scalars.push_back(
              Wrap(builder_.create<LLVM::ExtractElementOp>(argument.Spread(lanes).value(), lane)
                       .getResult()));
        }
        const Val result = CallPerLane(function, scalars);
        return {
            Wrap(builder_.create<LLVM::InsertElementOp>(results[0].value(), result.value(), lane)
                     .getResult())};
      })[0];
}

}  // namespace ingot::cpu
