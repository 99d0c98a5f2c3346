// Reads numbers from text.

#ifndef INGOT_BASE_TEXT_NUMBERS_H_
#define INGOT_BASE_TEXT_NUMBERS_H_

#include <optional>
#include <string_view>
#include <vector>

namespace ingot {

// Absent unless all of `text` is one finite decimal number.
std::optional<double> ParseNumber(std::string_view text);

// One or more of those, with commas or spaces between them, and perhaps in brackets.
std::optional<std::vector<double>> ParseNumbers(std::string_view text);

}  // namespace ingot

#endif  // INGOT_BASE_TEXT_NUMBERS_H_
