#include "tools/compiler/verify/made_up_inputs.h"

#include <algorithm>
#include <array>
#include <optional>

#include "formats/expression.h"
#include "tools/command/sample_inputs.h"

namespace ingot {
namespace {

using manifest::EntryPoint;
using Sizes = std::vector<int64_t>;
// For each symbol, its size if that is settled.
using Settled = std::vector<std::optional<int64_t>>;

// A model that halves an image several times may accept only multiples of a power of two.
constexpr auto kRoundSizes = std::to_array<int64_t>({4, 8, 16, 32, 64, 128, 224, 256});

// The symbols that `tensors` bind. `declared` are the entry point's inputs or its states.
template <typename Declared>
Settled SettleBy(const EntryPoint& entry, const Declared& declared,
                 std::span<const Tensor> tensors) {
  Settled settled(entry.symbols.size());
  for (const Tensor& tensor : tensors) {
    const auto port = std::ranges::find(declared, tensor.name, &Declared::value_type::name);
    for (size_t axis = 0; axis < port->shape.size(); ++axis) {
      const manifest::Expression& size = entry.expressions[port->shape[axis]];
      if (size.kind == manifest::Expression::Kind::kSymbol)
        settled[size.value] = tensor.shape[axis];
    }
  }
  return settled;
}

// A size for each symbol: the settled one, or else the nearest within bounds to what `wish` says.
template <typename Wish>
Sizes Complete(const EntryPoint& entry, const Settled& settled, const Wish& wish) {
  Sizes sizes;
  for (manifest::SymbolId id = 0; id < entry.symbols.size(); ++id) {
    const manifest::Symbol& symbol = entry.symbols[id];
    const bool is_free = IsDimensionOf(entry, id, entry.inputs);
    sizes.push_back(settled[id].value_or(
        is_free ? std::clamp<int64_t>(wish(id), symbol.min, symbol.max) : symbol.min));
  }
  return sizes;
}

Sizes EvaluateAll(const EntryPoint& entry, const Sizes& symbols) {
  Sizes values(entry.expressions.size());
  manifest::Evaluate(entry.expressions, symbols, values);
  return values;
}

Sizes ChooseSizes(const EntryPoint& entry, const Settled& settled) {
  // The first symbol is mostly the batch, which stays small.
  std::vector<Sizes> choices = {
      Complete(entry, settled, [](int64_t id) { return id == 0 ? 2 : 5 + 2 * (id % 8); })};
  for (const int64_t size : kRoundSizes) {
    choices.push_back(Complete(entry, settled, [&](int64_t id) { return id == 0 ? 2 : size; }));
    choices.push_back(Complete(entry, settled, [&](int64_t) { return size; }));
  }
  choices.push_back(Complete(entry, settled, [](int64_t) { return 1; }));
  const auto choice = std::ranges::find_if(choices, [&](const Sizes& sizes) {
    const Sizes values = EvaluateAll(entry, sizes);
    return std::ranges::all_of(entry.requirements, [&](const manifest::Requirement& requirement) {
      return values[requirement.zero] == 0;
    });
  });
  // If none fits, the runtime says which requirement is not met.
  return choice == choices.end() ? choices.front() : *choice;
}

}  // namespace

Result<std::vector<Tensor>> SeededInputs(const EntryPoint& entry, std::span<const Tensor> states,
                                         uint32_t seed) {
  return MakeSampleInputs(entry, ChooseSizes(entry, SettleBy(entry, entry.states, states)), seed);
}

Result<std::vector<Tensor>> FreshStates(const EntryPoint& entry, std::span<const Tensor> inputs) {
  const Sizes values = EvaluateAll(
      entry, Complete(entry, SettleBy(entry, entry.inputs, inputs), [](int64_t) { return 0; }));
  std::vector<Tensor> states;
  for (const manifest::State& state : entry.states) {
    Tensor& tensor = states.emplace_back(state.name, state.type);
    for (const manifest::ExpressionId id : state.shape) tensor.shape.push_back(values[id]);
    const auto fill = [](std::span<std::byte> data) { std::ranges::fill(data, std::byte{0}); };
    INGOT_ASSIGN_OR_RETURN(
        tensor.data, SharedBytes::Make(TensorBytes(tensor.type, tensor.shape).value_or(0), fill));
  }
  return states;
}

}  // namespace ingot
