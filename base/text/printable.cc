#include "base/text/printable.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <format>
#include <optional>
#include <ranges>

#include "base/option.h"
#include "base/text/events.h"

namespace ingot {
namespace {

constexpr std::string_view kNextLine = "\n  ";

struct Range {
  uint32_t first;
  uint32_t last;
};

constexpr auto kControls = std::to_array<Range>({
    {0x00, 0x1f},      // C0
    {0x7f, 0x9f},      // DEL and C1
    {0x061c, 0x061c},  // The Arabic letter mark
    {0x200e, 0x200f},  // Directional marks
    {0x2028, 0x202e},  // Line and paragraph separators, embeddings and overrides
    {0x2066, 0x2069},  // Isolates
});

bool IsControl(uint32_t code) {
  return std::ranges::any_of(
      kControls, [&](const Range& range) { return range.first <= code && code <= range.last; });
}

struct Character {
  uint32_t code;
  size_t bytes;
};

// Nothing if `text` does not begin with well-formed UTF-8.
std::optional<Character> FirstCharacter(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t bytes = std::countl_one(lead);
  if (bytes == 0) return Character{lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return std::nullopt;
  uint32_t code = lead & (0x7fU >> bytes);
  for (const uint8_t byte : text.substr(1, bytes - 1)) {
    if (std::countl_one(byte) != 1) return std::nullopt;
    code = (code << 6) | (byte & 0x3fU);
  }
  constexpr std::array<uint32_t, 5> kLeastCode = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kLeastCode[bytes] || code > 0x10ffff || is_surrogate) return std::nullopt;
  return Character{code, bytes};
}

std::string Spell(uint32_t control) {
  if (control == '\n') return "\\n";
  if (control == '\r') return "\\r";
  if (control == '\t') return "\\t";
  return control < ' ' ? std::format("\\x{:02x}", control) : std::format("\\u{:04x}", control);
}

// `is_layout` is given the rest of the text, and says whether the control at its start may stay.
std::string Escape(std::string_view text, bool (*is_layout)(std::string_view rest)) {
  std::string result;
  while (!text.empty()) {
    const std::optional<Character> character = FirstCharacter(text);
    if (!character) {
      result += std::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
    } else if (IsControl(character->code) && !is_layout(text)) {
      result += Spell(character->code);
    } else {
      result += text.substr(0, character->bytes);
    }
    text.remove_prefix(character ? character->bytes : 1);
  }
  return result;
}

void Report(std::string_view kind, std::string_view text) {
  if (!SendMessage(kind, text)) PrintMessage(std::format("ingot: {}: {}", kind, text));
}

}  // namespace

std::string Printable(std::string_view text) {
  return Escape(text, [](std::string_view rest) { return false; });
}

std::string PrintableLines(std::string_view text) {
  return Escape(text, [](std::string_view rest) { return rest[0] == '\n' || rest[0] == '\t'; });
}

std::string PrintableMessage(std::string_view text) {
  return Escape(text, [](std::string_view rest) { return rest.starts_with(kNextLine); });
}

std::string Indented(std::string_view lines) {
  std::string text;
  for (const auto line :
       std::views::split(lines.substr(0, lines.find_last_not_of('\n') + 1), '\n')) {
    text.append(kNextLine).append(line.begin(), line.end());
  }
  return text;
}

void PrintMessage(std::string_view text) {
  // One write, so that the lines of ranks that share a terminal do not mix.
  std::fputs((PrintableMessage(SpellOptions(text)) + '\n').c_str(), stderr);
}

void PrintNote(std::string_view text) { Report("note", text); }
void PrintWarning(std::string_view text) { Report("warning", text); }
void PrintError(std::string_view text) { Report("error", text); }

}  // namespace ingot
