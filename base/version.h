// The release that this source tree is.

#ifndef INGOT_BASE_VERSION_H_
#define INGOT_BASE_VERSION_H_

#include <string_view>

namespace ingot {

inline constexpr std::string_view kVersion = "0.1.0";

}  // namespace ingot

#endif  // INGOT_BASE_VERSION_H_
