#include "compiler/frontend/onnx/operators/helpers/einsum_equation.h"

#include <algorithm>
#include <cctype>

#include "compiler/frontend/builder/rejection.h"

namespace ingot::frontend::onnx {
namespace {

constexpr std::string_view kEllipsis = "...";

// Counts down to 1, so that the last axes of all ellipses line up.
std::string EllipsisLabels(int64_t count) {
  std::string labels;
  for (; count > 0; --count) labels += static_cast<char>(count);
  return labels;
}

bool IsLetter(unsigned char c) { return std::isalpha(c) != 0; }

std::string ExpandEllipsis(std::string term, int64_t covered) {
  const size_t ellipsis = term.find(kEllipsis);
  if (ellipsis != std::string::npos) term.erase(ellipsis, kEllipsis.size());
  if (!std::ranges::all_of(term, IsLetter)) Reject("the equation has a malformed term");
  if (ellipsis != std::string::npos) term.insert(ellipsis, EllipsisLabels(covered));
  return term;
}

}  // namespace

EinsumEquation ParseEinsumEquation(std::string_view text, std::span<const int64_t> ranks) {
  std::string compact(text);
  std::erase(compact, ' ');
  const size_t arrow = compact.find("->");
  const std::string terms = compact.substr(0, arrow) + ',';
  if (std::ranges::count(terms, ',') != std::ssize(ranks)) {
    Reject("the equation '{}' does not have {} operands", text, ranks.size());
  }

  EinsumEquation equation;
  std::string all;
  int64_t widest_ellipsis = 0;
  size_t start = 0;
  for (const int64_t rank : ranks) {
    const std::string term = terms.substr(start, terms.find(',', start) - start);
    start += term.size() + 1;
    const int64_t covered = rank - std::ranges::count_if(term, IsLetter);
    widest_ellipsis = std::max(widest_ellipsis, covered);
    const std::string& labels = equation.inputs.emplace_back(ExpandEllipsis(term, covered));
    if (std::ssize(labels) != rank) Reject("the term '{}' does not suit rank {}", term, rank);
    all += labels;
  }

  if (arrow == std::string::npos) {
    std::ranges::sort(all);
    equation.output = EllipsisLabels(widest_ellipsis);
    for (const char label : all) {
      if (IsLetter(label) && std::ranges::count(all, label) == 1) equation.output += label;
    }
    return equation;
  }
  equation.output = ExpandEllipsis(compact.substr(arrow + 2), widest_ellipsis);
  for (const char label : equation.output) {
    if (std::ranges::count(equation.output, label) > 1 || all.find(label) == std::string::npos) {
      Reject("the output's label '{}' is repeated, or in no operand", label);
    }
  }
  return equation;
}

}  // namespace ingot::frontend::onnx
