#include "compiler/generation/ports.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

namespace ingot {
namespace {

const DeclaredValue* Find(const std::vector<DeclaredValue>& values, std::string_view name) {
  const auto found = std::ranges::find(values, name, &DeclaredValue::name);
  return found != values.end() ? &*found : nullptr;
}

// With each dynamic size at 1.
Sizes SmallestShape(const DeclaredValue& input) {
  Sizes sizes;
  for (const DeclaredAxis& axis : *input.shape) sizes.push_back(axis.size < 0 ? 1 : axis.size);
  return sizes;
}

// The axis of a cache's positions is the first dynamic one after the batch.
Result<std::string> FixCache(const DeclaredValue& cache, int64_t context, ImportOptions& options) {
  const auto axes = llvm::drop_begin(*cache.shape, cache.shape->empty() ? 0 : 1);
  const auto length = llvm::find_if(axes, [](const DeclaredAxis& axis) { return axis.size < 0; });
  if (length == axes.end() || length->label.empty()) {
    return BadInput("'{}' has no named dynamic axis, so it is no KV cache that grows", cache.name);
  }
  Sizes& sizes = options.shapes[cache.name] = Sizes(cache.shape->size(), -1);
  sizes[0] = SmallestShape(cache)[0];
  options.dims[length->label] = {0, context - 1};
  options.kept_dims.insert(length->label);
  return length->label;
}

// For an input that follows from the token's position.
std::optional<FilledInput> FillOf(const DeclaredValue& input, const Dim& past) {
  const Sizes sizes = SmallestShape(input);
  const Shape shape(sizes.begin(), sizes.end());
  if (input.name == "attention_mask" && shape.size() == 2) return FilledInput{{1, past + 1}, 1};
  if (input.name == "position_ids" || input.name == "cache_position") {
    return FilledInput{shape, past};
  }
  if (input.name == "use_cache_branch" || input.name.ends_with("logits_to_keep")) {
    return FilledInput{shape, 1};
  }
  return std::nullopt;
}

}  // namespace

std::vector<StatePattern> FindCachePairs(const Declaration& model) {
  std::vector<StatePattern> pairs;
  for (const DeclaredValue& input : model.inputs) {
    llvm::StringRef rest = input.name;
    if (!rest.consume_front("past")) continue;
    const std::string whole = "present" + rest.str();
    rest.consume_front("_key_values");
    for (const std::string& name : {"present" + rest.str(), whole}) {
      if (Find(model.outputs, name) == nullptr) continue;
      pairs.push_back({input.name, name});
      break;
    }
  }
  return pairs;
}

Result<std::vector<std::string>> FixOneToken(const Declaration& model, int64_t context,
                                             ImportOptions& options) {
  const DeclaredValue* token = Find(model.inputs, "input_ids");
  if (token == nullptr || Find(model.outputs, kLogitsOutput) == nullptr) {
    return BadInput("it needs an input 'input_ids' and an output '{}'", kLogitsOutput);
  }
  for (const DeclaredValue& input : model.inputs) {
    if (!input.shape) return BadInput("input '{}' has no shape", input.name);
  }
  options.size_rule = SizeRule::kAssumeEqual;
  options.shapes[token->name] = Sizes(token->shape->size(), 1);
  options.states = FindCachePairs(model);
  std::vector<std::string> lengths;
  for (const StatePattern& pair : options.states) {
    const std::string& before = Find(model.inputs, pair.input)->type;
    const std::string& after = Find(model.outputs, pair.output)->type;
    if (!after.empty() && after != before) {
      return BadInput("'{}' is a {}, and comes back as a {}; export the model in f32", pair.input,
                      before, after);
    }
    INGOT_ASSIGN_OR_RETURN(lengths.emplace_back(),
                           FixCache(*Find(model.inputs, pair.input), context, options));
  }
  for (const DeclaredValue& input : model.inputs) {
    if (options.shapes.contains(input.name) || options.bound.contains(input.name) ||
        input.has_initializer) {
      continue;
    }
    const std::optional<FilledInput> fill = FillOf(input, Dim::Symbol(lengths.front()));
    if (!fill) return BadInput("input '{}' does not follow from the tokens", input.name);
    options.filled[input.name] = *fill;
  }
  return lengths;
}

}  // namespace ingot
