// Keeps names from models, files and peers from acting on the terminal or the log that shows them.
//
// Messages are built from names as they are, and pass through here where they leave the program.

#ifndef INGOT_BASE_TEXT_PRINTABLE_H_
#define INGOT_BASE_TEXT_PRINTABLE_H_

#include <string>
#include <string_view>

namespace ingot {

// Spells out control characters, line breaks, bidirectional controls and bytes that are not UTF-8,
// as `\x1b`, `\n`, `\u202e` and `\xff`. A second pass changes nothing.
std::string Printable(std::string_view text);

// The same, but newlines and tabs stay. JSON text keeps its meaning, because whatever it may hold
// unescaped is spelt as JSON spells it.
std::string PrintableLines(std::string_view text);

// The same, but a newline stays only before an indented line. A message indents its further lines,
// so no name can begin a line that looks like another message.
std::string PrintableMessage(std::string_view text);

// Makes `lines` the further lines of a message.
std::string Indented(std::string_view lines);

// Each writes one message to standard error, with its options spelt as flags. The last three begin
// it with "ingot: note: " and so on, or send it as an event if a program listens; see events.h.
void PrintMessage(std::string_view text);
void PrintNote(std::string_view text);
void PrintWarning(std::string_view text);
void PrintError(std::string_view text);

}  // namespace ingot

#endif  // INGOT_BASE_TEXT_PRINTABLE_H_
