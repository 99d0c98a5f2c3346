#include "formats/onnx/onnx_model.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "base/files/file.h"
#include "formats/onnx/onnx-ml.upb.h"
#include "formats/onnx/onnx_outline.h"

namespace ingot {
namespace {

using ::testing::ElementsAre;

std::string Text(upb_StringView view) { return {view.data, view.size}; }

// Writes and reads with the whole of ONNX's schema.
class OnnxModelTest : public ::testing::Test {
 protected:
  OnnxModelTest() {
    onnx_ModelProto* model = onnx_ModelProto_new(arena_);
    onnx_GraphProto* graph = onnx_ModelProto_mutable_graph(model, arena_);
    for (const char* type : {"Relu", "Add", "Relu"}) {
      onnx_NodeProto_set_op_type(onnx_GraphProto_add_node(graph, arena_),
                                 upb_StringView_FromString(type));
    }
    onnx_TensorProto_set_name(onnx_GraphProto_add_initializer(graph, arena_),
                              upb_StringView_FromString("own"));
    size_t size = 0;
    const char* bytes = onnx_ModelProto_serialize(model, arena_, &size);
    model_.assign(bytes, size);
  }
  ~OnnxModelTest() override { upb_Arena_Free(arena_); }

  // Each initializer's name, type and data, wherever that lies.
  std::vector<std::string> WriteAndRead(uint64_t max_bytes) {
    const std::vector<int64_t> small = {1, 2};
    const std::vector<int64_t> large = {1500};
    const std::vector<TensorView> tensors = {{"a", ElementType::kU8, large, AsBytes(a_)},
                                             {"b", ElementType::kI16, small, AsBytes("1234")},
                                             {"c", ElementType::kI8, large, AsBytes(c_)}};
    EXPECT_EQ(WriteOnnx(path_, AsBytes(model_), tensors, max_bytes).message(), "");
    const std::string file = *ReadFile(path_);
    EXPECT_LE(file.size(), max_bytes);
    EXPECT_EQ(OutlineOnnx(AsBytes(file), {})->operators.at("Relu").nodes, 2);
    size_t count = 0;
    const auto* initializers = onnx_GraphProto_initializer(
        onnx_ModelProto_graph(onnx_ModelProto_parse(file.data(), file.size(), arena_)), &count);
    std::vector<std::string> texts;
    for (const onnx_TensorProto* tensor : std::span(initializers, count)) {
      const int64_t* dims = onnx_TensorProto_dims(tensor, &count);
      const auto type = static_cast<ElementType>(onnx_TensorProto_data_type(tensor));
      texts.push_back(Text(onnx_TensorProto_name(tensor)));
      if (count > 0) texts.back() += TypeText(type, {dims, count}) + Data(tensor);
    }
    return texts;
  }

  static std::string Data(const onnx_TensorProto* tensor) {
    if (onnx_TensorProto_data_location(tensor) != onnx_TensorProto_EXTERNAL) {
      return Text(onnx_TensorProto_raw_data(tensor));
    }
    size_t count = 0;
    const auto* entries = onnx_TensorProto_external_data(tensor, &count);
    std::map<std::string, std::string> place;
    for (const onnx_StringStringEntryProto* entry : std::span(entries, count)) {
      place[Text(onnx_StringStringEntryProto_key(entry))] =
          Text(onnx_StringStringEntryProto_value(entry));
    }
    return ReadFile(::testing::TempDir() + place["location"])
        ->substr(std::stoul(place["offset"]), std::stoul(place["length"]));
  }

  upb_Arena* arena_ = upb_Arena_New();
  std::string model_;
  std::string path_ = ::testing::TempDir() + "trained.onnx";
  std::string a_ = std::string(1500, 'a');
  std::string c_ = std::string(1500, 'c');
};

TEST_F(OnnxModelTest, DataGoesToAnotherFileOnlyPastTheLimit) {
  const auto expected = ElementsAre("own", "au8[1500]" + a_, "bi16[1,2]1234", "ci8[1500]" + c_);
  EXPECT_THAT(WriteAndRead(kMaxProtoBytes), expected);
  const uint64_t size = std::filesystem::file_size(path_);
  EXPECT_THAT(WriteAndRead(size), expected);
  EXPECT_FALSE(std::filesystem::exists(path_ + ".data"));
  EXPECT_THAT(WriteAndRead(size - 1), expected);
}

TEST_F(OnnxModelTest, DataThatLeavesAPrivateFileStaysPrivate) {
  namespace fs = std::filesystem;
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  fs::remove(path_ + ".data");
  WriteAndRead(kMaxProtoBytes);
  fs::permissions(path_, kPrivate);
  WriteAndRead(fs::file_size(path_) - 1);
  EXPECT_EQ(fs::status(path_ + ".data").permissions(), kPrivate);
}

TEST_F(OnnxModelTest, RefusesWhatIsNoModel) {
  EXPECT_FALSE(OutlineOnnx(AsBytes(model_).first(model_.size() - 1), {}).ok());
}

}  // namespace
}  // namespace ingot
