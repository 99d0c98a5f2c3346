// How shape arithmetic folds into expressions, and what the importer concludes from them.

#include <limits>

#include "compiler/frontend/onnx/testing/expectations.h"
#include "gmock/gmock.h"

namespace ingot::frontend::onnx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST(DynamicShapesTest, ShapeArithmeticFolds) {
  ModelWriter model;
  model.Input("x", {"batch", "seq", 12})
      .Ints("tail", {-1, 4})
      .Node("Shape", {"x"}, {"head"}, {{"end", 2}})
      .Node("Concat", {"head", "tail"}, {"shape"}, {{"axis", 0}})
      .Node("Reshape", {"x", "shape"}, {"y"})
      .Output("y");
  EXPECT_EQ(Import(model).Signature(), "(f32[batch, seq, 12]) -> (f32[batch, seq, 3, 4])");
}

TEST(DynamicShapesTest, ADetourThroughFloatsFolds) {
  ModelWriter model;
  model.Input("x", {"n"})
      .Initializer("factor", Floats({0.75}))
      .Node("Shape", {"x"}, {"shape"})
      .Node("CastLike", {"shape", "factor"}, {"real"})
      .Node("Mul", {"real", "factor"}, {"scaled"})
      .Node("Floor", {"scaled"}, {"whole"})
      .Node("CastLike", {"whole", "shape"}, {"size"})
      .Node("ConstantOfShape", {"size"}, {"y"})
      .Output("y");
  EXPECT_EQ(Import(model).Signature(), "(f32[n]) -> (f32[div(3*n, 4)])");
}

TEST(DynamicShapesTest, AnElementOfADynamicRangeFolds) {
  ModelWriter model;
  model.Input("x", {"n"})
      .Int("one", 1)
      .Ints("last", {-1})
      .Node("Size", {"x"}, {"size"})
      .Node("Add", {"size", "one"}, {"limit"})
      .Node("Range", {"one", "limit", "one"}, {"range"})
      .Node("Gather", {"range", "last"}, {"shape"})
      .Node("ConstantOfShape", {"shape"}, {"y"})
      .Output("y");
  EXPECT_EQ(Import(model).Signature(), "(f32[n<1:16777216>]) -> (f32[n<1:16777216>])");
}

TEST(DynamicShapesTest, ALabelIsAHint) {
  ModelWriter model;
  model.Input("mask", {1, "past + 1"})
      .Input("cache", {1, "past"})
      .Input("x", {1, "seq"})
      .Node("Concat", {"cache", "x"}, {"all"}, {{"axis", 1}})
      .Node("Add", {"all", "mask"}, {"y"})
      .Output("y");
  const EvaluatedModel imported = Import(model);
  EXPECT_EQ(imported.Signature(),
            "(f32[1, past + seq], f32[1, past], f32[1, seq]) -> (f32[1, past + seq])");
  Weights inputs = {
      {"mask", Counting({1, 3})}, {"cache", Counting({1, 1})}, {"x", Counting({1, 2})}};
  EXPECT_THAT(FirstOutput(imported, inputs), ElementsAre(0, 1, 3));
  inputs.at("mask") = Counting({1, 2});
  EXPECT_FALSE(imported.Run(inputs).ok());
}

TEST(DynamicShapesTest, ASolvedSymbolKeepsItsBounds) {
  ModelWriter model;
  model.Input("a", {"a"}).Input("b", {"b"}).Node("Add", {"a", "b"}, {"y"}).Output("y");
  EXPECT_EQ(Import(model, {.dims = {{"a", {0, 9}}, {"b", {2, 12}}}}).Signature(),
            "(f32[a<2:9>], f32[a<2:9>]) -> (f32[a<2:9>])");
  EXPECT_THAT(ErrorOf(model, {.dims = {{"a", {2, 3}}, {"b", {4, 12}}}}),
              HasSubstr("node 'y' (Add): the sizes"));
}

TEST(DynamicShapesTest, APositionTableBoundsTheSequence) {
  ModelWriter model;
  model.Input("x", {"seq"})
      .Initializer("table", Counting({16}))
      .Ints("zero", {0})
      .Node("Shape", {"x"}, {"end"})
      .Node("Slice", {"table", "zero", "end"}, {"positions"})
      .Node("Add", {"x", "positions"}, {"y"})
      .Output("y");
  const EvaluatedModel imported = Import(model);
  EXPECT_EQ(imported.Signature(), "(f32[seq<0:16>]) -> (f32[seq<0:16>])");
  EXPECT_THAT(imported.Text(), Not(HasSubstr("require")));
}

TEST(DynamicShapesTest, TheLastElementBroadcasts) {
  ModelWriter model;
  model.Input("x", {"n"})
      .Ints("start", {-1})
      .Ints("end", {std::numeric_limits<int64_t>::max()})
      .Node("Slice", {"x", "start", "end"}, {"last"})
      .Node("Sub", {"last", "x"}, {"y"})
      .Output("y");
  EXPECT_THAT(FirstOutput(Import(model), {{"x", Floats({1, 2, 5})}}), ElementsAre(4, 3, 0));
}

TEST(DynamicShapesTest, WindowsRaiseTheLowerBound) {
  ModelWriter model;
  model.Input("x", {1, 1, "n"})
      .Node("MaxPool", {"x"}, {"once"}, {{"kernel_shape", Sizes{3}}})
      .Node("MaxPool", {"once"}, {"y"}, {{"kernel_shape", Sizes{3}}})
      .Output("y");
  EXPECT_EQ(Import(model, {.dims = {{"n", {0, 99}}}}).Signature(),
            "(f32[1, 1, n<5:99>]) -> (f32[1, 1, n<5:99> - 4])");
}

TEST(DynamicShapesTest, DivisibilityIsCheckedAtRunTime) {
  ModelWriter model;
  model.Input("x", {"n"}).Ints("shape", {-1, 2}).Node("Reshape", {"x", "shape"}, {"y"}).Output("y");
  const EvaluatedModel imported = Import(model);
  EXPECT_EQ(imported.Signature(), "(f32[n]) -> (f32[div(n, 2), 2])");
  EXPECT_THAT(FirstOutput(imported, {{"x", Counting({4})}}), ElementsAre(0, 1, 2, 3));
  EXPECT_FALSE(imported.Run({{"x", Counting({5})}}).ok());
}

TEST(DynamicShapesTest, EmptyTensorsPassThrough) {
  ModelWriter model;
  model.Input("cache", {1, "past", 4})
      .Input("x", {1, 1, 4})
      .Initializer("w", Counting({4, 3}))
      .Node("Concat", {"cache", "x"}, {"all"}, {{"axis", 1}})
      .Node("MatMul", {"cache", "w"}, {"product"})
      .Output("all")
      .Output("product");
  const Weights inputs = {{"cache", Counting({1, 0, 4})}, {"x", Counting({1, 1, 4})}};
  EXPECT_THAT(FirstOutput(Import(model), inputs), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(ValueOrReject(Import(model).Run(inputs))[1].sizes(), ElementsAre(1, 0, 3));
}

TEST(DynamicShapesTest, AnIfFoldsBeforeItsBranchesAreCompared) {
  ModelWriter squeeze;
  squeeze.Ints("axes", {1}).Node("Squeeze", {"x", "axes"}, {"squeezed"}).Output("squeezed");
  ModelWriter keep;
  keep.Node("Identity", {"x"}, {"kept"}).Output("kept");
  ModelWriter model;
  model.Input("x", {"n", "m"})
      .Ints("one", {1})
      .Node("Shape", {"x"}, {"m"}, {{"start", 1}})
      .Node("Equal", {"m", "one"}, {"unit"})
      .Node("If", {"unit"}, {"y"}, {{"then_branch", &squeeze}, {"else_branch", &keep}})
      .Output("y");
  EXPECT_EQ(Import(model, {.dims = {{"m", {1, 1}}}}).Signature(), "(f32[n, 1]) -> (f32[n])");
  EXPECT_THAT(Import(model, {.dims = {{"m", {2, 5}}}}).Signature(),
              HasSubstr("-> (f32[n, m<2:5>])"));
  // Where the size is open, the branch for most sizes is taken, and each run checks that it
  // applies.
  EXPECT_THAT(Import(model).Signature(), HasSubstr("-> (f32[n, m])"));
  EXPECT_THAT(Import(model).Text(), HasSubstr("ingot.require"));
}

// Python's slices, which ONNX's follow but for a start far before the axis with a negative step.
TEST(DynamicShapesTest, SlicesClampAtEverySize) {
  for (const int64_t step : {1, 2, -1, -3}) {
    for (const int64_t start : {-9, -2, -1, 0, 1, 3, 9}) {
      for (const int64_t end : {-9, -2, -1, 0, 1, 3, 9}) {
        ModelWriter model;
        model.Input("x", {"n"}).Ints("start", {start}).Ints("end", {end}).Ints("step", {step});
        model.Node("Slice", {"x", "start", "end", "", "step"}, {"y"}).Output("y");
        const EvaluatedModel imported = Import(model);
        for (int64_t n = 0; n < 6; ++n) {
          const int64_t limit = step > 0 ? n : n - 1;
          const int64_t first =
              std::min(std::max<int64_t>(start < 0 ? start + n : start, 0), limit);
          const int64_t stop =
              std::clamp<int64_t>(end < 0 ? end + n : end, step > 0 ? 0 : -1, limit);
          std::vector<double> expected;
          for (int64_t i = first; step > 0 ? i < stop : i > stop; i += step) {
            expected.push_back(static_cast<double>(i));
          }
          EXPECT_EQ(FirstOutput(imported, {{"x", Counting({n})}}), expected)
              << start << ":" << end << ":" << step << " of " << n;
        }
      }
    }
  }
}

}  // namespace
}  // namespace ingot::frontend::onnx
