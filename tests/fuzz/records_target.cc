// Training data. An input is read as a whole file, and as the Example in a soundly framed one.

#include <numeric>

#include "base/files/file.h"
#include "formats/tensorflow/tfrecord.h"
#include "runtime/data/testing/test_files.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/target.h"

namespace ingot::fuzz {
namespace {

bool Reads(std::string_view file, const data::ImageOptions& images) {
  constexpr int64_t kClasses = 3;
  const auto batches = data::ReadAll({
      .globs = {Save("records", file)},
      .features = {{"image", "image", ElementType::kF32, {3, 2, 2}},
                   {"ids", "ids", ElementType::kI32, {-1}},
                   {"label", "label", ElementType::kI64, {}, {{.count = kClasses, .axis = 1}}}},
      .images = images,
      .batch_size = 2,
      .epochs = 1,
  });
  if (!Accepted(batches.status())) return false;
  for (const data::Batch& batch : *batches) {
    for (const Tensor& tensor : batch.tensors) {
      Require(tensor.shape[0] == batch.samples &&
                  TensorBytes(tensor.type, tensor.shape) == std::ssize(tensor.data.bytes),
              "a tensor holds the batch's samples");
    }
    if (batch.tensors[2].type != ElementType::kI64) continue;
    for (const int64_t label : data::ValuesOf<int64_t>(batch.tensors[2])) {
      Require(label == -100 || (label >= 0 && label < kClasses), "a label is in range");
    }
  }
  return true;
}

}  // namespace

std::vector<std::string> Seeds() {
  std::string pixels(48, '\0');
  std::iota(pixels.begin(), pixels.end(), 'a');
  std::vector<std::string> seeds = GeneratedSeeds("records");
  for (const bool variant : {false, true}) {
    for (const std::string& image : {data::BytesList({pixels.substr(0, 12)}),
                                     data::BytesList({data::Jpeg(pixels, 4, 4, variant)}),
                                     data::BytesList({data::Jpeg(pixels, 1, variant ? 12 : 48)}),
                                     data::FloatList(std::vector(12, 0.5F), variant)}) {
      seeds.push_back(
          data::Example({{"image", image},
                         {"ids", data::Int64List({-1, 300}, variant)},
                         {"label", variant ? data::Int64List({2}) : data::FloatList({0, 1, 0})}}));
    }
  }
  return seeds;
}

bool Accepts(std::string_view input) {
  data::ImageOptions images;
  if (input.size() % 2 == 1) images = {.resize = 3, .random_crop = true, .random_flip = true};
  return Reads(FrameRecord(input), images) || Reads(input, images);
}

}  // namespace ingot::fuzz
