// Checks of a manifest's lists, and of positions in them.

#ifndef INGOT_FORMATS_MANIFEST_LIST_CHECKS_H_
#define INGOT_FORMATS_MANIFEST_LIST_CHECKS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace ingot::manifest {

inline Status CheckId(std::string_view kind, uint64_t id, size_t count) {
  if (id < count) return {};
  return BadInput("it refers to {} {}, and there are only {}", kind, id, count);
}

// Applies `check` to each item, and says which one an error is about.
template <typename T, typename Check>
Status CheckEach(std::string_view kind, const std::vector<T>& items, const Check& check) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (const Status status = check(items[i]); !status.ok()) {
      return status.At(std::format("{} {}", kind, i));
    }
  }
  return {};
}

inline Status CheckCount(std::string_view items, size_t count, size_t expected) {
  if (count == expected) return {};
  return BadInput("it has {} {}, and needs {}", count, items, expected);
}

}  // namespace ingot::manifest

#endif  // INGOT_FORMATS_MANIFEST_LIST_CHECKS_H_
