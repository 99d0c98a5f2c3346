// One data file, whose records can be read in any order.

#ifndef INGOT_RUNTIME_DATA_SOURCES_SOURCE_H_
#define INGOT_RUNTIME_DATA_SOURCES_SOURCE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "formats/tensorflow/example.h"
#include "runtime/data/sources/storage.h"
#include "runtime/data/value.h"

namespace ingot::data {

// Each read reuses the memory of the one before.
struct Record {
  explicit Record(size_t keys) : values(keys), buffers(keys), lists(keys) {}

  std::vector<Value> values;  // One for each key.

  // What the values refer to.
  std::vector<std::vector<std::byte>> buffers;
  std::vector<FeatureLists> lists;
};

class Source {
 public:
  virtual ~Source() = default;

  virtual int64_t size() const = 0;
  // Several threads may read at once. An error names the record.
  virtual Status Read(int64_t index, Record& record) const = 0;
  virtual std::string NameOf(int64_t index, const std::string& key) const;
};

// A feature to read.
struct Key {
  std::string name;
  bool is_optional = false;
  bool is_one_number = false;
};

// They must outlive the source.
using Keys = std::span<const Key>;

// TFRecord, whether plain or `compressed`.
Result<std::unique_ptr<Source>> OpenRecordFile(const Extent& file, bool compressed, Keys keys,
                                               Scratch& scratch);

// An .npz or safetensors file, of which `mapped` is a mapping.
Result<std::unique_ptr<Source>> OpenArrayFile(const Extent& file, Bytes mapped, Keys keys,
                                              Scratch& scratch);

// "record 7", "record 7, feature 'image'"
std::string RecordName(int64_t index);
std::string RecordName(int64_t index, const std::string& key);

// As much of a file's start as tells its kind.
inline constexpr size_t kSignatureBytes = 512;

// The error for a file of a kind that holds no records. `kind` is like "a Parquet file".
Status WrongKind(std::string_view kind);

// The error for a feature that is not among `names`.
Status MissingFeature(const std::string& key, std::vector<std::string> names);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_SOURCES_SOURCE_H_
