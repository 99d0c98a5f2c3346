// The JSON file that describes a checkpoint, and whose presence makes it whole.

#ifndef INGOT_RUNTIME_CHECKPOINT_MANIFEST_H_
#define INGOT_RUNTIME_CHECKPOINT_MANIFEST_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/shapes/element_type.h"
#include "base/status.h"
#include "runtime/checkpoint/health.h"

namespace ingot::checkpoint {

inline constexpr int kFormatVersion = 1;
inline constexpr std::string_view kManifestName = "manifest.json";

// Named texts, which a run that resumes compares with its own.
using Facts = std::map<std::string, std::string>;

// The best evaluation of a run that watches for one.
struct Best {
  std::string basis;  // The metric and the data. Empty if the run does not watch.
  int64_t step = 0;   // 0 until there is one.
  double value = 0;
  int64_t evaluations_since = 0;
  int64_t last_evaluated_step = 0;

  bool operator==(const Best&) const = default;
};

// All of a run's state but its tensors.
struct Header {
  int64_t step = 0;  // How many are done.
  uint64_t seed = 0;
  int64_t epoch = 0;   // From 0.
  int64_t sample = 0;  // How many of that epoch's have been used.
  double loss = 0;     // Of the last step.

  Facts model;     // What the tensors belong to.
  Facts order;     // With the seed, what decides which record a position stands for.
  Facts settings;  // What else decides the result.

  // The checkpoints of Ingot 0.1.0 lack these.
  Facts graph;        // What the model computes with its weights.
  std::string start;  // A checksum of the weights that the run started from.
  Health health;
  Best best;
  std::vector<std::string> classes;  // The subfolders of a folder of images, by their numbers.

  bool operator==(const Header&) const = default;
};

struct StoredTensor {
  std::string name;
  ElementType type = ElementType::kF32;
  std::vector<int64_t> shape;
  std::string checksum;  // Of its data.

  bool operator==(const StoredTensor&) const = default;
};

// The contents of one safetensors file.
using Shard = std::vector<StoredTensor>;

struct Manifest {
  Header header;
  std::vector<Shard> shards;
};

// "shard-00000-of-00002.safetensors"
std::string ShardName(size_t index, size_t count);
bool IsShardName(std::string_view name);

std::string FormatManifest(const Manifest& manifest);

// Another version of the format is bad input, and damage is a failure.
Result<Manifest> ParseManifest(std::string_view text);

}  // namespace ingot::checkpoint

#endif  // INGOT_RUNTIME_CHECKPOINT_MANIFEST_H_
