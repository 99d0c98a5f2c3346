#include "compiler/frontend/onnx/training/initializer_uses.h"

#include <cmath>
#include <set>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

namespace ingot::frontend::onnx {
namespace {

// Attention masks are made of this number or a lower one. No weight comes near it.
constexpr double kMaskedScore = -1e4;

template <typename Predicate>
bool HasElement(const HostTensor& tensor, Predicate holds) {
  return llvm::any_of(llvm::seq(tensor.count()),
                      [&](int64_t i) { return holds(tensor.Get<double>(i)); });
}

}  // namespace

std::map<std::string_view, Uses> FindUses(const GraphDef& graph) {
  static const std::set<std::string_view> kProducts = {"Conv", "ConvTranspose", "Gemm", "MatMul"};
  std::map<std::string_view, Uses> uses;
  std::map<std::string_view, std::string_view> aliases;
  std::map<std::string_view, std::string_view> weights_by_result;
  for (const NodeDef& node : graph.nodes) {
    if (node.outputs.empty()) continue;
    for (const auto [position, input] : llvm::enumerate(node.inputs)) {
      const std::string_view name = aliases.contains(input) ? aliases.at(input) : input;
      if (!graph.initializers.contains(name)) continue;
      if (node.type == "Identity" || node.type == "Transpose") {
        aliases[node.outputs[0]] = name;
        continue;
      }
      Uses& use = uses[name];
      ++use.count;
      if (kProducts.contains(node.type)) weights_by_result.emplace(node.outputs[0], name);
      for (const std::string_view other : node.inputs) {
        if (node.type == "Add" && weights_by_result.contains(other)) {
          use.bias_of = weights_by_result.at(other);
        }
      }
      use.in_normalization |= node.type.ends_with("Normalization") && position > 0;
      use.in_layer |= use.in_normalization || !use.bias_of.empty() ||
                      kProducts.contains(node.type) || node.type == "PRelu";
      use.as_table |= (node.type == "Gather" || node.type == "Embedding") && position == 0;
      if (node.type == "BatchNormalization" && position >= 3) use.as_statistic = &node;
    }
  }
  return uses;
}

bool HoldsFloats(const StoredTensor& tensor) {
  return tensor.ok() && tensor->narrow == nullptr && IsFloat(tensor->type());
}

bool IsUniform(const HostTensor& tensor) {
  return !HasElement(tensor, [&](double x) { return x != tensor.Get<double>(0); });
}

bool IsMaskToAdd(const HostTensor& tensor) {
  return HasElement(tensor, [](double x) { return x <= kMaskedScore || std::isinf(x); });
}

bool IsMaskToMultiply(const HostTensor& tensor) {
  return !HasElement(tensor, [](double x) { return x != 0 && x != 1; }) && !IsUniform(tensor);
}

bool AreTransposes(const HostTensor& a, const HostTensor& b) {
  const Sizes& sizes = a.sizes();
  if (sizes.size() != 2 || b.sizes() != Sizes{sizes[1], sizes[0]}) return false;
  const auto agree = [&](int64_t i) {
    return a.Get<double>(i) == b.Get<double>(i % sizes[1] * sizes[0] + i / sizes[1]);
  };
  return llvm::all_of(llvm::seq(a.count()), agree) && !IsUniform(a);
}

}  // namespace ingot::frontend::onnx
