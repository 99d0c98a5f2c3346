#include "runtime/train/batch_shape.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runtime/train/labels.h"

namespace ingot::train {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <typename Element>
std::vector<Element> Values(const Tensor& tensor) {
  const auto* first = reinterpret_cast<const Element*>(tensor.data.bytes.data());
  return {first, first + tensor.data.bytes.size() / ByteSize(tensor.type)};
}

TEST(BatchShapeTest, RowsAreRepeatedOnlyIfTooFew) {
  const std::vector<float> values = {0, 1, 2, 3, 4, 5};
  const Tensor tensor{"x", ElementType::kF32, {3, 2}, {std::as_bytes(std::span(values))}};
  const Tensor taken = *TakeRows(tensor.View(), 1, 3, 2);
  EXPECT_THAT(taken.shape, ElementsAre(2, 2));
  EXPECT_EQ(taken.data.bytes.data(), tensor.data.bytes.subspan(8).data());
  const Tensor filled = *TakeRows(tensor.View(), 1, 3, 5);
  EXPECT_THAT(filled.shape, ElementsAre(5, 2));
  EXPECT_THAT(Values<float>(filled), ElementsAre(2, 3, 4, 5, 2, 3, 4, 5, 2, 3));
}

TEST(BatchShapeTest, DenseLabelsGiveTheirLikeliestClassAlongAnyAxis) {
  const std::vector<float> values = {1, 0, 2, 5, 3, 4, 9, 0, 1, 0, 2, 7};
  const Tensor labels{"label", ElementType::kF32, {2, 3, 2}, {std::as_bytes(std::span(values))}};
  const std::vector<Tensor> middle = *SplitDenseLabels(labels, 1);
  EXPECT_THAT(middle[0].shape, ElementsAre(2, 2));
  EXPECT_THAT(Values<int64_t>(middle[0]), ElementsAre(2, 1, 0, 2));
  EXPECT_THAT(middle[1].shape, ElementsAre(1, 2, 3, 2));
  EXPECT_THAT(Values<int64_t>((*SplitDenseLabels(labels, 2))[0]), ElementsAre(0, 1, 1, 0, 0, 1));
  EXPECT_FALSE(SplitDenseLabels(labels, 3).ok());
}

TEST(BatchShapeTest, TheBoundsAreThoseThatAllInputsShare) {
  using enum manifest::Expression::Kind;
  manifest::EntryPoint entry{.symbols = {{"n", 0, 8}},
                             .expressions = {{kSymbol, 0}, {kConstant, 4}, {kConstant, 9}},
                             .inputs = {{"x", ElementType::kF32, {0}}, {"ingot.seed"}}};
  EXPECT_EQ(FindRowBounds(entry)->min, 1);
  EXPECT_EQ(FindRowBounds(entry)->max, 8);
  entry.inputs.push_back({"y", ElementType::kF32, {1}});
  EXPECT_TRUE(FindRowBounds(entry)->fixed());
  for (const std::vector<manifest::ExpressionId>& shape :
       {std::vector<manifest::ExpressionId>{2}, {}}) {
    entry.inputs.back().shape = shape;
    EXPECT_THAT(FindRowBounds(entry).status().message(), HasSubstr("--bind y=FILE.npy"));
  }
}

}  // namespace
}  // namespace ingot::train
