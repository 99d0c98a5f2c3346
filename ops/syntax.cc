// The text form of dimensions and types.
//
//   dims    = "[" (sum ("," sum)*)? "]"
//   sum     = product (("+" | "-") product)*
//   product = factor ("*" factor)*
//   factor  = integer | "-" factor | ("div" | "mod" | "min" | "max") "(" sum "," sum ")"
//           | name ("<" integer ":" integer (":" integer)? ">")?

#include "ops/syntax.h"

#include "llvm/ADT/StringSwitch.h"

namespace ingot {
namespace {

using mlir::AsmParser;
using mlir::ParseResult;
using Kind = Dim::Atom::Kind;

ParseResult ParseSum(AsmParser& parser, Dim& sum);

ParseResult ParseCall(AsmParser& parser, const std::string& function, Dim& call) {
  const Kind kind = llvm::StringSwitch<Kind>(function)
                        .Case("div", Kind::kFloorDiv)
                        .Case("mod", Kind::kMod)
                        .Case("min", Kind::kMin)
                        .Case("max", Kind::kMax)
                        .Default(Kind::kSymbol);
  if (kind == Kind::kSymbol) {
    return parser.emitError(parser.getCurrentLocation(), "unknown function ") << function;
  }
  Dim lhs;
  Dim rhs;
  if (ParseSum(parser, lhs) || parser.parseComma() || ParseSum(parser, rhs)) return mlir::failure();
  call = Apply(kind, lhs, rhs);
  return parser.parseRParen();
}

ParseResult ParseFactor(AsmParser& parser, Dim& factor) {
  if (succeeded(parser.parseOptionalMinus())) {
    const ParseResult result = ParseFactor(parser, factor);
    factor = -factor;
    return result;
  }
  int64_t number = 0;
  if (const auto result = parser.parseOptionalInteger(number); result.has_value()) {
    factor = number;
    return *result;
  }
  std::string name;
  if (parser.parseKeywordOrString(&name)) return mlir::failure();
  if (succeeded(parser.parseOptionalLParen())) return ParseCall(parser, name, factor);
  int64_t max = kDefaultDimBound;
  int64_t typical = 0;
  if (succeeded(parser.parseOptionalLess()) &&
      (parser.parseInteger(number) || parser.parseColon() || parser.parseInteger(max) ||
       (succeeded(parser.parseOptionalColon()) && parser.parseInteger(typical)) ||
       parser.parseGreater())) {
    return mlir::failure();
  }
  factor = Dim::Symbol(name, number, max, typical);
  return mlir::success();
}

ParseResult ParseSum(AsmParser& parser, Dim& sum) {
  sum = 0;
  for (Dim product = 1;;) {
    Dim factor;
    if (ParseFactor(parser, factor)) return mlir::failure();
    product = product * factor;
    if (succeeded(parser.parseOptionalStar())) continue;
    sum = sum + product;
    if (succeeded(parser.parseOptionalPlus())) {
      product = 1;
    } else if (succeeded(parser.parseOptionalMinus())) {
      product = -1;
    } else {
      return mlir::success();
    }
  }
}

ParseResult ParseDims(AsmParser& parser, Shape& dims) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                        [&] { return ParseSum(parser, dims.emplace_back()); });
}

}  // namespace

ParseResult parseType(AsmParser& parser, mlir::Type& type) {
  const llvm::SMLoc place = parser.getCurrentLocation();
  if (*place.getPointer() == '!') {
    return parser.emitError(place,
                            "an operation writes a type as f32[2, 3], with nothing around it");
  }
  llvm::StringRef name;
  Shape shape;
  if (parser.parseKeyword(&name) || ParseDims(parser, shape)) return mlir::failure();
  const std::optional<ElementType> element = ElementTypeNamed(name);
  if (!element) return parser.emitError(place, "unknown element type ") << name;
  if (llvm::any_of(shape, [](const Dim& size) { return size.range().max < 0; })) {
    return parser.emitError(place, "a size is negative in ") << ToString(shape);
  }
  type = TensorType::get(parser.getContext(), *element, std::move(shape));
  return mlir::success();
}

void printType(mlir::AsmPrinter& printer, mlir::Operation*, mlir::Type type) {
  const auto tensor = mlir::cast<TensorType>(type);
  printer << Name(tensor.element()) << ToString(tensor.shape(), /*with_bounds=*/true);
}

ParseResult parseType(AsmParser& parser, llvm::SmallVectorImpl<mlir::Type>& types) {
  if (*parser.getCurrentLocation().getPointer() == ')') return mlir::success();
  return parser.parseCommaSeparatedList([&] { return parseType(parser, types.emplace_back()); });
}

void printType(mlir::AsmPrinter& printer, mlir::Operation* op, mlir::TypeRange types) {
  llvm::interleaveComma(types, printer, [&](mlir::Type type) { printType(printer, op, type); });
}

mlir::Type TensorType::parse(AsmParser& parser) {
  mlir::Type type;
  if (parser.parseLess() || parseType(parser, type) || parser.parseGreater()) return {};
  return type;
}

void TensorType::print(mlir::AsmPrinter& printer) const {
  printer << "<";
  printType(printer, nullptr, *this);
  printer << ">";
}

mlir::Attribute DimsAttr::parse(AsmParser& parser, mlir::Type) {
  Shape dims;
  if (parser.parseLess() || ParseDims(parser, dims) || parser.parseGreater()) return {};
  return get(parser.getContext(), std::move(dims));
}

void DimsAttr::print(mlir::AsmPrinter& printer) const {
  printer << "<" << ToString(dims(), /*with_bounds=*/true) << ">";
}

}  // namespace ingot
