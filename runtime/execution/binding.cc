#include "runtime/execution/binding.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/hash.h"
#include "base/option.h"
#include "base/text/join.h"
#include "formats/manifest/expression.h"
#include "formats/manifest/training_abi.h"

namespace ingot {
namespace {

// Leaves out the inputs that the runtime gives, such as the seed and the learning rate.
std::string InputsText(const manifest::EntryPoint& entry) {
  std::vector<std::string> inputs;
  for (const manifest::Port& port : entry.inputs) {
    if (port.name.starts_with(training::kPrefix)) continue;
    inputs.push_back(std::format("'{}' {}", port.name, TypeText(entry, port)));
  }
  return inputs.empty() ? "no inputs" : Join(inputs, ", ");
}

std::string Needs(std::string_view node, std::string_view need) {
  return node.empty() ? "" : std::format(", and node '{}' needs {}", node, need);
}

}  // namespace

Binding::Binding(const manifest::EntryPoint& entry, int rank)
    : entry_(entry),
      symbols_(entry.symbols.size()),
      binders_(entry.symbols.size()),
      inner_symbols_(InnerSymbols(entry)),
      values_(entry.expressions.size()),
      inner_expressions_(Dependents(entry, inner_symbols_)) {
  if (const auto symbol = RankSymbol(entry)) symbols_[*symbol] = rank;
  for (const manifest::Port& port : entry.inputs) {
    declared_.push_back({"input", port.name, port.type, port.shape, port.demands});
  }
  for (const manifest::State& state : entry.states) {
    declared_.push_back({"state", state.name, state.type, state.shape});
    states_.push_back({state.name, state.type});
  }
  given_.resize(entry.inputs.size());
  for (const TensorView& state : states_) given_.push_back(&state);
  for (manifest::ExpressionId id = 0; id < values_.size(); ++id) {
    if (!std::ranges::binary_search(inner_expressions_, id)) outer_expressions_.push_back(id);
  }
  for (const manifest::Step& step : entry.steps) {
    changed_by_step_.push_back(Dependents(entry, SymbolsBoundBy(step)));
  }
}

Status Binding::Bind(std::span<const TensorView> inputs,
                     std::span<const std::vector<int64_t>> state_shapes) {
  INGOT_RETURN_IF_ERROR(MatchNames(inputs));
  for (size_t i = 0; i < state_shapes.size(); ++i) states_[i].shape = state_shapes[i];
  const size_t count = inputs.size() + state_shapes.size();
  std::ranges::fill(binders_, nullptr);
  for (size_t position = 0; position < count; ++position) {
    if (position < inputs.size()) INGOT_RETURN_IF_ERROR(CheckStorage(position));
    INGOT_RETURN_IF_ERROR(BindSymbols(position));
  }
  INGOT_RETURN_IF_ERROR(Evaluate());
  for (size_t position = 0; position < count; ++position) {
    INGOT_RETURN_IF_ERROR(CheckShape(position));
  }
  return CheckRequirements();
}

Status Binding::BindInner(size_t position, std::span<const int64_t> values) {
  const manifest::Step& step = entry_.steps[position];
  const std::span<const manifest::SymbolId> ids = SymbolsBoundBy(step);
  for (size_t i = 0; i < ids.size(); ++i) {
    const manifest::Symbol& symbol = entry_.symbols[ids[i]];
    if (values[i] < symbol.min || values[i] > symbol.max) {
      return BadInput("node {}: {} is {}, outside its bounds {}..{}", QuoteFirstFew(step.nodes),
                      symbol.name, values[i], symbol.min, symbol.max);
    }
    symbols_[ids[i]] = values[i];
  }
  // A size that overflows saturates, and is refused if a step comes to use it.
  manifest::Evaluate(entry_.expressions, changed_by_step_[position], symbols_, values_);
  return {};
}

uint64_t Binding::HashOfDimensions() const {
  uint64_t hash = 0;
  for (size_t id = 0; id < symbols_.size(); ++id) {
    if (binders_[id] == nullptr) continue;
    const std::array<uint64_t, 3> words = {hash, id, static_cast<uint64_t>(symbols_[id])};
    hash = Hash(std::as_bytes(std::span(words))).low;
  }
  return hash;
}

std::map<std::string, std::string> Binding::DimensionsByName() const {
  std::map<std::string, std::string> sizes;
  for (size_t id = 0; id < symbols_.size(); ++id) {
    if (binders_[id] != nullptr) sizes[entry_.symbols[id].name] = std::to_string(symbols_[id]);
  }
  return sizes;
}

Status Binding::MatchNames(std::span<const TensorView> inputs) {
  const auto matched = std::span(given_).first(entry_.inputs.size());
  std::ranges::fill(matched, nullptr);
  for (const TensorView& given : inputs) {
    const auto port = std::ranges::find(entry_.inputs, given.name, &manifest::Port::name);
    if (port != entry_.inputs.end()) {
      if (std::exchange(matched[port - entry_.inputs.begin()], &given) == nullptr) continue;
      return BadInput("input '{}' is given twice", given.name);
    }
    if (std::ranges::count(entry_.frozen_inputs, given.name) > 0) {
      return BadInput(
          "input '{}' was frozen into a constant at compile time; leave it out, or compile with {} "
          "to give it another value, or with {} to feed it",
          given.name, Option(std::format("bind {}=FILE.npy", given.name)),
          Option(std::format("feed {}", given.name)));
    }
    return BadInput("unknown input '{}': the model takes {}", given.name, InputsText(entry_));
  }
  const auto missing = std::ranges::find(matched, nullptr);
  if (missing == matched.end()) return {};
  return BadInput("input '{}' is missing: the model takes {}",
                  entry_.inputs[missing - matched.begin()].name, InputsText(entry_));
}

Status Binding::CheckStorage(size_t position) const {
  const Declared& declared = declared_[position];
  const TensorView& given = *given_[position];
  if (given.type != declared.type) return Mismatch(position, "the element type differs");
  if (given.shape.size() != declared.shape.size()) return Mismatch(position, "the rank differs");
  const std::optional<int64_t> bytes = TensorBytes(given.type, given.shape);
  if (!bytes) return Mismatch(position, "no tensor has that shape");
  if (std::cmp_not_equal(*bytes, given.data.size())) {
    return Mismatch(position, std::format("its data has {} bytes, and that shape needs {}",
                                          given.data.size(), *bytes));
  }
  if (*bytes > 0 && reinterpret_cast<uintptr_t>(given.data.data()) % ByteSize(given.type) != 0) {
    return BadInput("input '{}' is not aligned to its {}-byte elements", declared.name,
                    ByteSize(given.type));
  }
  return {};
}

Status Binding::BindSymbols(size_t position) {
  const Declared& declared = declared_[position];
  for (size_t axis = 0; axis < declared.shape.size(); ++axis) {
    const manifest::Expression& expression = entry_.expressions[declared.shape[axis]];
    if (expression.kind != manifest::Expression::Kind::kSymbol) continue;
    const size_t id = expression.value;
    const manifest::Symbol& symbol = entry_.symbols[id];
    const int64_t size = given_[position]->shape[axis];
    if (binders_[id] != nullptr) {
      if (size == symbols_[id]) continue;
      return Mismatch(position, Conflict(position, axis, id));
    }
    if (size < symbol.min || size > symbol.max) {
      return Mismatch(position, OutOfBounds(position, axis, id));
    }
    binders_[id] = &declared;
    if (std::exchange(symbols_[id], size) != size) outer_values_current_ = false;
  }
  return {};
}

std::string Binding::Conflict(size_t position, size_t axis, size_t symbol) const {
  const Declared& binder = *binders_[symbol];
  const auto first = std::ranges::find(binder.shape, declared_[position].shape[axis]);
  std::string node = declared_[position].DemandOn(axis).equal;
  if (node.empty()) node = binder.DemandOn(first - binder.shape.begin()).equal;
  return std::format("{} is {} here and {} in {} '{}'{}", entry_.symbols[symbol].name,
                     given_[position]->shape[axis], symbols_[symbol], binder.kind, binder.name,
                     Needs(node, "them to be equal"));
}

// No flag widens a bound that a node sets.
std::string Binding::OutOfBounds(size_t position, size_t axis, size_t symbol) const {
  const manifest::Symbol& bounded = entry_.symbols[symbol];
  const int64_t size = given_[position]->shape[axis];
  const manifest::SizeDemand demand = declared_[position].DemandOn(axis);
  const std::string need =
      size < bounded.min ? Needs(demand.least, std::format("it to be at least {}", bounded.min))
                         : Needs(demand.most, std::format("it to be at most {}", bounded.max));
  if (!need.empty()) return std::format("{} is {}{}", bounded.name, size, need);
  return std::format(
      "{} is {}, outside its bounds {}..{}; compile with {} to change them", bounded.name, size,
      bounded.min, bounded.max,
      Option(std::format("dim {}=MIN..MAX", demand.label.empty() ? bounded.name : demand.label)));
}

Status Binding::Evaluate() {
  for (size_t id = 0; id < symbols_.size(); ++id) {
    const manifest::Symbol& symbol = entry_.symbols[id];
    if (symbol.rank || binders_[id] != nullptr || symbols_[id] == symbol.min) continue;
    symbols_[id] = symbol.min;
    if (!symbol.inner) outer_values_current_ = false;
  }
  outer_values_current_ =
      outer_values_current_ ||
      manifest::Evaluate(entry_.expressions, outer_expressions_, symbols_, values_);
  if (!outer_values_current_) {
    return BadInput("the model's sizes overflow 64 bits{}", SymbolsText());
  }
  manifest::Evaluate(entry_.expressions, inner_expressions_, symbols_, values_);
  return {};
}

Status Binding::CheckShape(size_t position) const {
  const Declared& declared = declared_[position];
  for (size_t axis = 0; axis < declared.shape.size(); ++axis) {
    const int64_t expected = values_[declared.shape[axis]];
    if (given_[position]->shape[axis] != expected) {
      const std::string node = declared.DemandOn(axis).equal;
      return Mismatch(position,
                      std::format("dimension {} must be {}{}", axis, expected,
                                  node.empty() ? "" : std::format(", for node '{}'", node)));
    }
  }
  return {};
}

Status Binding::CheckRequirements() const {
  for (const manifest::Requirement& requirement : entry_.requirements) {
    if (values_[requirement.zero] == 0) continue;
    return BadInput("the inputs' shapes do not fit the model{}: {}", SymbolsText(),
                    requirement.description);
  }
  return {};
}

Status Binding::Mismatch(size_t position, std::string_view detail) const {
  const Declared& declared = declared_[position];
  const TensorView& given = *given_[position];
  return BadInput("{} '{}': expected {}, given {}: {}", declared.kind, declared.name,
                  TypeText(entry_, declared.type, declared.shape),
                  TypeText(given.type, given.shape), detail);
}

std::string Binding::SymbolsText() const {
  std::string text;
  for (size_t id = 0; id < symbols_.size(); ++id) {
    const manifest::Symbol& symbol = entry_.symbols[id];
    if (symbol.inner || symbol.rank) continue;
    text += std::format("{}{} = {}", text.empty() ? " at " : ", ", symbol.name, symbols_[id]);
  }
  return text;
}

void Binding::LookUp(std::span<const manifest::ExpressionId> ids,
                     std::vector<int64_t>& values) const {
  values.resize(ids.size());
  std::ranges::transform(ids, values.begin(), [&](auto id) { return value(id); });
}

Status ImpossibleShape(std::string_view kind, std::string_view name, ElementType type,
                       std::span<const int64_t> shape) {
  return BadInput("the inputs' shapes do not fit the model: {} '{}' would be {}", kind, name,
                  TypeText(type, shape));
}

}  // namespace ingot
