// Messages as the library's caller is to read them.

#ifndef INGOT_RUNTIME_API_SPELLING_H_
#define INGOT_RUNTIME_API_SPELLING_H_

#include <string>
#include <string_view>

namespace ingot::api {

// Spells the message's options as ingot_set_spelling has asked, and makes it printable.
std::string ForCaller(std::string_view message);

}  // namespace ingot::api

#endif  // INGOT_RUNTIME_API_SPELLING_H_
