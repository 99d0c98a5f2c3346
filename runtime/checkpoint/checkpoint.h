// One checkpoint: a folder of safetensors shards and a manifest. The manifest is written when all
// else is on the disk, so a folder that has one is whole.

#ifndef INGOT_RUNTIME_CHECKPOINT_CHECKPOINT_H_
#define INGOT_RUNTIME_CHECKPOINT_CHECKPOINT_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"
#include "runtime/checkpoint/manifest.h"

namespace ingot::checkpoint {

struct Checkpoint {
  Header header;
  std::vector<Tensor> tensors;
};

// Several writers each write a shard into the folder, and then one of them commits all.
Result<Shard> WriteShard(const std::filesystem::path& folder, size_t index, size_t count,
                         std::span<const TensorView> tensors);
Status Commit(const std::filesystem::path& folder, const Manifest& manifest);

// The tensors' data stays mapped. Errors are as for ParseManifest.
enum class Verify : uint8_t { kData, kShapes };  // The second touches none of the data.
Result<Checkpoint> Read(const std::filesystem::path& folder, Verify verify);

bool HasManifest(const std::filesystem::path& folder);

// Removes the files that the functions above write, and then the folder if nothing else is in it.
Status Remove(const std::filesystem::path& folder);

}  // namespace ingot::checkpoint

#endif  // INGOT_RUNTIME_CHECKPOINT_CHECKPOINT_H_
