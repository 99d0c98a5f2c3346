// Checks a call's inputs against an entry point, and derives every size from their shapes.

#ifndef INGOT_RUNTIME_BINDING_H_
#define INGOT_RUNTIME_BINDING_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "formats/manifest.h"
#include "formats/tensor.h"

namespace ingot {

class Binding {
 public:
  explicit Binding(const manifest::EntryPoint& entry);

  // Takes the inputs in any order. Allocates only to describe an error.
  Status Bind(std::span<const TensorView> inputs);

  // These hold from a successful Bind to the next Bind, while its inputs live.
  int64_t value(manifest::ExpressionId id) const { return values_[id]; }
  std::span<const std::byte> input(size_t position) const { return inputs_[position]->data; }

 private:
  Status MatchNames(std::span<const TensorView> inputs);
  Status CheckStorage(size_t position) const;
  Status BindSymbols(size_t position);
  Status Evaluate();
  Status CheckShape(size_t position) const;
  Status CheckRequirements() const;
  Status Mismatch(size_t position, std::string_view detail) const;
  std::string SymbolsText() const;

  const manifest::EntryPoint& entry_;
  std::vector<const TensorView*> inputs_;  // In the entry point's order.
  std::vector<int64_t> symbols_;
  std::vector<const manifest::Port*> binders_;  // For each symbol, the input that set it.
  std::vector<int64_t> values_;
  bool values_current_ = false;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_BINDING_H_
