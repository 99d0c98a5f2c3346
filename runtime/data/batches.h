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
#include "formats/tensor.h"

namespace ingot::data {

// One tensor of a batch, and where in a record it comes from.
struct Feature {
  std::string input;  // The tensor's name.
  std::string key;    // The feature's name in the files.
  ElementType type = ElementType::kF32;
  // Of one sample. A size of -1 is the data's to decide, and is the same throughout a batch.
  std::vector<int64_t> shape;

  // Set for the class indices of cross-entropy, each of which must be in range or `ignored`. The
  // files may hold dense labels instead. The batch then has those, as f32 with `count` at `axis`.
  struct Classes {
    int64_t count = 0;
    int64_t axis = 0;  // In the batch's tensor.
    int64_t ignored = -100;
  };
  std::optional<Classes> classes;
};

// What is done to an image, in this order.
struct ImageOptions {
  int64_t resize = 0;  // The length of the shorter side; 0 resizes only what must be.
  bool random_crop = false;
  bool random_flip = false;
  std::optional<Tensor> mean;  // Subtracted.
  double scale = 1;            // Multiplies what is left.

  // [H,W,C] or [C,H,W] of raw pixels and flat lists. If empty, they have the input's shape.
  std::vector<int64_t> stored_shape;
};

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

  virtual int64_t samples_per_epoch() const = 0;
};

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_BATCHES_H_
