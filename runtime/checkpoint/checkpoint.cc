#include "runtime/checkpoint/checkpoint.h"

#include <algorithm>
#include <iterator>

#include "base/files/file.h"
#include "base/hash.h"
#include "formats/tensors/safetensors.h"

namespace ingot::checkpoint {
namespace {

namespace fs = std::filesystem;

StoredTensor Describe(const TensorView& tensor) {
  return {std::string(tensor.name),
          tensor.type,
          {tensor.shape.begin(), tensor.shape.end()},
          Hash(tensor.data).Hex()};
}

Result<Manifest> ReadManifest(const fs::path& folder) {
  const Result<MappedFile> file = MappedFile::Open(folder / kManifestName);
  if (!file.ok()) return Failed("{}", file.status().message());
  return ParseManifest(AsText(file->bytes()));
}

Result<std::vector<Tensor>> ReadShard(const fs::path& path, const Shard& shard, Verify verify) {
  INGOT_ASSIGN_OR_RETURN(const SharedBytes file, SharedBytes::Map(path));
  INGOT_ASSIGN_OR_RETURN(Safetensors contents, ParseSafetensors(file));
  std::ranges::sort(contents.tensors, {}, &Tensor::name);
  std::vector<Tensor> tensors;
  for (const StoredTensor& stored : shard) {
    const auto found = std::ranges::lower_bound(contents.tensors, stored.name, {}, &Tensor::name);
    if (found == contents.tensors.end() || found->name != stored.name ||
        found->type != stored.type || found->shape != stored.shape ||
        (verify == Verify::kData && Describe(found->View()) != stored)) {
      return Failed("tensor '{}' is missing, or its checksum does not match", stored.name);
    }
    tensors.push_back(*found);
  }
  return tensors;
}

}  // namespace

Result<Shard> WriteShard(const fs::path& folder, size_t index, size_t count,
                         std::span<const TensorView> tensors) {
  const fs::path path = folder / ShardName(index, count);
  INGOT_RETURN_IF_ERROR(WriteSafetensors(path, tensors));
  INGOT_RETURN_IF_ERROR(SyncPath(path));
  Shard shard;
  std::ranges::transform(tensors, std::back_inserter(shard), Describe);
  return shard;
}

Status Commit(const fs::path& folder, const Manifest& manifest) {
  INGOT_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(folder / kManifestName));
  INGOT_RETURN_IF_ERROR(file.Append(AsBytes(FormatManifest(manifest))));
  INGOT_RETURN_IF_ERROR(file.Sync());
  // The shards' names reach the disk before the manifest's can.
  INGOT_RETURN_IF_ERROR(SyncPath(folder));
  INGOT_RETURN_IF_ERROR(file.Commit());
  INGOT_RETURN_IF_ERROR(SyncPath(folder));
  return SyncPath(folder / "..");
}

Result<Checkpoint> Read(const fs::path& folder, Verify verify) {
  INGOT_ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(folder));
  Checkpoint checkpoint{manifest.header};
  for (size_t i = 0; i < manifest.shards.size(); ++i) {
    const std::string name = ShardName(i, manifest.shards.size());
    Result<std::vector<Tensor>> tensors = ReadShard(folder / name, manifest.shards[i], verify);
    if (!tensors.ok()) return Failed("{}: {}", name, tensors.status().message());
    std::ranges::move(*tensors, std::back_inserter(checkpoint.tensors));
  }
  return checkpoint;
}

bool HasManifest(const fs::path& folder) {
  std::error_code error;
  return fs::symlink_status(folder / kManifestName, error).type() != fs::file_type::not_found;
}

Status Remove(const fs::path& folder) {
  std::error_code error;
  // What a link leads to is someone else's.
  if (!fs::is_directory(fs::symlink_status(folder, error))) return {};
  std::vector<fs::path> files;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (IsShardName(name) || AtomicFile::IsTemporaryName(name)) files.push_back(entry->path());
  }
  // The manifest goes first, so that no kill leaves what looks like damage. With no shard beside
  // it, it may be another program's.
  if (!files.empty() || ReadManifest(folder).ok())
    files.insert(files.begin(), folder / kManifestName);
  for (const fs::path& file : files) {
    fs::remove(file, error);
    if (error) return Failed("cannot remove '{}': {}", file.string(), error.message());
  }
  fs::remove(folder, error);
  return {};
}

}  // namespace ingot::checkpoint
