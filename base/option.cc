#include "base/option.h"

#include <algorithm>
#include <format>

namespace ingot {
namespace {

constexpr std::string_view kBegin = "\uFDD0--";
constexpr std::string_view kEnd = "\uFDD1";

// A number stays as it is, and so does a placeholder for one, such as N or MAX.
bool IsNumber(std::string_view text) {
  return text.find_first_not_of("0123456789.e-+") == std::string_view::npos || text == "N" ||
         text == "X" || text == "MIN" || text == "MAX";
}

std::string PythonValue(std::string_view text) {
  if (const size_t dots = text.find(".."); dots != std::string_view::npos) {
    const std::string_view min = text.substr(0, dots);
    const std::string_view max = text.substr(dots + 2);
    if (IsNumber(min) && IsNumber(max)) return std::format("({}, {})", min, max);
  }
  return IsNumber(text) ? std::string(text) : std::format("\"{}\"", text);
}

}  // namespace

std::string Option(std::string_view text) { return std::format(INGOT_OPTION("{}"), text); }

std::string AsFlag(std::string_view name, std::string_view value) {
  return std::format("--{}{}{}", name, value.empty() ? "" : " ", value);
}

std::string AsKeyword(std::string_view name, std::string_view value) {
  std::string keyword(name);
  std::ranges::replace(keyword, '-', '_');
  if (name == "dim" || name == "shape") keyword += 's';
  if (value.empty()) return keyword + '=';
  const size_t equals = value.rfind('=');
  if (equals == std::string_view::npos || name == "mesh") {
    return std::format("{}={}", keyword, PythonValue(value));
  }
  const std::string_view item = value.substr(equals + 1);
  return std::format("{}={{\"{}\": {}}}", keyword, value.substr(0, equals),
                     name == "shape" ? std::format("({})", item) : PythonValue(item));
}

std::string SpellOptions(std::string_view message, OptionSpeller spell) {
  std::string result;
  for (;;) {
    const size_t begin = message.find(kBegin);
    const size_t end = message.find(kEnd, begin);
    if (end == std::string_view::npos) return result.append(message);
    const std::string_view option = message.substr(0, end).substr(begin + kBegin.size());
    const std::string_view name = option.substr(0, option.find(' '));
    result.append(message.substr(0, begin));
    result.append(spell(name, option.substr(std::min(name.size() + 1, option.size()))));
    message.remove_prefix(end + kEnd.size());
    // "dims: there is no ..." reads better than "dims=: there is no ...".
    if (result.ends_with('=') && (message.starts_with(':') || message.starts_with('\''))) {
      result.pop_back();
    }
  }
}

}  // namespace ingot
