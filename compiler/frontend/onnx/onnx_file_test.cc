// Files, options and the structure of graphs.

#include <cstdlib>
#include <filesystem>
#include <regex>
#include <set>

#include "base/files/file.h"
#include "base/option.h"
#include "compiler/frontend/onnx/operators/operators.h"
#include "compiler/frontend/onnx/testing/expectations.h"
#include "gmock/gmock.h"

namespace ingot::frontend::onnx {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

ModelWriter AddWeight() {
  ModelWriter model;
  model.Input("x", {"n"}).Node("Add", {"x", "w"}, {"y"}).Output("y");
  return model;
}

TEST(FileTest, SaysWhatAForeignFileIs) {
  const auto error = [](std::string_view bytes) {
    return ErrorOf(EvaluatedModel::FromBytes(bytes));
  };
  EXPECT_THAT(error("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("Git LFS pointer"));
  EXPECT_THAT(error("\n<!DOCTYPE html><html></html>"), HasSubstr("HTML page"));
  EXPECT_THAT(error("\x80\x02}q"), HasSubstr("pickle"));
  EXPECT_THAT(error("PK\x03\x04 archive/data.pkl"), HasSubstr("PyTorch checkpoint"));
  EXPECT_THAT(error(""), HasSubstr("empty"));
  EXPECT_THAT(error("plain text"), HasSubstr("not an ONNX model"));
  const std::string whole = AddWeight().Initializer("w", Floats({1, 2})).Serialize();
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(error(whole.substr(0, size)), HasSubstr("cut off")) << size;
  }
}

TEST(FileTest, ADamagedModelImportsOrIsBadInput) {
  ModelWriter model;
  model.Input("x", {"n", 2, 5})
      .Initializer("w", Counting({2, 2, 1}))
      .Ints("shape", {0, -1})
      .Node("Conv", {"x", "w"}, {"c"}, {{"strides", Sizes{2}}, {"pads", Sizes{1, 0}}})
      .Node("Reshape", {"c", "shape"}, {"r"})
      .Node("Softmax", {"r"}, {"y"}, {{"axis", 1}})
      .Output("y");
  const std::string whole = model.Serialize();
  for (size_t position = 0; position < whole.size(); ++position) {
    for (const char byte : {'\x00', '\x01', '\x09', '\x7f', '\xff'}) {
      std::string damaged = whole;
      damaged[position] = byte;
      const Result<EvaluatedModel> imported = EvaluatedModel::FromBytes(damaged);
      EXPECT_TRUE(imported.ok() || !ErrorOf(imported).empty()) << imported.status().message();
    }
  }
}

class ExternalDataTest : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(root_);
    fs::create_directories(root_ / "blobs");
    fs::create_directories(root_ / "snapshot");
    const HostTensor data = Floats({9, 1, 2});
    ASSERT_TRUE(WriteFile(root_ / "blobs/data_hash", data.bytes()).ok());
    ASSERT_TRUE(WriteFile(root_ / "elsewhere", data.bytes()).ok());
    fs::create_symlink("../blobs/model_hash", root_ / "snapshot/model.onnx");
    fs::create_symlink("../blobs/data_hash", root_ / "snapshot/model.data");
    fs::create_symlink("../elsewhere", root_ / "snapshot/escape.data");
  }

  Result<EvaluatedModel> ImportWith(const std::string& location, const std::string& offset = "4") {
    const std::string bytes =
        AddWeight().External("w", {2}, {{"location", location}, {"offset", offset}}).Serialize();
    INGOT_RETURN_IF_ERROR(WriteFile(root_ / "blobs/model_hash", AsBytes(bytes)));
    return EvaluatedModel::FromFile(root_ / "snapshot/model.onnx");
  }

  fs::path root_ = fs::path(testing::TempDir()) / "cache";
};

TEST_F(ExternalDataTest, FollowsLinksIntoTheModelsRealFolder) {
  EXPECT_THAT(FirstOutput(ValueOrReject(ImportWith("model.data")), {{"x", Floats({10, 20})}}),
              ElementsAre(11, 22));
}

TEST_F(ExternalDataTest, RefusesOtherPlaces) {
  EXPECT_THAT(ErrorOf(ImportWith("escape.data")), HasSubstr("outside the model's folder"));
  EXPECT_THAT(ErrorOf(ImportWith("../blobs/data_hash")), HasSubstr("not a relative path"));
  EXPECT_THAT(ErrorOf(ImportWith(root_ / "blobs/data_hash")), HasSubstr("not a relative path"));
  EXPECT_THAT(ErrorOf(ImportWith("absent.data")), HasSubstr("absent.data' is missing"));
}

TEST_F(ExternalDataTest, RefusesBytesThatAreNotThere) {
  EXPECT_THAT(ErrorOf(ImportWith("model.data", "8")),
              AllOf(HasSubstr("initializer 'w'"), HasSubstr("cut off")));
  EXPECT_THAT(ErrorOf(ImportWith("model.data", "-4")), HasSubstr("offset '-4'"));
}

TEST(OptionsTest, AnInputWithAnInitializerIsFrozen) {
  ModelWriter model = AddWeight().Input("w", {2}).Initializer("w", Floats({1, 2}));
  const Weights inputs = {{"x", Floats({10, 20})}};
  EXPECT_THAT(Import(model).Text(), HasSubstr(R"(ingot.frozen = ["w"])"));
  EXPECT_THAT(FirstOutput(Import(model), inputs), ElementsAre(11, 22));
  EXPECT_THAT(FirstOutput(Import(model, {.bound = {{"w", Floats({3, 4})}}}), inputs),
              ElementsAre(13, 24));
}

TEST(OptionsTest, ShapesAndBindingsFixLabels) {
  ModelWriter model;
  model.Input("a", {"n", -1}).Input("b", {"n"}).Output("a");
  EXPECT_EQ(Import(model).Signature(), "(f32[n, a_1], f32[n]) -> (f32[n, a_1])");
  EXPECT_EQ(Import(model, {.shapes = {{"a", {2, 3}}}}).Signature(),
            "(f32[2, 3], f32[2]) -> (f32[2, 3])");
  EXPECT_EQ(Import(model, {.dims = {{"a_1", {5, 5}}}, .bound = {{"b", Counting({4})}}}).Signature(),
            "(f32[4, 5]) -> (f32[4, 5])");
}

TEST(OptionsTest, AMistakeIsNamed) {
  const ModelWriter model = AddWeight().Input("w", {2});
  EXPECT_EQ(ErrorOf(model, {.dims = {{"m", {1, 1}}}}),
            Option("dim") + ": the model has no dynamic dimension 'm'; it has 'n'");
  EXPECT_THAT(ErrorOf(model, {.dims = {{"n", {3, 2}}}}), HasSubstr("3..2 is not a range"));
  EXPECT_THAT(ErrorOf(model, {.shapes = {{"z", {1}}}}), HasSubstr("it has 'x', 'w'"));
  EXPECT_THAT(ErrorOf(model, {.shapes = {{"w", {3}}}}), HasSubstr("the shape [2], not [3]"));
  EXPECT_THAT(ErrorOf(model, {.bound = {{"z", Floats({1})}}}), HasSubstr("it has 'x', 'w'"));
  EXPECT_THAT(ErrorOf(model, {.bound = {{"w", HostTensor(ElementType::kF64, {2})}}}),
              HasSubstr("is f32, not f64"));
}

TEST(GraphTest, OnlyTensorsInUseBecomeWeights) {
  ModelWriter model = AddWeight();
  model.Initializer("w", Floats({0, 0})).Initializer("unused", Floats({1, 2}));
  model.Initializer("scalar", Floats({3})).Node("Mul", {"y", "scalar"}, {"z"}).Output("z");
  const EvaluatedModel imported = Import(model);
  EXPECT_THAT(imported.weights(), ElementsAre(Key("w")));
  EXPECT_THAT(imported.Text(), HasSubstr(R"(loc("z"))"));
}

TEST(GraphTest, SortsALongChain) {
  constexpr int kLength = 50000;
  ModelWriter model;
  model.Input("x", {"n"})
      .Ints("one", {1})
      .Node("ConstantOfShape", {std::to_string(kLength)}, {"y"});
  for (int i = kLength; i > 0; --i) {
    model.Node("Add", {std::to_string(i - 1), "one"}, {std::to_string(i)});
  }
  model.Node("Shape", {"x"}, {"0"}).Output("y");
  EXPECT_EQ(Import(model).Signature(), "(f32[n]) -> (f32[n + 50000])");
}

TEST(GraphTest, RefusesABrokenStructure) {
  EXPECT_EQ(ErrorOf(AddWeight()), "node 'y' (Add): nothing defines the value 'w'");
  EXPECT_THAT(ErrorOf(AddWeight().Node("Neg", {"y"}, {"w"})), HasSubstr("has a cycle"));
  EXPECT_THAT(ErrorOf(AddWeight().Node("Neg", {"x"}, {"y"})), HasSubstr("'y' is defined twice"));
  EXPECT_THAT(ErrorOf(AddWeight().Node("Neg", {}, {"w"})), HasSubstr("input 0 is missing"));
  EXPECT_THAT(ErrorOf(AddWeight().Node("Softmax", {"x"}, {"w"}, {{"axis", 0.5}})),
              HasSubstr("'axis' has the wrong type"));
  EXPECT_THAT(
      ErrorOf(AddWeight().Ints("s", {1L << 40, 1L << 40}).Node("ConstantOfShape", {"s"}, {"w"})),
      HasSubstr("is impossible"));
}

TEST(GraphTest, ListsAllUnsupportedOperators) {
  ModelWriter model = AddWeight();
  model.Node("StringConcat", {"x"}, {"a"})
      .Node("acme:Magic", {"a"}, {"b"})
      .Node("acme:Magic", {"b"}, {"c"});
  model.Node("StringSplit", {"c"}, {"w"});
  EXPECT_EQ(ErrorOf(model),
            "the model has unsupported operators:\n"
            "  StringConcat (domain ai.onnx) in node 'a'\n"
            "  StringSplit (domain ai.onnx) in node 'w'\n"
            "  Magic (domain acme) in node 'b' and 1 more\n  " +
                Option("op-library") + " can define them, as ONNX functions or in C");
}

TEST(GraphTest, InlinesFunctions) {
  ModelWriter leak;
  leak.Input("in", {}).Node("LeakyRelu", {"in"}, {"out"}, {{"alpha", "@slope"}}).Output("out");
  ModelWriter model;
  model.Function("Leak", leak)
      .Input("x", {2})
      .Node("local:Leak", {"x"}, {"half"}, {{"slope", 0.5}})
      .Node("local:Leak", {"half"}, {"y"})
      .Output("y");
  EXPECT_THAT(FirstOutput(Import(model), {{"x", Floats({-200, 3})}}),
              ElementsAre(DoubleNear(-1, 1e-6), 3));
  EXPECT_THAT(Import(model).Text(), HasSubstr(R"(loc("half/out"))"));
}

TEST(GraphTest, RefusesARecursiveFunction) {
  ModelWriter again;
  again.Input("in", {}).Node("local:Again", {"in"}, {"out"}).Output("out");
  EXPECT_THAT(ErrorOf(AddWeight().Function("Again", again).Node("local:Again", {"x"}, {"w"})),
              HasSubstr("'Again' calls itself"));
}

TEST(OperatorsTest, SimplifiedLayerNormalizationIsInTheDefaultDomain) {
  ModelWriter model(14);
  model.Input("x", {2}).Initializer("scale", Floats({1, 1}));
  model.Node("SimplifiedLayerNormalization", {"x", "scale"}, {"y"}).Output("y");
  EXPECT_THAT(FirstOutput(Import(model), {{"x", Floats({3, 4})}}),
              ElementsAre(DoubleNear(0.8485, 1e-4), DoubleNear(1.1314, 1e-4)));
}

TEST(OperatorsTest, TheManualListsThemAll) {
  const std::string manual = ValueOrReject(ReadFile(std::getenv("OPERATORS_MANUAL")));
  const size_t start = manual.find("| Family |");
  ASSERT_NE(start, std::string::npos);
  const std::string table = manual.substr(start, manual.find("\n\n", start) - start);
  const std::regex quoted("`([\\w.]+)`");
  const std::set<std::string> listed(
      std::sregex_token_iterator(table.begin(), table.end(), quoted, 1),
      std::sregex_token_iterator{});
  std::set<std::string> supported;
  for (const auto& [type, expander] : AllOperators()) supported.emplace(type);
  EXPECT_EQ(listed, supported) << "run scripts/operator_table.py";
}

}  // namespace
}  // namespace ingot::frontend::onnx
