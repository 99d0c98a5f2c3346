// Durations, sizes and counts as people type and read them.

#ifndef INGOT_BASE_TEXT_UNITS_H_
#define INGOT_BASE_TEXT_UNITS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace ingot {

using Seconds = std::chrono::duration<double>;

// Each parser accepts positive values only. `source` is the flag or variable that `text` came
// from, and an error names it.

// "500ms", "30s", "1.5m", "2h". The unit is required.
Result<Seconds> ParseDuration(std::string_view text, std::string_view source);

// "4096", "512M", "1.5G", in powers of 1024. "512m", "512MB" and "512MiB" mean the same.
Result<uint64_t> ParseSize(std::string_view text, std::string_view source);

// A whole number from 1 to `most`.
Result<int> ParseCount(std::string_view text, std::string_view source, int most = INT32_MAX);

// The value of an environment variable. An empty one counts as unset.
std::optional<std::string> EnvironmentVariable(const char* name);

// About three significant digits, in a form that the parsers accept: "250ms", "1.5s", "512M".
std::string FormatDuration(Seconds duration);
std::string FormatSize(uint64_t bytes);

// "1 worker", "2 workers".
std::string FormatCount(int64_t count, std::string_view noun);

}  // namespace ingot

#endif  // INGOT_BASE_TEXT_UNITS_H_
