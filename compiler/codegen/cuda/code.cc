#include "compiler/codegen/cuda/code.h"

#include <cmath>

#include "compiler/codegen/access.h"
#include "llvm/ADT/StringExtras.h"
#include "ops/model.h"

namespace ingot::cuda {
namespace {

using Kind = Dim::Atom::Kind;

// Whether every partial sum and product on the way to `dim` fits in 32 bits.
bool IsNarrow(const Dim& dim) {
  double reach = std::abs(static_cast<double>(dim.offset()));
  for (const Dim::Term& term : dim.terms()) {
    const auto [min, max] = Dim::Sum({term}).range();
    reach += std::max(-static_cast<double>(min), static_cast<double>(max));
  }
  return reach <= INT32_MAX;
}

std::string_view IndexType(const Dim& dim) { return IsNarrow(dim) ? "i32" : "i64"; }

// The name of a position's or a size's variable.
std::string VariableOf(const Dim::Atom& symbol) {
  return symbol.name.substr(symbol.name.starts_with('%') ? 1 : 0);
}

}  // namespace

std::string Val::Wide() const {
  return ComputeType(type) == type ? Lane() : std::format("Widen({})", Lane());
}

std::string TypeName(ElementType type, int64_t lanes) {
  return lanes > 1 ? std::format("Vector<{}, {}>", Name(type), lanes) : std::string(Name(type));
}

std::string Narrowed(ElementType type, const std::string& expression) {
  if (ComputeType(type) == type) return expression;
  return std::format("Narrow<{}>({})", Name(type), expression);
}

std::string FunctionName(Fn fn) {
  return llvm::convertToCamelFromSnakeCase(stringifyFn(fn), /*capitalizeFirst=*/true);
}

std::string Literal(const HostTensor& scalar) {
  const std::string_view type = Name(ComputeType(scalar.type()));
  if (!IsFloat(scalar.type())) {
    const auto value = scalar.Get<int64_t>(0);
    return value == INT64_MIN ? std::format("{}(1ull << 63)", type)
                              : std::format("{}({})", type, value);
  }
  const auto value = scalar.Get<double>(0);
  if (std::isfinite(value)) return std::format("{}({:#})", type, value);
  if (std::isnan(value)) return std::format("{}(Nan())", type);
  return std::format("{}({}Infinity())", type, value < 0 ? "-" : "");
}

Code::Code(KernelOp kernel, const Launch& launch) : kernel_(kernel), threads_(launch.threads) {
  std::vector<Dim> sizes = SymbolsIn(kernel);
  for (const Dim& size : launch.hoisted) {
    hoisted_[size] =
        sizes.emplace_back(Dim::Symbol(NewName("h"), size.range().min, size.range().max));
  }
  for (const auto [i, size] : llvm::enumerate(sizes)) {
    if (!size.is_constant()) Line("const {} {} = {};", IndexType(size), Of(size), Dimension(i));
  }
  block_ = Bind("Block()", launch.blocks);
  thread_ = Bind("Thread()", launch.threads);
}

void Code::Scope(std::string_view heading, Body body) {
  Line("{} {{", heading);
  scopes_.emplace_back();
  body();
  scopes_.pop_back();
  Line("}}");
}

Val Code::Declare(ElementType type, int64_t lanes) {
  const Val variable{NewName("v"), type, lanes};
  Line("{} {}{{}};", TypeName(type, lanes), variable.name);
  return variable;
}

Val Code::Define(ElementType type, int64_t lanes, std::string_view expression) {
  if (lanes > 1) {
    const Val variable = Declare(type, lanes);
    Assign(variable, expression);
    return variable;
  }
  const Val variable{NewName("v"), type};
  Line("{} {} = {};", Name(type), variable.name, expression);
  return variable;
}

void Code::Assign(const Val& variable, std::string_view expression) {
  const std::string loop =
      variable.lanes > 1 ? std::format("UNROLLED(lane, {}) ", variable.lanes) : "";
  Line("{}{} = {};", loop, variable.Lane(), expression);
}

Val Code::Spread(const Val& value, int64_t lanes) {
  return value.lanes == lanes ? value : Define(value.type, lanes, value.name);
}

Val Code::Load(std::string_view base, const Dim& offset, ElementType type, int64_t lanes) {
  const Val loaded{NewName("v"), type, lanes};
  Line("const auto {} = Read<{}>({}, {});", loaded.name, TypeName(type, lanes), base, Of(offset));
  return loaded;
}

void Code::Store(std::string_view base, const Dim& offset, const Val& value) {
  Line("Write({}, {}, {});", base, Of(offset), value.name);
}

std::string Code::Of(const Dim& dim) {
  const bool is_narrow = IsNarrow(dim);
  std::string sum;
  for (const Dim::Term& term : dim.terms()) {
    std::vector<std::string> factors;
    if (term.coefficient != 1 || (!is_narrow && dim.AsAtom() == nullptr)) {
      factors.push_back(std::format("{}{}", term.coefficient, is_narrow ? "" : "ll"));
    }
    for (const Dim::AtomRef& factor : term.factors) factors.push_back(Of(factor));
    sum += (sum.empty() ? "" : " + ") + llvm::join(factors, " * ");
  }
  if (sum.empty()) return std::to_string(dim.offset());
  return dim.offset() == 0 ? sum : std::format("{} + {}", sum, dim.offset());
}

std::string Code::Of(const Dim::AtomRef& atom) {
  if (atom->kind == Kind::kSymbol) return VariableOf(*atom);
  const Dim key(atom);
  for (const auto& scope : scopes_) {
    if (const auto known = scope.find(key); known != scope.end()) return known->second;
  }
  const bool divides = atom->kind == Kind::kFloorDiv || atom->kind == Kind::kMod;
  const std::string_view function = divides ? (atom->kind == Kind::kMod ? "FloorMod" : "FloorDiv")
                                            : (atom->kind == Kind::kMin ? "Min" : "Max");
  const char sign = divides && IsKnownAtMost(0, atom->lhs) ? 'u' : 'i';
  const int bits = IsNarrow(atom->lhs) && IsNarrow(atom->rhs) ? 32 : 64;
  const std::string lhs = Of(atom->lhs);
  const std::string rhs = Of(atom->rhs);
  const std::string name = NewName("q");
  Line("const {} {} = {}<{}{}>({}, {});", IndexType(key), name, function, sign, bits, lhs, rhs);
  return scopes_.back()[key] = name;
}

Dim Code::Bind(std::string_view expression, const Dim& extent) {
  const Dim position = Dim::Position(NewName("p"), extent);
  if (!position.is_constant()) {
    Line("const {} {} = {};", IndexType(position), Of(position), expression);
  }
  return position;
}

void Code::IfBelow(const Dim& value, const Dim& extent, BodyAt body) {
  if (IsKnownAtMost(extent, 0)) return;
  if (IsKnownAtMost(value + 1, extent)) return body(Let(value, extent));
  const std::string text = Of(value);
  If(std::format("{} < {}", text, Of(extent)), [&] { body(Bind(text, extent)); });
}

void Code::Loop(const Dim& first, const Dim& extent, int64_t step, int64_t unroll, BodyAt body) {
  if (IsKnownAtMost(extent, 0)) return;
  const std::string counter = NewName("n");
  const std::string start = Of(first);
  const std::string heading =
      std::format("for ({0} {1} = {2}; {1} < {3}; {1} += {4})", IndexType(extent + step), counter,
                  start, Of(extent), step);
  Line("#pragma unroll {}", unroll);
  Scope(heading, [&] { body(Bind(counter, extent)); });
}

void Code::GridLoop(const Dim& extent, BodyAt body) {
  if (IsKnownAtMost(extent, 0)) return;
  const std::string counter = NewName("n");
  const std::string heading =
      std::format("for (i64 {0} = Block() * {1}ll + Thread(); {0} < {2}; {0} += Blocks() * {1}ll)",
                  counter, threads_, Of(extent));
  Scope(heading, [&] { body(Bind(counter, extent)); });
}

void Code::Lambda(std::string_view name, std::string_view parameters, Body body) {
  Scope(std::format("const auto {} = [&]({})", name, parameters), body);
  text_.insert(text_.size() - 1, ";");
}

void Code::InRound(int64_t round, Body body) {
  If(std::format("round == {}", round), [&] {
    body();
    Line("return;");
  });
}

Index Code::PlaceOfBlock(const Shape& shape, const Dim& first) {
  const Dim number = Let(block_ - first, Product(shape));
  Index place;
  for (const auto [position, count] : llvm::zip(Delinearize(number, shape), shape))
    place.push_back(Let(position, count));
  return place;
}

void Code::Unrolled(int64_t count, BodyAt body) {
  const Dim position = Dim::Position(NewName("n"), count);
  if (count == 1) body(position);
  if (count > 1) {
    Scope(std::format("UNROLLED({}, {})", Of(position), count), [&] { body(position); });
  }
}

void Code::EachLane(int64_t lanes, Body body) {
  if (lanes == 1) return body();
  Scope(std::format("UNROLLED(lane, {})", lanes), body);
}

}  // namespace ingot::cuda
