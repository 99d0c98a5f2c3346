// The records of all the files and folders that some globs match, numbered in the order of their
// names.

#ifndef INGOT_RUNTIME_DATA_SOURCES_DATASET_H_
#define INGOT_RUNTIME_DATA_SOURCES_DATASET_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/data/sources/source.h"

namespace ingot::data {

class Dataset {
 public:
  // `classes` are for folders of images, and in order.
  static Result<Dataset> Open(std::span<const std::string> globs, std::vector<Key> keys,
                              std::span<const std::string> classes, int threads);

  int64_t size() const { return starts_.back(); }
  // Several threads may read at once.
  Status Read(int64_t index, Record& record) const;
  // "'train_3.tfrecords': record 7, feature 'image'"
  std::string PlaceOf(int64_t index, const std::string& key) const;

 private:
  size_t FileOf(int64_t index) const;

  std::vector<Key> keys_;
  std::vector<std::string> paths_;
  std::vector<std::unique_ptr<Source>> sources_;
  std::vector<int64_t> starts_ = {0};  // The number of each file's first record, and the total.
};

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_SOURCES_DATASET_H_
