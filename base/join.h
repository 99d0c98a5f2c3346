// Lists as text.

#ifndef INGOT_BASE_JOIN_H_
#define INGOT_BASE_JOIN_H_

#include <format>
#include <functional>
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

}  // namespace ingot

#endif  // INGOT_BASE_JOIN_H_
