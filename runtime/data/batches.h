// Turns data files into batches. The batches are a function of the files, the options and the
// position alone, so a run that resumes at a position sees what an unbroken one sees.

#ifndef INGOT_RUNTIME_DATA_BATCHES_H_
#define INGOT_RUNTIME_DATA_BATCHES_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"
#include "runtime/data/feature.h"

namespace ingot::data {

struct Position {
  int64_t epoch = 0;   // From 0.
  int64_t sample = 0;  // How many of that epoch's have been used.

  bool operator==(const Position&) const = default;
};

struct BatchOptions {
  std::vector<std::string> globs;
  std::vector<Feature> features;
  ImageOptions images;
  int64_t batch_size = 1;
  int64_t skip = 0;  // The records at the start of the files that no epoch uses.
  bool shuffle = true;
  uint64_t seed = 0;
  std::optional<int64_t> epochs;  // None repeats without end.
  Position start;
  int threads = 0;  // The most that read. By default, as many as there are CPUs.
  // If set, says which rows of a batch of so many samples are needed. Only those are read, and the
  // first, which decides the shapes. The others hold anything.
  std::function<std::vector<bool>(int64_t samples)> needed_rows;
  // Whether samples of different sizes are padded to the largest of their batch, or refused. To
  // pad, all rows are read.
  bool pads = false;
  bool drops_last = false;  // Whether an epoch leaves out the records that fill no whole batch.
  // For folders of images, the name of each class. By default, those of their subfolders.
  std::vector<std::string> class_names;
};

struct Batch {
  std::vector<Tensor> tensors;  // One for each feature, with the samples along axis 0.
  int64_t samples = 0;          // Short only at the end of an epoch.
  int64_t epoch = 0;
  Position next;  // After the last batch of an epoch, the start of the following one.
};

// Reads ahead on threads of its own, within a bounded amount of memory.
class Batches {
 public:
  static Result<std::unique_ptr<Batches>> Open(BatchOptions options);
  virtual ~Batches() = default;

  // Nothing at the end of the last epoch. An error comes in the place of the batch that it is in.
  virtual Result<std::optional<Batch>> Next() = 0;

  // The batch that Next will give, if it has been read already.
  virtual std::optional<Batch> Peek() = 0;

  virtual int64_t samples_per_epoch() const = 0;
};

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_BATCHES_H_
