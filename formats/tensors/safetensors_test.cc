#include "formats/tensors/safetensors.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "base/files/file.h"

namespace ingot {
namespace {

using ::testing::HasSubstr;

std::string Path() { return ::testing::TempDir() + "written.safetensors"; }

std::string FileOf(const std::string& header, const std::string& data) {
  const uint64_t size = header.size();
  return std::string(AsText(std::as_bytes(std::span(&size, 1)))) + header + data;
}

std::string RefusalOf(const std::string& file) {
  return ParseSafetensors({AsBytes(file)}).status().message();
}

std::string Bytes(const std::string& name, int size, int begin, int end) {
  return std::format(R"("{}":{{"dtype":"U8","shape":[{}],"data_offsets":[{},{}]}})", name, size,
                     begin, end);
}

TEST(SafetensorsTest, ReadsWhatItWritesInPlace) {
  const std::array<int64_t, 1> three = {3};
  const std::array<int64_t, 2> empty = {0, 5};
  const std::vector<TensorView> tensors = {
      {"odd \"größe\"\n", ElementType::kU8, three, AsBytes("abc")},
      {"nothing", ElementType::kF32, empty, {}},
      {"halves", ElementType::kBF16, three, AsBytes("ddeeff")},
      {"scalar", ElementType::kI64, {}, AsBytes("12345678")}};
  const SafetensorsMetadata metadata = {{"format", "pt"}, {"step", "7"}};
  ASSERT_EQ(WriteSafetensors(Path(), tensors, metadata).message(), "");

  const SharedBytes file = *SharedBytes::Map(Path());
  const Result<Safetensors> read = ParseSafetensors(file);
  ASSERT_EQ(read.status().message(), "");
  EXPECT_EQ(read->metadata, metadata);
  ASSERT_EQ(read->tensors.size(), tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = read->tensors[i];
    EXPECT_EQ(tensor.name, tensors[i].name);
    EXPECT_EQ(TypeText(tensor.type, tensor.shape), TypeText(tensors[i].type, tensors[i].shape));
    EXPECT_EQ(AsText(tensor.data.bytes), AsText(tensors[i].data));
    EXPECT_EQ(tensor.data.owner, file.owner);
  }
}

TEST(SafetensorsTest, RefusesToWriteNamesThatItCouldNotRead) {
  const auto refusal = [](std::string_view first, std::string_view second) {
    const std::vector<TensorView> tensors = {{first, ElementType::kU8, {}, AsBytes("a")},
                                             {second, ElementType::kU8, {}, AsBytes("b")}};
    return WriteSafetensors(Path(), tensors).message();
  };
  EXPECT_THAT(refusal("a", "a"), HasSubstr("'a' is taken"));
  EXPECT_THAT(refusal("a", "__metadata__"), HasSubstr("is taken"));
  EXPECT_THAT(refusal("a", "\xff"), HasSubstr("not UTF-8"));
}

TEST(SafetensorsTest, RefusesEveryCut) {
  const std::string good = FileOf("{" + Bytes("a", 3, 0, 3) + "}  ", "abc");
  EXPECT_EQ(RefusalOf(good), "");
  for (size_t size = 9; size < good.size(); ++size) {
    EXPECT_THAT(RefusalOf(good.substr(0, size)), HasSubstr("cut off"));
  }
}

TEST(SafetensorsTest, RefusesDataThatIsNotTiled) {
  const auto refusal = [](const std::string& second, const std::string& data) {
    return RefusalOf(FileOf(std::format("{{{},{}}}", Bytes("a", 2, 0, 2), second), data));
  };
  EXPECT_EQ(refusal(Bytes("b", 2, 2, 4), "aabb"), "");
  EXPECT_THAT(refusal(Bytes("a", 2, 2, 4), "aabb"), HasSubstr("'a' twice"));
  EXPECT_THAT(refusal(Bytes("b", 2, 1, 3), "aab"), HasSubstr("'b' claims bytes 1 to 3"));
  EXPECT_THAT(refusal(Bytes("b", 2, 3, 5), "aa.bb"), HasSubstr("'b' claims bytes 3 to 5"));
  EXPECT_THAT(refusal(Bytes("b", 2, 2, 0), "aa"), HasSubstr("'b' claims bytes 2 to 0"));
  EXPECT_THAT(refusal(Bytes("b", 2, 2, 4), "aabb."), HasSubstr("too long"));
  EXPECT_THAT(refusal(Bytes("b", 9, 2, 4), "aabb"), HasSubstr("'b': u8[9] needs 9 bytes"));
}

TEST(SafetensorsTest, RefusesHeadersThatItCannotUse) {
  EXPECT_THAT(RefusalOf(FileOf(R"({"a":{"dtype":"C64","shape":[],"data_offsets":[0,0]}})", "")),
              HasSubstr("dtype C64"));
  EXPECT_THAT(RefusalOf(FileOf(R"({"a":{"dtype":"U8"}})", "")), HasSubstr("'a' needs"));
  for (const char* header : {R"({"a":{"shape":[-1]}})", R"({"a":{"shape":[[1]]}})", R"({"a":1})",
                             R"({"__metadata__":{"step":7}})", "{} x", "{"}) {
    EXPECT_THAT(RefusalOf(FileOf(header, "")), HasSubstr("malformed")) << header;
  }
}

}  // namespace
}  // namespace ingot
