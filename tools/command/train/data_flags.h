// The flags of `ingot train` that say how records become inputs.

#ifndef INGOT_TOOLS_COMMAND_TRAIN_DATA_FLAGS_H_
#define INGOT_TOOLS_COMMAND_TRAIN_DATA_FLAGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "runtime/train/job.h"

namespace ingot {

struct DataFlags {
  std::vector<std::string> features;  // INPUT=KEY
  // Each INPUT, with :CHW or :HWC after it for the first two.
  std::vector<std::string> images;
  std::vector<std::string> maps;
  std::vector<std::string> plain;
  std::vector<std::string> masks;
  // Each INPUT=VALUE. Without INPUT, the first two are for the images.
  std::vector<std::string> stored_shapes;
  std::vector<std::string> scales;
  std::vector<std::string> stored_types;
  std::vector<std::string> paddings;
  // Numbers, or the path of a tensor file.
  std::optional<std::string> mean;
  std::optional<std::string> deviation;
  std::optional<int64_t> ignored_label;
};

Status ApplyDataFlags(const DataFlags& flags, const manifest::Training& training, train::Job& job);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_TRAIN_DATA_FLAGS_H_
