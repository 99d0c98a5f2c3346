#include "tools/compiler/verify/made_up_inputs.h"

#include <algorithm>
#include <array>

#include "formats/manifest/expression.h"
#include "tools/command/sample_inputs.h"

namespace ingot {
namespace {

using manifest::EntryPoint;
using mlir::func::FuncOp;

// A model that halves an image several times may accept only multiples of a power of two.
constexpr auto kRoundSizes = std::to_array<int64_t>({4, 8, 16, 32, 64, 128, 224, 256});

// The symbols that `tensors` bind, as arguments of `predict`.
SymbolValues SettleBy(FuncOp predict, std::span<const Tensor> tensors) {
  SymbolValues settled;
  for (const auto [position, argument] : llvm::enumerate(predict.getArguments())) {
    const auto tensor = std::ranges::find(tensors, ArgumentName(predict, position), &Tensor::name);
    if (tensor == tensors.end()) continue;
    for (const auto [dim, size] : llvm::zip_equal(ShapeOf(argument), tensor->shape)) {
      if (const Dim::Atom* symbol = dim.AsSymbol()) settled[symbol->name] = size;
    }
  }
  return settled;
}

// A size for each symbol: the settled one, or else the nearest within bounds to what `wish` says.
template <typename Wish>
Sizes Complete(const EntryPoint& entry, const SymbolValues& settled, const Wish& wish) {
  Sizes sizes;
  for (manifest::SymbolId id = 0; id < entry.symbols.size(); ++id) {
    const manifest::Symbol& symbol = entry.symbols[id];
    if (settled.contains(symbol.name)) {
      sizes.push_back(settled.at(symbol.name));
    } else if (IsDimensionOf(entry, id, entry.inputs)) {
      sizes.push_back(std::clamp<int64_t>(wish(id), symbol.min, symbol.max));
    } else {
      sizes.push_back(symbol.min);
    }
  }
  return sizes;
}

Sizes ChooseSizes(const EntryPoint& entry, const SymbolValues& settled) {
  // The first symbol is mostly the batch, which stays small.
  std::vector<Sizes> choices = {
      Complete(entry, settled, [](int64_t id) { return id == 0 ? 2 : 5 + 2 * (id % 8); })};
  for (const int64_t size : kRoundSizes) {
    choices.push_back(Complete(entry, settled, [&](int64_t id) { return id == 0 ? 2 : size; }));
    choices.push_back(Complete(entry, settled, [&](int64_t) { return size; }));
  }
  choices.push_back(Complete(entry, settled, [](int64_t) { return 1; }));
  const auto choice = std::ranges::find_if(choices, [&](const Sizes& sizes) {
    Sizes values(entry.expressions.size());
    manifest::Evaluate(entry.expressions, sizes, values);
    return std::ranges::all_of(entry.requirements, [&](const manifest::Requirement& requirement) {
      return values[requirement.zero] == 0;
    });
  });
  // If none fits, the runtime says which requirement is not met.
  return choice == choices.end() ? choices.front() : *choice;
}

}  // namespace

Result<std::vector<Tensor>> SeededInputs(FuncOp predict, const EntryPoint& entry,
                                         std::span<const Tensor> states, uint32_t seed) {
  return MakeSampleInputs(entry, ChooseSizes(entry, SettleBy(predict, states)), seed);
}

Result<std::vector<Tensor>> WithRandomInputs(std::vector<Tensor> inputs, RandomInputs& random) {
  const std::vector<TensorView> given = Views(inputs);
  INGOT_ASSIGN_OR_RETURN(const auto all, random.Complete(given));
  for (const TensorView& added : all.subspan(given.size())) {
    Tensor& input = inputs.emplace_back(std::string(added.name), added.type);
    const auto fill = [&](std::span<std::byte> data) {
      std::ranges::copy(added.data, data.begin());
    };
    INGOT_ASSIGN_OR_RETURN(input.data, SharedBytes::Make(added.data.size(), fill));
  }
  return inputs;
}

Result<std::vector<Tensor>> FreshStates(FuncOp predict, std::span<const Tensor> inputs) {
  SymbolValues symbols = SettleBy(predict, inputs);
  for (const Dim& symbol : SymbolsIn(predict)) {
    symbols.try_emplace(symbol.AsSymbol()->name, symbol.range().min);
  }
  std::vector<Tensor> states;
  for (const auto [position, argument] : llvm::enumerate(predict.getArguments())) {
    if (!NextOf(predict, position)) continue;
    Tensor& tensor = states.emplace_back(ArgumentName(predict, position), ElementOf(argument));
    for (const Dim& size : ShapeOf(argument)) tensor.shape.push_back(size.Evaluate(symbols));
    const auto fill = [](std::span<std::byte> data) { std::ranges::fill(data, std::byte{0}); };
    INGOT_ASSIGN_OR_RETURN(
        tensor.data, SharedBytes::Make(TensorBytes(tensor.type, tensor.shape).value_or(0), fill));
  }
  return states;
}

}  // namespace ingot
