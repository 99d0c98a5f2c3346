#include "base/text/json.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace ingot {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kMostDepth = 8;

Status SyntaxError(std::string_view text, const Json::parse_error& error) {
  const std::string_view before = text.substr(0, std::max<size_t>(error.byte, 1) - 1);
  const size_t last = before.find_last_not_of(" \t\r\n");
  const std::string_view next = text.substr(before.size(), 1);
  const auto line_of = [&](size_t offset) {
    return std::ranges::count(before.substr(0, offset), '\n') + 1;
  };
  if (last != std::string_view::npos && before[last] == ',' && (next == "}" || next == "]")) {
    return BadInput("it is not JSON: line {} has a comma after the last item", line_of(last));
  }
  const std::string_view message = error.what();
  return BadInput("it is not JSON: at line {}, {}", line_of(before.size()),
                  message.substr(message.find(": ") + 2));
}

}  // namespace

Result<Json> ParseJson(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.find('\0') != std::string_view::npos) {
    return BadInput("it is in UTF-16, or no text at all; save it as UTF-8");
  }
  std::vector<std::set<std::string>> keys(kMostDepth + 1);  // Of the open object at each depth.
  std::optional<std::string> repeated;
  const auto keep = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth >= kMostDepth) return false;
    if (event == Json::parse_event_t::object_start) keys[depth + 1].clear();
    if (event == Json::parse_event_t::key && !keys[depth].insert(value).second) repeated = value;
    return true;
  };
  try {
    Json json = Json::parse(text, keep, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    if (repeated) return BadInput("it has \"{}\" twice in one object; keep one", *repeated);
    return json;
  } catch (const Json::parse_error& error) {
    return SyntaxError(text, error);
  } catch (const Json::exception& error) {
    return BadInput("it is not JSON: {}", error.what());
  }
}

}  // namespace ingot
