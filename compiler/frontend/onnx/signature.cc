#include "compiler/frontend/onnx/signature.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>

#include "base/option.h"
#include "base/text/join.h"
#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/onnx/file/tensor_reader.h"

namespace ingot::frontend::onnx {
namespace {

// Some converters write these labels for every dimension that they do not know.
bool IsLabelled(const DeclaredDim& dim) {
  return dim.size < 0 && !dim.label.empty() && dim.label != "?" && dim.label != "-1" &&
         dim.label != "None";
}

std::string DeclaredShapeText(const std::vector<DeclaredDim>& shape) {
  return Join(shape, ", ", [](const DeclaredDim& dim) {
    if (dim.size >= 0) return std::to_string(dim.size);
    return std::string(IsLabelled(dim) ? dim.label : "?");
  });
}

template <typename Given, typename Valid>
void CheckNames(std::string_view flag, const Given& given, std::string_view kind,
                const Valid& valid) {
  for (const std::string& name : given) {
    if (std::ranges::find(valid, name) != valid.end()) continue;
    Reject("{}: the model has no {} '{}'; it has {}", flag, kind, name,
           valid.empty() ? "none" : "'" + Join(valid, "', '") + "'");
  }
}

ElementType DeclaredType(const InputDef& input) {
  if (!input.element_type) Reject("input '{}' is not a tensor", input.name);
  const Result<ElementType> type = ElementTypeFromOnnx(*input.element_type);
  if (!type.ok()) Reject("input '{}': {}", input.name, type.status().message());
  return *type;
}

// For each value that the graph reads: the only branch of an If that does, or else nothing.
std::map<std::string_view, std::string_view> SoleBranches(const GraphDef& graph) {
  std::map<std::string_view, std::string_view> branches;
  const auto note = [&](const Names& values, std::string_view branch) {
    for (const std::string_view value : values) {
      std::string_view& sole = branches.emplace(value, branch).first->second;
      if (sole != branch) sole = "";
    }
  };
  note(graph.outputs, "");
  for (const NodeDef& node : graph.nodes) {
    note(node.inputs, "");
    for (const Attribute& attribute : node.attributes) {
      if (const auto* subgraph = std::get_if<Subgraph>(&attribute.value)) {
        note((*subgraph)->captures, node.type == "If" ? attribute.name : "");
      }
    }
  }
  return branches;
}

class SignatureReader {
 public:
  SignatureReader(const GraphDef& graph, const ImportOptions& options)
      : graph_(graph), options_(options), branches_(SoleBranches(graph)) {}

  Signature Read(DimSolver& solver) {
    Names all;
    Names fed;
    Signature signature;
    for (const InputDef& input : graph_.inputs) {
      all.push_back(input.name);
      if (options_.filled.contains(std::string(input.name))) {
        signature.filled[input.name] = DeclaredType(input);
        continue;
      }
      (IsFrozen(input) ? signature.frozen : fed).push_back(input.name);
      if (input.shape) DeclareLabels(input);
    }
    CheckBoundNames(all);
    CheckNames(INGOT_OPTION("feed"), options_.fed, "input to feed", fed);
    CheckNames(INGOT_OPTION("shape"), std::views::keys(options_.shapes), "input to feed", fed);

    for (const InputDef& input : graph_.inputs) {
      if (signature.filled.contains(input.name)) continue;
      if (!IsFrozen(input)) {
        signature.fed.push_back(ReadFed(input));
      } else if (const auto bound = options_.bound.find(input.name);
                 bound != options_.bound.end()) {
        CheckBound(input, bound->second);
      }
    }
    CheckNames(INGOT_OPTION("dim"), std::views::keys(options_.dims), "dynamic dimension", symbols_);
    GiveAxesTheirOwnSymbols(signature);
    std::ranges::stable_partition(
        symbols_, [&](const std::string& symbol) { return options_.kept_dims.contains(symbol); });
    for (const std::string& symbol : symbols_) {
      solver.Declare(
          symbol, BoundsOf(signature.labels.contains(symbol) ? signature.labels[symbol] : symbol));
    }
    return signature;
  }

 private:
  bool IsFrozen(const InputDef& input) const {
    if (options_.bound.contains(input.name)) return true;
    return graph_.initializers.contains(input.name) &&
           !options_.fed.contains(std::string(input.name));
  }

  // An initializer that is no input may be bound too, to a tensor of its own type and shape.
  void CheckBoundNames(const Names& inputs) const {
    for (const auto& [name, tensor] : options_.bound) {
      const auto stored = graph_.initializers.find(name);
      if (stored == graph_.initializers.end() || llvm::is_contained(inputs, name)) {
        CheckNames(INGOT_OPTION("bind"), std::views::single(name), "input", inputs);
      } else if (const StoredTensor& own = stored->second;
                 own.ok() && (own->narrow != nullptr || own->type() != tensor.type() ||
                              own->sizes() != tensor.sizes())) {
        Reject("{}: initializer '{}' has another type or shape than {}[{}]", Option("bind"), name,
               Name(tensor.type()), Join(tensor.sizes(), ","));
      }
    }
  }

  bool Declare(const std::string& symbol) {
    if (!declared_.insert(symbol).second) return false;
    symbols_.push_back(symbol);
    return true;
  }

  void DeclareLabels(const InputDef& input) {
    for (const DeclaredDim& dim : *input.shape) {
      if (!IsLabelled(dim)) continue;
      Declare(std::string(dim.label));
      label_readers_[dim.label].insert(branches_[input.name]);
    }
  }

  // While a merged decoder takes one branch, the inputs of the other are fed empty placeholders,
  // whatever their labels say. Only their batch is real.
  std::string SymbolFor(const InputDef& input, size_t axis, std::string_view label) {
    const std::string_view branch = branches_[input.name];
    if (axis == 0 || branch.empty() || label_readers_[label].size() == 1) return std::string(label);
    const std::string symbol = std::format("{}_{}", label, branch);
    Declare(symbol);
    return symbol;
  }

  // Checks sizes that an option gives, and takes them for other uses of the same labels.
  void ApplySizes(std::string_view flag, const InputDef& input, const Sizes& sizes) {
    if (!input.shape) return;
    const auto suits = [](const DeclaredDim& dim, int64_t size) {
      return dim.size < 0 || size < 0 || dim.size == size;
    };
    if (!std::ranges::equal(*input.shape, sizes, suits)) {
      Reject("{}: input '{}' has the shape [{}], not [{}]", flag, input.name,
             DeclaredShapeText(*input.shape), Join(sizes, ", "));
    }
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const DeclaredDim& dim = (*input.shape)[axis];
      if (IsLabelled(dim) && sizes[axis] >= 0) implied_.emplace(dim.label, sizes[axis]);
    }
  }

  void CheckBound(const InputDef& input, const HostTensor& tensor) {
    if (DeclaredType(input) != tensor.type()) {
      Reject("{}: input '{}' is {}, not {}", Option("bind"), input.name, Name(DeclaredType(input)),
             Name(tensor.type()));
    }
    ApplySizes(INGOT_OPTION("bind"), input, tensor.sizes());
  }

  FedInput ReadFed(const InputDef& input) {
    FedInput fed{input.name, DeclaredType(input)};
    std::optional<std::vector<DeclaredDim>> shape = input.shape;
    if (const auto given = options_.shapes.find(std::string(input.name));
        given != options_.shapes.end()) {
      const Sizes& sizes = given->second;
      // Some converters write a shape with no axes for one that they do not know.
      if (shape && shape->empty()) shape.reset();
      if (shape) ApplySizes(INGOT_OPTION("shape"), input, sizes);
      if (!shape) shape.emplace(sizes.size());
      for (size_t axis = 0; axis < sizes.size(); ++axis) {
        if (sizes[axis] >= 0) (*shape)[axis].size = sizes[axis];
      }
    }
    if (!shape)
      Reject("input '{}' has no shape; give one with {}", input.name,
             Option(std::format("shape {}=SIZE,...", input.name)));

    for (const DeclaredDim& dim : *shape) {
      if (dim.size >= 0) {
        fed.dims.emplace_back(dim.size);
      } else if (IsLabelled(dim)) {
        fed.dims.emplace_back(SymbolFor(input, fed.dims.size(), dim.label));
      } else {
        std::string symbol = std::format("{}_{}", input.name, fed.dims.size());
        while (!Declare(symbol)) symbol += '_';
        fed.dims.emplace_back(symbol);
      }
    }
    return fed;
  }

  // A label is only a hint that sizes are equal. Its first axis keeps it, and the others its
  // bounds.
  void GiveAxesTheirOwnSymbols(Signature& signature) {
    std::set<std::string> used;
    for (FedInput& input : signature.fed) {
      for (auto& dim : input.dims) {
        auto* symbol = std::get_if<std::string>(&dim);
        if (symbol == nullptr || used.insert(*symbol).second) continue;
        if (const auto [min, max] = BoundsOf(*symbol); min == max) continue;
        signature.shares_symbols = true;
        if (options_.size_rule != SizeRule::kGeneral) continue;
        std::string own = std::format("{}_of_{}", *symbol, input.name);
        while (!Declare(own)) own += '_';
        signature.labels[own] = std::exchange(*symbol, own);
      }
    }
  }

  Dim::Range BoundsOf(const std::string& symbol) const {
    const auto given = options_.dims.find(symbol);
    const auto implied = implied_.find(symbol);
    if (given == options_.dims.end()) {
      if (implied == implied_.end()) return {0, kDefaultDimBound};
      return {implied->second, implied->second};
    }
    const auto [min, max] = given->second;
    if (min < 0 || min > max || max > kMostElements) {
      Reject("{}: {}..{} is not a range of sizes for '{}'", Option("dim"), min, max, symbol);
    }
    if (implied == implied_.end()) return {min, max};
    const int64_t size = implied->second;
    if (size < min || size > max) {
      Reject("{}: '{}' is {}..{}, but {} or {} makes it {}", Option("dim"), symbol, min, max,
             Option("shape"), Option("bind"), size);
    }
    return {size, size};
  }

  const GraphDef& graph_;
  const ImportOptions& options_;
  std::map<std::string_view, std::string_view> branches_;                 // By input.
  std::map<std::string_view, std::set<std::string_view>> label_readers_;  // Their branches.
  std::vector<std::string> symbols_;  // Labels first, so that they outlive made-up names.
  std::set<std::string> declared_;
  std::map<std::string_view, int64_t> implied_;
};

}  // namespace

Signature ReadSignature(const GraphDef& graph, const ImportOptions& options, DimSolver& solver) {
  return SignatureReader(graph, options).Read(solver);
}

}  // namespace ingot::frontend::onnx
