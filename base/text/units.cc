// One table of units for each kind of quantity serves both parsing and printing.

#include "base/text/units.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <format>
#include <span>

namespace ingot {
namespace {

struct Unit {
  std::string_view suffix;
  double scale;
};

// In rising order.
constexpr auto kTimeUnits =
    std::to_array<Unit>({{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}});
constexpr auto kSizeUnits =
    std::to_array<Unit>({{"B", 1}, {"K", 0x1p10}, {"M", 0x1p20}, {"G", 0x1p30}, {"T", 0x1p40}});

// Larger values would overflow a clock's 64 bits of nanoseconds, or a signed byte count.
constexpr double kMostSeconds = 1e9;
constexpr double kMostBytes = 0x1p62;

// A decimal number followed by one of `units`, in the unit of scale 1.
std::optional<double> ParseQuantity(std::string_view text, std::span<const Unit> units) {
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  const auto unit = std::ranges::find(units, std::string_view(end, text.end()), &Unit::suffix);
  if (error != std::errc() || unit == units.end()) return std::nullopt;
  return number * unit->scale;
}

std::string FormatQuantity(double value, std::span<const Unit> units) {
  Unit largest = units.front();
  for (const Unit& unit : units) {
    if (value >= unit.scale) largest = unit;
  }
  const double number = value / largest.scale;
  return number < 100 ? std::format("{:.3g}{}", number, largest.suffix)
                      : std::format("{:.0f}{}", number, largest.suffix);
}

// Respells "512m", "512MB" and "512MiB" as "512M", and "512" as "512B".
std::string WithOneLetterSizeUnit(std::string_view text) {
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  std::string unit(text.substr(number.size()));
  for (char& letter : unit) letter = static_cast<char>(std::toupper(static_cast<uint8_t>(letter)));
  if (unit.empty()) unit = "B";
  if (unit.substr(1) == "B" || unit.substr(1) == "IB") unit.resize(1);
  return std::string(number) + unit;
}

}  // namespace

Result<Seconds> ParseDuration(std::string_view text, std::string_view source) {
  const double seconds = ParseQuantity(text, kTimeUnits).value_or(0);
  if (seconds > 0 && seconds <= kMostSeconds) return Seconds(seconds);
  return BadInput("{}: expected a positive duration such as 500ms, 30s or 5m, got '{}'", source,
                  text);
}

Result<uint64_t> ParseSize(std::string_view text, std::string_view source) {
  const double bytes = ParseQuantity(WithOneLetterSizeUnit(text), kSizeUnits).value_or(0);
  if (bytes >= 1 && bytes <= kMostBytes) return static_cast<uint64_t>(bytes);
  return BadInput("{}: expected a positive size such as 512M or 4G, got '{}'", source, text);
}

Result<int> ParseCount(std::string_view text, std::string_view source, int most) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error == std::errc() && end == text.end() && count >= 1 && count <= most) return count;
  return BadInput("{}: expected a whole number from 1 to {}, got '{}'", source, most, text);
}

std::optional<std::string> EnvironmentVariable(const char* name) {
  const char* const value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string FormatDuration(Seconds duration) {
  return FormatQuantity(duration.count(), kTimeUnits);
}

std::string FormatSize(uint64_t bytes) {
  return FormatQuantity(static_cast<double>(bytes), kSizeUnits);
}

std::string FormatCount(int64_t count, std::string_view noun) {
  return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace ingot
