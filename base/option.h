// How a message names an option, so that each interface can spell it in its own way.
//
// A library does not know who will read its messages, so it writes
//
//   BadInput("it is compiled for a GPU; compile it with {}", Option("target cpu"));
//
// The command shows that as `--target cpu`, and Python as `target="cpu"`. A message is spelt once,
// where it leaves Ingot. Until then it is an ordinary string, which may be prefixed, joined or sent
// to another process.

#ifndef INGOT_BASE_OPTION_H_
#define INGOT_BASE_OPTION_H_

#include <string>
#include <string_view>

// A string literal for an option: its name, and after a space perhaps a value, which may hold a
// format's `{}`. The marks around it are noncharacters, which Unicode sets aside for a program's
// internal use. So a user's name that looks like a flag stays as it is.
#define INGOT_OPTION(text) "\uFDD0--" text "\uFDD1"

namespace ingot {

// INGOT_OPTION for a text that is known only at run time.
std::string Option(std::string_view text);

// Spells one option. `value` is empty if the message gives none.
using OptionSpeller = std::string (*)(std::string_view name, std::string_view value);

// `--cache-dir`, `--target cpu`, `--dim batch=1..8`.
std::string AsFlag(std::string_view name, std::string_view value);
// `cache_dir=`, `target="cpu"`, `dims={"batch": (1, 8)}`: as `ingot.compile` and `ingot.train` take
// them.
std::string AsKeyword(std::string_view name, std::string_view value);

std::string SpellOptions(std::string_view message, OptionSpeller spell = AsFlag);

}  // namespace ingot

#endif  // INGOT_BASE_OPTION_H_
