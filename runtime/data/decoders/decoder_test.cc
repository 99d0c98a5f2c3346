// What a stored feature becomes.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <set>

#include "base/files/file.h"
#include "formats/tensors/tensor_file.h"
#include "runtime/data/testing/test_files.h"

namespace ingot::data {
namespace {

using enum ElementType;
using testing::ElementsAre;
using testing::HasSubstr;
using Floats = std::vector<float>;
using Shape = std::vector<int64_t>;

Feature Input(Shape shape, ElementType type = kF32) { return {"in", "x", type, std::move(shape)}; }

Feature Label(Shape shape = {}, int64_t axis = 1) {
  return {"label", "x", kI64, std::move(shape), Feature::Classes{.count = 3, .axis = axis}};
}

Tensor TensorOf(Shape shape, const Floats& values) {
  const auto owner = std::make_shared<Floats>(values);
  return {"x", kF32, std::move(shape), {std::as_bytes(std::span(*owner)), owner}};
}

std::string Records(const std::vector<std::string>& features) {
  std::vector<std::string> examples;
  for (const std::string& feature : features) examples.push_back(Example({{"x", feature}}));
  return Save("a.tfrecord", Frames(examples));
}

std::string Record(const std::string& feature) { return Records({feature}); }
std::string Raw(const std::string& bytes) { return Record(BytesList({bytes})); }

std::string Array(const Tensor& tensor) {
  EXPECT_TRUE(WriteTensors(PathOf("a.npz"), std::array{tensor.View()}).ok());
  return PathOf("a.npz");
}

Result<std::vector<Batch>> Read(const std::string& path, const Feature& feature,
                                const ImageOptions& images) {
  return ReadAll({{path}, {feature}, images, /*batch_size=*/1000, 0, /*shuffle=*/false, 0, 1});
}

Tensor Decoded(const std::string& path, const Feature& feature, const ImageOptions& images = {}) {
  const Result<std::vector<Batch>> batches = Read(path, feature, images);
  EXPECT_EQ(batches.status().message(), "");
  return batches.ok() ? batches->at(0).tensors[0] : Tensor();
}

template <typename T = float>
std::vector<T> Values(const std::string& path, const Feature& feature,
                      const ImageOptions& images = {}) {
  return ValuesOf<T>(Decoded(path, feature, images));
}

std::string Error(const std::string& path, const Feature& feature,
                  const ImageOptions& images = {}) {
  const Status status = Read(path, feature, images).status();
  EXPECT_EQ(status.code(), StatusCode::kBadInput);
  return status.message();
}

Floats Iota(size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

// Linear, so that bilinear resizing gives it exactly, and JPEG nearly so.
float Ramp(double y, double x, int channel) { return 10 + 5 * y + 2 * x + 40 * channel; }

template <typename Pixel>
Floats Image(int height, int width, int channels, bool channels_first, const Pixel& pixel) {
  Floats image(height * width * channels);
  for (int i = 0; i < height * width; ++i) {
    const int row = i / width;
    for (int c = 0; c < channels; ++c) {
      image[channels_first ? c * height * width + i : i * channels + c] = pixel(row, i % width, c);
    }
  }
  return image;
}

std::string AsPixels(const Floats& image) {
  return RawBytes<uint8_t>({image.begin(), image.end()});
}

auto Near(const Floats& expected, float tolerance) {
  return testing::Pointwise(testing::FloatNear(tolerance), expected);
}

TEST(NumbersTest, ListsTakeTheInputsTypeAndShape) {
  for (const bool packed : {true, false}) {
    EXPECT_THAT(Values(Record(FloatList({1.5, -2}, packed)), Input({2, 1})), ElementsAre(1.5, -2));
    EXPECT_THAT(Values(Record(Int64List({-1, 300}, packed)), Input({2})), ElementsAre(-1, 300));
  }
  EXPECT_THAT(Values<uint64_t>(Record(Int64List({INT64_MAX})), Input({}, kU64)),
              ElementsAre(INT64_MAX));
  EXPECT_THAT(Values<int8_t>(Record(FloatList({-128, 7})), Input({2}, kI8)), ElementsAre(-128, 7));
  EXPECT_THAT(Values<uint16_t>(Record(FloatList({1.007})), Input({}, kBF16)), ElementsAre(0x3f81));
  EXPECT_THAT(Values<uint16_t>(Record(Int64List({2})), Input({}, kF16)), ElementsAre(0x4000));
  EXPECT_THAT(Values(Raw("\x01\xff"), Input({2})), ElementsAre(1, 255));
  EXPECT_THAT(Values(Raw(RawBytes<float>({0.5, 3})), Input({2})), ElementsAre(0.5, 3));
}

TEST(NumbersTest, WhatDoesNotFitIsRefused) {
  EXPECT_THAT(Error(Records({FloatList({1, 2}), FloatList({1, 2, 3})}), Input({2})),
              HasSubstr("a.tfrecord': record 1, feature 'x': it is a list of 3 f32, and input 'in' "
                        "takes f32[2]"));
  EXPECT_THAT(Error(Record(Int64List({256})), Input({}, kU8)), HasSubstr("256, which is no u8"));
  EXPECT_THAT(Error(Record(Int64List({2})), Input({}, kBool)), HasSubstr("2, which is no bool"));
  EXPECT_THAT(Error(Record(FloatList({NAN})), Input({}, kI64)), HasSubstr("nan, which is no i64"));
  EXPECT_THAT(Error(Raw("abc"), Input({2})), HasSubstr("it is 3 bytes"));
  EXPECT_THAT(Error(Record(BytesList({"a", "b"})), Input({2})), HasSubstr("2 byte strings"));
  EXPECT_THAT(Error(Record(""), Input({-1})), HasSubstr("an empty list"));
  EXPECT_THAT(Error(Array(TensorOf({1, 2, 5}, Iota(10))), Input({5, 2})), HasSubstr("f32[2,5]"));
}

TEST(NumbersTest, TheDataDecidesOpenSizes) {
  const std::string four = FloatList(Iota(4));
  EXPECT_THAT(Decoded(Records({four, four}), Input({-1, 2})).shape, ElementsAre(2, 2, 2));
  EXPECT_THAT(Decoded(Array(TensorOf({1, 2, 5}, Iota(10))), Input({-1, -1})).shape,
              ElementsAre(1, 2, 5));
  EXPECT_THAT(Error(Records({four, FloatList({1})}), Input({-1})),
              HasSubstr("record 1, feature 'x': it gives f32[1], and the first sample"));
}

TEST(NumbersTest, TheFirstInputIsNormalizedWhereNoneIsAnImage) {
  EXPECT_THAT(Values(Raw("\2\4\6\10"), Input({2, 2}), {.mean = TensorOf({2}, {0, 2}), .scale = .5}),
              ElementsAre(1, 1, 3, 3));
  EXPECT_THAT(Error(Raw("ab"), Input({2}), {.mean = TensorOf({3}, Iota(3))}), HasSubstr("mean"));
  EXPECT_THAT(Error(Raw("ab"), Input({2}), {.random_flip = true}), HasSubstr("only an image"));
}

TEST(LabelsTest, IndicesAreInRangeOrIgnored) {
  EXPECT_THAT(
      Values<int64_t>(Records({Int64List({2}), FloatList({1}), Int64List({-100})}), Label()),
      ElementsAre(2, 1, -100));
  EXPECT_THAT(Decoded(Array(TensorOf({2, 1}, {0, 2})), Label()).shape, ElementsAre(2));
  for (const int64_t label : {3, -1}) {
    EXPECT_THAT(Error(Records({Int64List({0}), Int64List({label})}), Label()),
                HasSubstr(std::format("record 1, feature 'x': the label {} is out of", label)));
  }
  EXPECT_THAT(Error(Record(FloatList({1.5})), Label()), HasSubstr("1.5"));
  EXPECT_THAT(Error(Raw("cat"), Label()), HasSubstr("it is 3 bytes"));
}

TEST(LabelsTest, DenseOnesAreToldBySize) {
  const Tensor dense = Decoded(Record(Int64List({0, 1, 0})), Label());
  EXPECT_EQ(TypeText(dense.type, dense.shape), "f32[1,3]");
  EXPECT_THAT(ValuesOf<float>(dense), ElementsAre(0, 1, 0));
  EXPECT_THAT(Error(Record(Int64List({0, 1, 9})), Label()), HasSubstr("9 is not from 0 to 1"));
  const std::vector<float> halves(6, 0.5);
  EXPECT_THAT(Decoded(Record(FloatList(halves)), Label({2}, 1)).shape, ElementsAre(1, 3, 2));
  EXPECT_THAT(Decoded(Record(FloatList(halves)), Label({-1}, 2)).shape, ElementsAre(1, 2, 3));
  EXPECT_THAT(Decoded(Record(Int64List({0, 1, 2})), Label({-1}, 2)).shape, ElementsAre(1, 3));
}

TEST(JpegTest, DecodesToTheInputsLayoutAndChannels) {
  const std::string rgb = AsPixels(Image(8, 12, 3, false, Ramp));
  for (const bool progressive : {false, true}) {
    const std::string path = Raw(Jpeg(rgb, 8, 12, progressive));
    EXPECT_THAT(Values(path, Input({3, 8, 12})), Near(Image(8, 12, 3, true, Ramp), 2));
    EXPECT_THAT(Values(path, Input({8, 12, 3})), Near(Image(8, 12, 3, false, Ramp), 2));
    EXPECT_THAT(Decoded(path, Input({4, -1, -1}, kU8)).shape, ElementsAre(1, 4, 8, 12));
  }
  const auto luma = [](int y, int x, int) { return Ramp(y, x, 0) + 0.587 * 40 + 0.114 * 80; };
  for (const Shape& shape : {Shape{1, 8, 12}, {8, 12}, {96}}) {
    EXPECT_THAT(Values(Raw(Jpeg(rgb, 8, 12)), Input(shape)), Near(Image(8, 12, 1, true, luma), 2));
  }
  const auto grey = [](int y, int x, int) { return Ramp(y, x, 0); };
  EXPECT_THAT(Values(Raw(Jpeg(AsPixels(Image(8, 12, 1, false, grey)), 8, 12)), Input({3, 8, 12})),
              Near(Image(8, 12, 3, true, grey), 2));
  const auto inks = [](int y, int x, int c) { return c == 3 ? 128 : Ramp(y, x, c); };
  const auto dark = [](int y, int x, int c) { return Ramp(y, x, c) * 128 / 255; };
  EXPECT_THAT(Values(Raw(Jpeg(AsPixels(Image(8, 12, 4, false, inks)), 8, 12)), Input({3, 8, 12})),
              Near(Image(8, 12, 3, true, dark), 2));
}

TEST(JpegTest, ACutOffOneIsRefusedAndStrayBytesAreNot) {
  std::string jpeg = Jpeg(AsPixels(Image(8, 12, 3, false, Ramp)), 8, 12);
  for (const size_t size : {size_t{3}, size_t{100}, jpeg.size() - 20}) {
    EXPECT_THAT(
        Error(Raw(jpeg.substr(0, size)), Input({3, 8, 12})),
        AllOf(HasSubstr("record 0, feature 'x': the JPEG image"), Not(HasSubstr("No error"))));
  }
  jpeg.insert(jpeg.find("\xff\xdb"), "stray");
  EXPECT_THAT(Values(Raw(jpeg), Input({3, 8, 12})), Near(Image(8, 12, 3, true, Ramp), 2));
  EXPECT_THAT(Values(Raw("\xff\xd8\xff\1"), Input({1, 2, 2})), ElementsAre(255, 216, 255, 1));
  EXPECT_THAT(Error(Raw("\x89PNG\r\n"), Input({1, 2, 2})), HasSubstr("PNG"));
}

TEST(JpegTest, ASmallOneGrowsToCoverTheInput) {
  const auto doubled = [](int y, int x, int c) {
    return Ramp(std::clamp(y / 2.0 - 0.25, 0.0, 7.0), (x + 4) / 2.0 - 0.25, c);
  };
  EXPECT_THAT(Values(Raw(Jpeg(AsPixels(Image(8, 12, 3, false, Ramp)), 8, 12)), Input({3, 16, 16})),
              Near(Image(16, 16, 3, true, doubled), 2));
}

TEST(ImagesTest, RawPixelsHaveTheShapeThatTheUserGives) {
  EXPECT_THAT(Error(Raw(AsPixels(Iota(12))), Input({3, 2, 2})), HasSubstr("--stored-shape 2x2x3"));
  EXPECT_EQ(Values(Raw(AsPixels(Iota(4))), Input({1, 2, 2})), Iota(4));
  const std::string path = Raw(AsPixels(Image(6, 9, 3, false, Ramp)));
  const auto centre = [](int y, int x, int c) { return Ramp(y + 2, x + 2, c); };
  EXPECT_EQ(Values(path, Input({3, 2, 5}), {.stored_shape = {6, 9, 3}}),
            Image(2, 5, 3, true, centre));
  EXPECT_THAT(Error(path, Input({3, 2, 5})), HasSubstr("it is 162 bytes"));
  EXPECT_THAT(Error(path, Input({3, 2, 5}), {.stored_shape = {6, 8, 3}}), HasSubstr("6x8x3"));
}

TEST(ImagesTest, ArraysAreResizedAndCroppedBetweenAnyLayouts) {
  const auto centre = [](int y, int x, int c) { return Ramp(y + 3, x + 5, c); };
  const auto halved = [](int y, int x, int c) { return Ramp(2 * y + 2.5, 2 * x + 2.5, c); };
  for (const bool stored_first : {false, true}) {
    const std::string path = Array(TensorOf(stored_first ? Shape{1, 3, 8, 16} : Shape{1, 8, 16, 3},
                                            Image(8, 16, 3, stored_first, Ramp)));
    for (const bool first : {false, true}) {
      const Feature input = Input(first ? Shape{3, 2, 6} : Shape{2, 6, 3});
      EXPECT_EQ(Values(path, input), Image(2, 6, 3, first, centre));
      EXPECT_EQ(Values(path, input, {.resize = 4}), Image(2, 6, 3, first, halved));
    }
    EXPECT_THAT(Error(path, Input({3, 9, 9})), HasSubstr("takes f32[3,9,9]"));
    EXPECT_THAT(Error(path, Input({3, 6, 6}), {.resize = 4}), HasSubstr("too small"));
  }
}

TEST(ImagesTest, AMeanMayHaveManyShapes) {
  const std::string path = Array(TensorOf({1, 3, 2, 5}, Image(2, 5, 3, true, Ramp)));
  const auto less = [&](const Tensor& mean) {
    return Values(path, Input({3, 2, 5}), {.mean = mean, .scale = 2});
  };
  const auto framed = [](int y, int x, int c) { return Ramp(y - 2, x - 1, c) - 1; };
  EXPECT_EQ(less(TensorOf({6, 7, 3}, Image(6, 7, 3, false, framed))), Floats(30, 2));
  EXPECT_EQ(less(TensorOf({1, 3, 6, 7}, Image(6, 7, 3, true, framed))), Floats(30, 2));
  EXPECT_EQ(less(TensorOf({30}, Image(2, 5, 3, true, Ramp))), Floats(30, 0));
  EXPECT_EQ(less(TensorOf({3}, {0, 40, 80})),
            Image(2, 5, 3, true, [](int y, int x, int) { return 2 * Ramp(y, x, 0); }));
  EXPECT_THAT(Error(path, Input({3, 2, 5}), {.mean = TensorOf({3, 2, 4}, Iota(24))}),
              HasSubstr("the mean is f32[3,2,4]"));
  EXPECT_THAT(Error(path, Input({3, 2, 5}, kU8), {.scale = 2}), HasSubstr("input of floats"));
}

TEST(ImagesTest, EveryCropAndFlipOccursAndResumingRepeatsThem) {
  const std::string path =
      Records(std::vector(200, BytesList({AsPixels(Image(4, 7, 3, false, Ramp))})));
  const ImageOptions images{.random_crop = true, .random_flip = true, .stored_shape = {4, 7, 3}};
  for (const bool first : {false, true}) {
    std::set<Floats> possible;
    for (int i = 0; i < 18; ++i) {
      possible.insert(Image(2, 5, 3, first, [&](int y, int x, int c) {
        return Ramp(y + i % 3, (i < 9 ? x : 4 - x) + i / 3 % 3, c);
      }));
    }
    const Feature input = Input(first ? Shape{3, 2, 5} : Shape{2, 5, 3});
    const Floats all = Values(path, input, images);
    std::set<Floats> seen;
    for (auto at = all.begin(); at != all.end(); at += 30) seen.emplace(at, at + 30);
    EXPECT_EQ(seen, possible);

    const auto resumed = ReadAll({{path}, {input}, images, 7, 0, false, 0, 1, {0, 193}});
    EXPECT_EQ(ValuesOf<float>(resumed->at(0).tensors[0]), Floats(all.end() - 7 * 30, all.end()));
  }
}

}  // namespace
}  // namespace ingot::data
