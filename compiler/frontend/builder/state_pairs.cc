#include "compiler/frontend/builder/state_pairs.h"

#include "base/option.h"
#include "compiler/frontend/builder/rejection.h"

namespace ingot::frontend {
namespace {

// What each `*` of `pattern` stands for, if `name` matches it. Each takes as little as it can.
std::optional<std::vector<llvm::StringRef>> Match(llvm::StringRef pattern, llvm::StringRef name) {
  llvm::SmallVector<llvm::StringRef> literals;
  pattern.split(literals, '*');
  std::vector<llvm::StringRef> parts;
  if (literals.size() == 1) return name == pattern ? std::optional(parts) : std::nullopt;
  if (!name.consume_front(literals.front()) || !name.consume_back(literals.back())) {
    return std::nullopt;
  }
  for (const llvm::StringRef literal : llvm::ArrayRef(literals).drop_front().drop_back()) {
    const size_t place = name.find(literal);
    if (place == llvm::StringRef::npos) return std::nullopt;
    parts.push_back(name.take_front(place));
    name = name.drop_front(place + literal.size());
  }
  parts.push_back(name);
  return parts;
}

std::string Fill(llvm::StringRef pattern, llvm::ArrayRef<llvm::StringRef> parts) {
  std::string name;
  for (const llvm::StringRef part : parts) {
    const auto [literal, rest] = pattern.split('*');
    name += literal.str() + part.str();
    pattern = rest;
  }
  return name + pattern.str();
}

bool CanFollow(TensorType before, TensorType after) {
  return before.element() == after.element() &&
         std::ranges::equal(before.shape(), after.shape(), [](const Dim& a, const Dim& b) {
           return !a.is_constant() || !b.is_constant() || a == b;
         });
}

void Pair(mlir::func::FuncOp function, unsigned argument, const std::string& output) {
  const std::string input = ArgumentName(function, argument);
  const auto results = llvm::seq(function.getNumResults());
  const auto result =
      llvm::find_if(results, [&](unsigned i) { return ResultName(function, i) == output; });
  if (result == results.end()) {
    Reject("{}: the model has no output '{}' for '{}'", Option("state"), output, input);
  }
  for (const unsigned other : llvm::seq(function.getNumArguments())) {
    if (NextOf(function, other) && (other == argument || NextOf(function, other) == *result)) {
      Reject("{}: '{}' or '{}' is paired twice", Option("state"), input, output);
    }
  }
  const auto before = mlir::cast<TensorType>(function.getArgumentTypes()[argument]);
  const auto after = mlir::cast<TensorType>(function.getResultTypes()[*result]);
  if (!CanFollow(before, after)) {
    Reject("{}: output '{}' is {}, but input '{}' is {}", Option("state"), output, ToString(after),
           input, ToString(before));
  }
  for (const auto [size, next] : llvm::zip(before.shape(), after.shape())) {
    if (size == next || size.is_constant() || size.range().min == 0) continue;
    Reject("{}: '{}' would start empty, but the model or {} needs {} to be at least {}",
           Option("state"), input, Option("dim"), size.ToString(), size.range().min);
  }
  SetNext(function, argument, *result);
}

}  // namespace

bool NamesState(std::string_view input, const std::vector<StatePattern>& patterns) {
  return llvm::any_of(
      patterns, [&](const StatePattern& pair) { return Match(pair.input, input).has_value(); });
}

void PairStates(mlir::func::FuncOp function, const std::vector<StatePattern>& patterns) {
  for (const auto& [input, output] : patterns) {
    if (llvm::count(input, '*') != llvm::count(output, '*')) {
      Reject("{}: '{}' and '{}' must have the same number of *", Option("state"), input, output);
    }
    bool found = false;
    for (const unsigned argument : llvm::seq(function.getNumArguments())) {
      const std::string name = ArgumentName(function, argument);
      if (const auto parts = Match(input, name)) {
        Pair(function, argument, Fill(output, *parts));
        found = true;
      }
    }
    if (!found) Reject("{}: no input of the model matches '{}'", Option("state"), input);
  }
}

}  // namespace ingot::frontend
