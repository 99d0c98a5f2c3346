// Messages and progress for a program that calls the command, as the Python package does.
//
// The caller names a file descriptor in INGOT_EVENTS_FD. Notes, warnings, errors and progress then
// go there in place of standard error, each as one line of JSON whose "event" gives its kind.

#ifndef INGOT_BASE_TEXT_EVENTS_H_
#define INGOT_BASE_TEXT_EVENTS_H_

#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace ingot {

inline constexpr char kEventsVariable[] = "INGOT_EVENTS_FD";

// Negative if no program listens.
int EventDescriptor();

// Both return false if no program listens. The second spells options as Python's keywords.
bool SendEvent(const nlohmann::ordered_json& event);
bool SendMessage(std::string_view kind, std::string_view message);

}  // namespace ingot

#endif  // INGOT_BASE_TEXT_EVENTS_H_
