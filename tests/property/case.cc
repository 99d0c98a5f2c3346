#include "tests/property/case.h"

#include <algorithm>

namespace ingot {
namespace {

using mlir::Value;

void FillWithSmallNumbers(HostTensor& tensor, Random& random, const SymbolValues& = {}) {
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    if (IsFloat(tensor.type())) {
      tensor.Set(i, static_cast<double>(random.Between(-16, 16)) / 8);
    } else {
      tensor.Set(
          i, tensor.type() == ElementType::kBool ? random.Between(0, 1) : random.Between(-9, 9));
    }
  }
}

}  // namespace

Tolerance Tolerance::Rounding(ElementType type) {
  if (type == ElementType::kF64) return {.of_largest = 1e-12};
  if (type == ElementType::kF16) return {.of_largest = 8e-3};
  return {.of_largest = type == ElementType::kBF16 ? 6e-2 : 3e-5};
}

Case::Case(Trial& trial, uint64_t seed)
    : GraphBuilder(trial.function),
      Random(seed),
      trial_(trial),
      name_(std::format("case{}", seed)),
      is_dynamic_(OneIn(2)) {
  setLoc(mlir::NameLoc::get(getStringAttr(name_)));
  setInsertionPointToEnd(&trial.function.front());
}

Dim Case::Size(int64_t min, int64_t max) {
  if (OneIn(100)) return 0;
  if (!is_dynamic_ || OneIn(2)) return Between(min, max);
  return Symbol({Between(min, max), Between(min, max), OneIn(2) ? 1 : Between(min, max),
                 OneIn(2) ? 0 : Between(min, max)});
}

Dim Case::Symbol(const std::array<int64_t, kRounds>& values) {
  // Bounds decide what the compiler can prove, so both tight and loose ones are wanted.
  const auto [least, most] = std::ranges::minmax(values);
  const std::string name = std::format("{}_{}", name_, symbols_++);
  const int64_t min = Pick<int64_t>({0, std::min<int64_t>(least, 1), least});
  const Dim symbol = Dim::Symbol(name, min, OneIn(3) ? most : kDefaultDimBound);
  for (int round = 0; round < kRounds; ++round) trial_.symbols[round][name] = values[round];
  Input(ElementType::kU8, {symbol});  // Binds it.
  return symbol;
}

int64_t Case::MostElements(Dims shape) const {
  int64_t most = 0;
  for (const SymbolValues& values : trial_.symbols) {
    int64_t count = 1;
    for (const Dim& size : shape) count *= std::max<int64_t>(size.Evaluate(values), 1);
    most = std::max(most, count);
  }
  return most;
}

Value Case::Input(ElementType type, const Shape& shape) {
  return Input(type, shape, FillWithSmallNumbers);
}

Value Case::Input(ElementType type, const Shape& shape, Trial::Fill fill) {
  trial_.inputs.push_back({std::move(fill), Bits()});
  return trial_.function.front().addArgument(TensorType::get(getContext(), type, shape), getLoc());
}

Value Case::RandomConstant(ElementType type, const Shape& shape) {
  Sizes sizes;
  for (const Dim& size : shape) sizes.push_back(size.constant());
  HostTensor tensor(type, sizes);
  FillWithSmallNumbers(tensor, *this);
  return Constant(tensor);
}

Value Case::Indices(const Shape& shape, const Dim& extent) {
  return Input(ElementType::kI64, shape,
               [extent](HostTensor& tensor, Random& random, const SymbolValues& symbols) {
                 const int64_t size = extent.Evaluate(symbols);
                 for (int64_t i = 0; i < tensor.count(); ++i) {
                   tensor.Set(i, random.Between(-size, size - 1));
                 }
               });
}

}  // namespace ingot
