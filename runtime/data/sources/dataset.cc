#include "runtime/data/sources/dataset.h"

#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/files/glob.h"
#include "formats/file_kind.h"
#include "formats/tensorflow/tfrecord.h"
#include "formats/tensors/tensor_file.h"
#include "runtime/data/parallel.h"
#include "runtime/data/sources/image_folder.h"

namespace ingot::data {
namespace {

// How many files stay open. The others are opened for each read.
uint64_t DescriptorBudget() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<uint64_t>(limit.rlim_cur / 8, 256);
}

Result<std::unique_ptr<Source>> OpenSource(const std::string& path, bool keep_open, Keys keys,
                                           Scratch& scratch) {
  INGOT_ASSIGN_OR_RETURN(const Extent file, Extent::OfFile(path, keep_open));
  std::vector<std::byte> buffer;
  INGOT_ASSIGN_OR_RETURN(const Bytes start, file.Read(0, kSignatureBytes, buffer));

  // A plain TFRecord file has the surest signature, and a compressed one the least sure.
  const std::optional<RecordCompression> compression = DetectRecordCompression(start);
  if (compression == RecordCompression::kNone) {
    return OpenRecordFile(file, /*compressed=*/false, keys, scratch);
  }
  const FileKind kind = KindOfFile(AsText(start));
  if (kind == FileKind::kZip || kind == FileKind::kSafetensors) {
    INGOT_ASSIGN_OR_RETURN(const MappedFile mapped, MappedFile::Open(path));
    return OpenArrayFile(file, mapped.bytes(), keys, scratch);
  }
  const auto foreign = kind == FileKind::kOther ? NameForeignFile(AsText(start)) : std::nullopt;
  if (foreign) return WrongKind(*foreign);
  if (compression) return OpenRecordFile(file, /*compressed=*/true, keys, scratch);
  if (kind == FileKind::kNpy) {
    return BadInput("it is one array with no name; save the features together with numpy.savez");
  }
  // These have something better said about them.
  if (kind != FileKind::kOther) return ParseTensors({start}).status();
  return BadInput("it is not a TFRecord, .npz or safetensors file, or else {}",
                  FrameSize(start, file.size).status().At(RecordName(0)).message());
}

std::string Quoted(const std::string& path) { return std::format("'{}'", path); }

}  // namespace

Result<Dataset> Dataset::Open(std::span<const std::string> globs, std::vector<Key> keys,
                              std::span<const std::string> classes, int threads) {
  Dataset dataset;
  dataset.keys_ = std::move(keys);
  INGOT_ASSIGN_OR_RETURN(dataset.paths_, FindFiles(globs));
  dataset.sources_.resize(dataset.paths_.size());

  std::vector<std::shared_ptr<Scratch>> scratch(threads);
  std::ranges::generate(scratch, [] { return std::make_shared<Scratch>(); });
  const uint64_t budget = DescriptorBudget();
  INGOT_RETURN_IF_ERROR(ParallelFor(0, dataset.paths_.size(), threads, [&](int thread, size_t i) {
    std::error_code absent;
    auto source = std::filesystem::is_directory(dataset.paths_[i], absent)
                      ? OpenImageFolder(dataset.paths_[i], classes, dataset.keys_)
                      : OpenSource(dataset.paths_[i], i < budget, dataset.keys_, *scratch[thread]);
    if (!source.ok()) return source.status().At(Quoted(dataset.paths_[i]));
    dataset.sources_[i] = *std::move(source);
    return Status();
  }));

  for (const std::unique_ptr<Source>& source : dataset.sources_) {
    if (source->size() > INT64_MAX / 2 - dataset.size()) {
      return BadInput("the files claim more records than can be counted");
    }
    dataset.starts_.push_back(dataset.size() + source->size());
  }
  return dataset;
}

size_t Dataset::FileOf(int64_t index) const {
  return std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
}

Status Dataset::Read(int64_t index, Record& record) const {
  const size_t file = FileOf(index);
  const Status status = sources_[file]->Read(index - starts_[file], record);
  return status.ok() ? status : status.At(Quoted(paths_[file]));
}

std::string Dataset::PlaceOf(int64_t index, const std::string& key) const {
  const size_t file = FileOf(index);
  return std::format("'{}': {}", paths_[file], sources_[file]->NameOf(index - starts_[file], key));
}

}  // namespace ingot::data
