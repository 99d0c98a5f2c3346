// Reads an integer from text.

#ifndef INGOT_BASE_TEXT_INTEGER_H_
#define INGOT_BASE_TEXT_INTEGER_H_

#include <charconv>
#include <optional>
#include <string_view>

namespace ingot {

// Absent unless all of `text` is one decimal number that the type can hold.
template <typename Integer>
std::optional<Integer> ParseInteger(std::string_view text) {
  const char* const end = text.end();
  Integer value = 0;
  if (std::from_chars(text.begin(), end, value) == std::from_chars_result{end}) return value;
  return std::nullopt;
}

}  // namespace ingot

#endif  // INGOT_BASE_TEXT_INTEGER_H_
