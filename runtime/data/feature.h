// What the model and the user say about one tensor of a batch, and about images.

#ifndef INGOT_RUNTIME_DATA_FEATURE_H_
#define INGOT_RUNTIME_DATA_FEATURE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/tensors/tensor.h"

namespace ingot::data {

// One tensor of a batch, and where in a record it comes from.
struct Feature {
  std::string input;  // The tensor's name.
  std::string key;    // The feature's name in the files.
  ElementType type = ElementType::kF32;
  // Of one sample. A size of -1 is the data's to decide.
  std::vector<int64_t> shape;

  // Set for the class indices of cross-entropy, each of which must be in range or `ignored`. The
  // files may hold dense labels instead. The batch then has those, as f32 with `count` at `axis`.
  struct Classes {
    int64_t count = 0;
    int64_t axis = 0;  // In the batch's tensor.
    int64_t ignored = -100;
    bool may_be_dense = true;
  };
  std::optional<Classes> classes;

  bool is_target = false;       // Only the loss reads it.
  bool is_probability = false;  // Each number must be from 0 to 1.
  bool is_convolved = false;    // The model treats it as an image.
  std::optional<bool> channels_first;

  // An image gets all of ImageOptions. A map has a value for each pixel, and only moves with it.
  enum class Role : uint8_t { kUnspecified, kImage, kMap, kPlain };
  Role role = Role::kUnspecified;
  std::optional<bool> takes_nearest;  // How a map is resized, where the user has said so.
  double scale = 1;

  // What its byte strings and flat lists hold, where the user has said so.
  struct Stored {
    std::vector<int64_t> shape;  // Of an image or a map: [H,W,C] or [C,H,W].
    std::optional<ElementType> type;
    bool is_text = false;
  };
  Stored stored;

  // What a record that lacks it gives: an error, the value of the feature `twin`, or ones in the
  // shape of that. The last gives ones too, unless the data's samples may be padded already.
  enum class IfAbsent : uint8_t { kRefuse, kCopy, kOnes, kOnesIfUnpadded };
  IfAbsent if_absent = IfAbsent::kRefuse;
  size_t twin = 0;

  double padding = 0;
  bool pads_first_axis = false;  // Even though the model fixes its size.
  // Empty, or a name for each size. Within a sample, those with one name must be equal.
  std::vector<std::string> size_names;
};

// What is done to an image, in this order.
struct ImageOptions {
  bool moves_pixels() const { return resize != 0 || random_crop || random_flip; }
  bool changes_values() const { return mean || deviation || scale != 1; }

  int64_t resize = 0;  // The length of the shorter side; 0 resizes only what must be.
  bool random_crop = false;
  bool random_flip = false;
  std::optional<Tensor> mean;       // Subtracted.
  std::optional<Tensor> deviation;  // Divides what is left,
  double scale = 1;                 // and this multiplies it.

  // For those whose feature has no stored shape of its own.
  std::vector<int64_t> stored_shape;
  // Whether the user has typed a mean or a deviation that suits only pixels from 0 to 1.
  bool expects_fractions = false;
  // The least share of a larger image's pixels that its centre must have to stand for it. At full
  // scale, a small centre may show nothing of the subject.
  double least_centre = 0;
  // A crop starts at a multiple of these, so that a coarser map is cut between its pixels.
  int64_t row_step = 1;
  int64_t column_step = 1;
};

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_FEATURE_H_
