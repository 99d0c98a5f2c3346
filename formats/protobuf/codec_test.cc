#include "formats/protobuf/codec.h"

#include <gtest/gtest.h>

namespace ingot::protobuf {
namespace {

using namespace std::string_literals;

struct Offset {
  static constexpr bool kZigZag = true;
  INGOT_FIELD(1, int64_t, value) = 0;

  bool operator==(const Offset&) const = default;
};

struct Extras {
  INGOT_FIELD(3, std::optional<double>, weight);

  bool operator==(const Extras&) const = default;
};

struct Sample {
  enum class Color : uint8_t { kRed, kBlue };
  INGOT_LIST(6, uint32_t, x, y);
  INGOT_FIELD(1, std::string, name);
  INGOT_FIELD(2, int64_t, scale) = 1;
  INGOT_FIELD(4, std::vector<Offset>, offsets);
  INGOT_FIELD(5, Color, color) = Color::kBlue;
  INGOT_FIELD(7, Offset, origin);
  Extras extras;

  auto Groups() { return std::tie(extras); }
  bool operator==(const Sample&) const = default;
};

const std::string kRequired = "\x32\x02\x00\x00\x3a\x00"s;  // x, y and the origin.

std::string Refusal(const std::string& bytes) {
  Sample sample{};
  return Codec<Sample>::Decode(bytes, sample).message();
}

TEST(CodecTest, FollowsTheWireFormat) {
  const Sample sample{0, 300, "\xff", 150, {{-1}, {0}}, Sample::Color::kBlue, {2}, {0.0}};
  const std::string bytes =
      "\x0a\x01\xff"
      "\x10\x96\x01"
      "\x19\0\0\0\0\0\0\0\0"
      "\x22\x02\x08\x01\x22\x00"
      "\x28\x01"
      "\x32\x03\x00\xac\x02"
      "\x3a\x02\x08\x04"s;
  EXPECT_EQ(*Codec<Sample>::Encode(sample), bytes);
  Sample decoded{};
  ASSERT_EQ(Codec<Sample>::Decode(bytes, decoded).message(), "");
  EXPECT_EQ(decoded, sample);
}

TEST(CodecTest, AbsentFieldsAreZeroAndUnknownOnesAreSkipped) {
  const Sample zeros{.scale = 0, .color = Sample::Color::kRed};
  EXPECT_EQ(*Codec<Sample>::Encode(zeros), kRequired);
  Sample decoded{};
  ASSERT_EQ(Codec<Sample>::Decode(kRequired + "\x78\x01", decoded).message(), "");
  EXPECT_EQ(decoded, zeros);
}

TEST(CodecTest, ALargeNumberDoesNotWrapToAValidEnumerator) {
  Sample decoded{};
  ASSERT_TRUE(Codec<Sample>::Decode(kRequired + "\x28\x81\x02", decoded).ok());
  EXPECT_GT(decoded.color, Sample::Color::kBlue);
}

TEST(CodecTest, SaysWhereTheBytesAreWrong) {
  EXPECT_EQ(Refusal("\x0a\x7f"), "it is not a well-formed protocol buffer");
  EXPECT_EQ(Refusal("\x22\x00\x22\x01\x08"s),
            "offsets[1]: it is not a well-formed protocol buffer");
  EXPECT_EQ(Refusal("\x32\x01\x05"), "it has 1 values for [x, y]");
  EXPECT_EQ(Refusal("\x32\x02\x05\x05"), "it has no origin");
}

}  // namespace
}  // namespace ingot::protobuf
