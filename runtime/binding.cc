#include "runtime/binding.h"

#include <algorithm>
#include <utility>

#include "base/join.h"
#include "formats/expression.h"

namespace ingot {
namespace {

std::string InputsText(const manifest::EntryPoint& entry) {
  if (entry.inputs.empty()) return "no inputs";
  return Join(entry.inputs, ", ", [&](const manifest::Port& port) {
    return std::format("'{}' {}", port.name, TypeText(entry, port));
  });
}

}  // namespace

Binding::Binding(const manifest::EntryPoint& entry)
    : entry_(entry),
      inputs_(entry.inputs.size()),
      symbols_(entry.symbols.size()),
      binders_(entry.symbols.size()),
      values_(entry.expressions.size()) {}

Status Binding::Bind(std::span<const TensorView> inputs) {
  INGOT_RETURN_IF_ERROR(MatchNames(inputs));
  std::ranges::fill(binders_, nullptr);
  for (size_t position = 0; position < inputs_.size(); ++position) {
    INGOT_RETURN_IF_ERROR(CheckStorage(position));
    INGOT_RETURN_IF_ERROR(BindSymbols(position));
  }
  INGOT_RETURN_IF_ERROR(Evaluate());
  for (size_t position = 0; position < inputs_.size(); ++position) {
    INGOT_RETURN_IF_ERROR(CheckShape(position));
  }
  return CheckRequirements();
}

Status Binding::MatchNames(std::span<const TensorView> inputs) {
  std::ranges::fill(inputs_, nullptr);
  for (const TensorView& given : inputs) {
    const auto port = std::ranges::find(entry_.inputs, given.name, &manifest::Port::name);
    if (port != entry_.inputs.end()) {
      if (std::exchange(inputs_[port - entry_.inputs.begin()], &given) == nullptr) continue;
      return BadInput("input '{}' is given twice", given.name);
    }
    if (std::ranges::count(entry_.frozen_inputs, given.name) > 0) {
      return BadInput(
          "input '{0}' was frozen into a constant at compile time; leave it out, or compile with "
          "--bind {0}=FILE.npy to give it another value",
          given.name);
    }
    return BadInput("unknown input '{}': the model takes {}", given.name, InputsText(entry_));
  }
  const auto missing = std::ranges::find(inputs_, nullptr);
  if (missing == inputs_.end()) return {};
  return BadInput("input '{}' is missing: the model takes {}",
                  entry_.inputs[missing - inputs_.begin()].name, InputsText(entry_));
}

Status Binding::CheckStorage(size_t position) const {
  const manifest::Port& port = entry_.inputs[position];
  const TensorView& given = *inputs_[position];
  if (given.type != port.type) return Mismatch(position, "the element type differs");
  if (given.shape.size() != port.shape.size()) return Mismatch(position, "the rank differs");
  const std::optional<int64_t> bytes = TensorBytes(given.type, given.shape);
  if (!bytes) return Mismatch(position, "no tensor has that shape");
  if (std::cmp_not_equal(*bytes, given.data.size())) {
    return Mismatch(position, std::format("its data has {} bytes, and that shape needs {}",
                                          given.data.size(), *bytes));
  }
  if (*bytes > 0 && reinterpret_cast<uintptr_t>(given.data.data()) % ByteSize(given.type) != 0) {
    return BadInput("input '{}' is not aligned to its {}-byte elements", port.name,
                    ByteSize(given.type));
  }
  return {};
}

Status Binding::BindSymbols(size_t position) {
  const manifest::Port& port = entry_.inputs[position];
  for (size_t axis = 0; axis < port.shape.size(); ++axis) {
    const manifest::Expression& expression = entry_.expressions[port.shape[axis]];
    if (expression.kind != manifest::Expression::Kind::kSymbol) continue;
    const size_t id = expression.value;
    const manifest::Symbol& symbol = entry_.symbols[id];
    const int64_t size = inputs_[position]->shape[axis];
    if (binders_[id] != nullptr) {
      if (size == symbols_[id]) continue;
      return Mismatch(position, std::format("{} is {} here and {} in input '{}'", symbol.name, size,
                                            symbols_[id], binders_[id]->name));
    }
    if (size < symbol.min || size > symbol.max) {
      return Mismatch(position,
                      std::format("{0} is {1}, outside its bounds {2}..{3}; compile with --dim "
                                  "{0}=MIN..MAX to change them",
                                  symbol.name, size, symbol.min, symbol.max));
    }
    binders_[id] = &port;
    if (std::exchange(symbols_[id], size) != size) values_current_ = false;
  }
  return {};
}

Status Binding::Evaluate() {
  if (!values_current_) values_current_ = manifest::Evaluate(entry_.expressions, symbols_, values_);
  if (values_current_) return {};
  return BadInput("the model's sizes overflow 64 bits{}", SymbolsText());
}

Status Binding::CheckShape(size_t position) const {
  const manifest::Port& port = entry_.inputs[position];
  for (size_t axis = 0; axis < port.shape.size(); ++axis) {
    const int64_t expected = values_[port.shape[axis]];
    if (inputs_[position]->shape[axis] != expected) {
      return Mismatch(position, std::format("dimension {} must be {}", axis, expected));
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
  const manifest::Port& port = entry_.inputs[position];
  const TensorView& given = *inputs_[position];
  return BadInput("input '{}': expected {}, given {}: {}", port.name, TypeText(entry_, port),
                  TypeText(given.type, given.shape), detail);
}

std::string Binding::SymbolsText() const {
  std::string text;
  for (size_t id = 0; id < symbols_.size(); ++id) {
    text +=
        std::format("{}{} = {}", id == 0 ? " at " : ", ", entry_.symbols[id].name, symbols_[id]);
  }
  return text;
}

}  // namespace ingot
