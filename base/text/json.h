// Reads the JSON that people write by hand.

#ifndef INGOT_BASE_TEXT_JSON_H_
#define INGOT_BASE_TEXT_JSON_H_

#include <nlohmann/json.hpp>
#include <string_view>

#include "base/status.h"

namespace ingot {

// Allows comments, and refuses a key that an object has twice. An error gives the line and the
// cause. Whatever lies deeper than any of Ingot's files has it is dropped, since printing recurses.
Result<nlohmann::ordered_json> ParseJson(std::string_view text);

}  // namespace ingot

#endif  // INGOT_BASE_TEXT_JSON_H_
