#include "runtime/data/sources/source.h"

#include <algorithm>

#include "base/option.h"
#include "base/text/join.h"

namespace ingot::data {

std::string RecordName(int64_t index) { return std::format("record {}", index); }

std::string RecordName(int64_t index, const std::string& key) {
  return std::format("record {}, feature '{}'", index, key);
}

std::string Source::NameOf(int64_t index, const std::string& key) const {
  return RecordName(index, key);
}

Status WrongKind(std::string_view kind) {
  return BadInput(
      "it is {}; training reads TFRecord, .npz and safetensors files, and a folder that has a "
      "subfolder of JPEG or PNG images for each class",
      kind);
}

Status MissingFeature(const std::string& key, std::vector<std::string> names) {
  if (names.empty()) return BadInput("it has no feature '{}', nor any other", key);
  std::ranges::sort(names);
  return BadInput("it has no feature '{}', only '{:.600}'; choose with {}", key,
                  Join(names, "', '"), Option("feature INPUT=KEY"));
}

}  // namespace ingot::data
