// Checks a call's inputs against an entry point, and keeps the value of every expression.

#ifndef INGOT_RUNTIME_EXECUTION_BINDING_H_
#define INGOT_RUNTIME_EXECUTION_BINDING_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"

namespace ingot {

// After construction it allocates only to describe an error.
class Binding {
 public:
  explicit Binding(const manifest::EntryPoint& entry, int rank = 0);

  // Takes the inputs in any order. `state_shapes` has one for each state, or none if they are
  // fresh.
  Status Bind(std::span<const TensorView> inputs,
              std::span<const std::vector<int64_t>> state_shapes);

  // Gives each of the symbols of the step at `position` its entry of `values`.
  Status BindInner(size_t position, std::span<const int64_t> values);

  bool has_inner_symbols() const { return !inner_symbols_.empty(); }
  // Whether steps may yet change its value.
  bool is_inner(manifest::ExpressionId id) const {
    return std::ranges::binary_search(inner_expressions_, id);
  }

  // These hold from a successful Bind to the next Bind, while its inputs live.
  int64_t value(manifest::ExpressionId id) const { return values_[id]; }
  void LookUp(std::span<const manifest::ExpressionId> ids, std::vector<int64_t>& values) const;
  std::span<const int64_t> values() const { return values_; }
  const TensorView& input(size_t position) const { return *given_[position]; }

  // The symbols that the inputs and states bind. The ranks of a job must agree on these.
  uint64_t HashOfDimensions() const;
  std::map<std::string, std::string> DimensionsByName() const;
  // " at batch = 2, seq = 5", or nothing if there are none.
  std::string SymbolsText() const;

 private:
  // An input or a state, as the entry point declares it.
  struct Declared {
    std::string_view kind;
    std::string_view name;
    ElementType type;
    std::span<const manifest::ExpressionId> shape;
    std::span<const manifest::SizeDemand> demands;

    manifest::SizeDemand DemandOn(size_t axis) const {
      return axis < demands.size() ? demands[axis] : manifest::SizeDemand();
    }
  };

  Status MatchNames(std::span<const TensorView> inputs);
  Status CheckStorage(size_t position) const;
  Status BindSymbols(size_t position);
  Status Evaluate();
  Status CheckShape(size_t position) const;
  Status CheckRequirements() const;
  Status Mismatch(size_t position, std::string_view detail) const;
  std::string Conflict(size_t position, size_t axis, size_t symbol) const;
  std::string OutOfBounds(size_t position, size_t axis, size_t symbol) const;

  const manifest::EntryPoint& entry_;
  std::vector<Declared> declared_;        // The inputs in the entry point's order, then the states.
  std::vector<const TensorView*> given_;  // Likewise.
  std::vector<TensorView> states_;

  std::vector<int64_t> symbols_;
  std::vector<const Declared*> binders_;  // For each symbol, the tensor that set it.
  std::vector<manifest::SymbolId> inner_symbols_;

  std::vector<int64_t> values_;
  std::vector<manifest::ExpressionId> outer_expressions_;
  std::vector<manifest::ExpressionId> inner_expressions_;
  std::vector<std::vector<manifest::ExpressionId>> changed_by_step_;
  bool outer_values_current_ = false;
};

// The error for an output or a state, as `kind` says, to which the inputs give no possible shape.
Status ImpossibleShape(std::string_view kind, std::string_view name, ElementType type,
                       std::span<const int64_t> shape);

}  // namespace ingot

#endif  // INGOT_RUNTIME_EXECUTION_BINDING_H_
