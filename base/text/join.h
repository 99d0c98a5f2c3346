// Lists as text.

#ifndef INGOT_BASE_TEXT_JOIN_H_
#define INGOT_BASE_TEXT_JOIN_H_

#include <algorithm>
#include <format>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace ingot {

// The items, or what `project` makes of each, with `separator` between them.
template <typename Range, typename Project = std::identity>
std::string Join(const Range& items, std::string_view separator, const Project& project = {}) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += std::format("{}{}", before, std::invoke(project, item));
    before = separator;
  }
  return text;
}

// "'a', 'b', 'c', 'd', 'e', 'f' and 40 more": short enough for a message, however many there are.
inline std::string QuoteFirstFew(std::span<const std::string> names) {
  const size_t shown = std::min<size_t>(names.size(), 6);
  const std::string text = std::format("'{}'", Join(names.first(shown), "', '"));
  return shown == names.size() ? text : std::format("{} and {} more", text, names.size() - shown);
}

}  // namespace ingot

#endif  // INGOT_BASE_TEXT_JOIN_H_
