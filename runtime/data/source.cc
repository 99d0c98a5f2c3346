#include "runtime/data/source.h"

#include <algorithm>

#include "base/join.h"

namespace ingot::data {

std::string RecordName(int64_t index) { return std::format("record {}", index); }

std::string RecordName(int64_t index, const std::string& key) {
  return std::format("record {}, feature '{}'", index, key);
}

Status MissingFeature(const std::string& key, std::vector<std::string> names) {
  if (names.empty()) return BadInput("it has no feature '{}', nor any other", key);
  std::ranges::sort(names);
  return BadInput("it has no feature '{}', only '{:.600}'; choose with --feature INPUT=KEY", key,
                  Join(names, "', '"));
}

}  // namespace ingot::data
