#include "base/text/numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace ingot {
namespace {

constexpr std::string_view kSeparators = ", \t\r\n[]()";

}  // namespace

std::optional<double> ParseNumber(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const bool is_whole =
      std::from_chars(text.begin(), text.end(), value) == std::from_chars_result{text.end()};
  return is_whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::optional<std::vector<double>> ParseNumbers(std::string_view text) {
  std::vector<double> numbers;
  size_t begin = 0;
  while ((begin = text.find_first_not_of(kSeparators, begin)) != std::string_view::npos) {
    const size_t end = std::min(text.find_first_of(kSeparators, begin), text.size());
    const std::optional<double> number = ParseNumber(text.substr(begin, end - begin));
    if (!number) return std::nullopt;
    numbers.push_back(*number);
    begin = end;
  }
  if (numbers.empty()) return std::nullopt;
  return numbers;
}

}  // namespace ingot
