#include "runtime/context.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "runtime/testing/test_bundle.h"

namespace {
std::atomic<int64_t> allocations = 0;
}  // namespace

void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace ingot {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum manifest::Expression::Kind;

// Valid inputs: x counts up from 0, and `rows` lists x's rows backwards.
struct Call {
  explicit Call(int64_t n) : x(4 * n), rows(n), x_shape{n, 4}, rows_shape{n} {
    std::iota(x.begin(), x.end(), 0.0F);
    std::iota(rows.rbegin(), rows.rend(), 0);
  }

  std::vector<float> x;
  std::vector<int64_t> rows;
  std::vector<int64_t> x_shape;
  std::vector<int64_t> rows_shape;
  std::vector<TensorView> inputs = {
      {"x", ElementType::kF32, x_shape, std::as_bytes(std::span(x))},
      {"rows", ElementType::kI64, rows_shape, std::as_bytes(std::span(rows))}};
};

std::unique_ptr<Context> NewContext(const manifest::Program& program = TestProgram(),
                                    int threads = 2) {
  return *Context::Create(*Model::Load(WriteTestBundle({program})), threads);
}

void ExpectRightAnswer(Context& context, int64_t n) {
  const Call call(n);
  const auto outputs = context.Run(call.inputs);
  ASSERT_TRUE(outputs.ok()) << outputs.status().message();
  const TensorView& y = outputs->front();
  ASSERT_THAT(y.shape, ElementsAre(n, 4));
  const auto* values = reinterpret_cast<const float*>(y.data.data());
  for (int64_t i = 0; i < 4 * n; ++i) {
    ASSERT_EQ(values[i], 2 * call.x[4 * call.rows[i / 4] + i % 4] + static_cast<float>(i % 4 + 1));
  }
}

// Also checks that the context works afterwards.
std::string Refusal(const Call& call, const manifest::Program& program = TestProgram()) {
  const std::unique_ptr<Context> context = NewContext(program);
  const Status status = context->Run(call.inputs).status();
  EXPECT_EQ(status.code(), StatusCode::kBadInput);
  ExpectRightAnswer(*context, 4);
  return status.message();
}

TEST(ContextTest, FollowsTheInputsSizesAtAnyThreadCount) {
  for (const int threads : {0, 1, 3}) {
    const std::unique_ptr<Context> context = NewContext(TestProgram(), threads);
    for (const int64_t n : {3, 1, 200'000, 7}) ExpectRightAnswer(*context, n);
  }
}

TEST(ContextTest, ContextsShareAModel) {
  const std::shared_ptr<const Model> model = *Model::Load(WriteTestBundle());
  const auto work = [&](int64_t n) {
    const std::unique_ptr<Context> context = *Context::Create(model, 2);
    for (int run = 0; run < 100; ++run) ExpectRightAnswer(*context, n);
  };
  const std::jthread other(work, 100);
  work(333);
}

TEST(ContextTest, ARunAllocatesNothing) {
  const std::unique_ptr<Context> context = NewContext();
  const Call large(1000);
  const Call small(10);
  ASSERT_TRUE(context->Run(large.inputs).ok());
  const int64_t before = allocations;
  const bool ran = context->Run(small.inputs).ok() && context->Run(large.inputs).ok();
  EXPECT_EQ(allocations, before);
  EXPECT_TRUE(ran);
}

TEST(ContextTest, LoopsAndStatesAllocateNothing) {
  for (const manifest::Program& program : {LoopProgram(), StateProgram()}) {
    const std::unique_ptr<Context> context = NewContext(program);
    const Call call(100);
    const auto run_twice = [&] {
      context->ResetState();
      return context->Run(call.inputs).ok() && context->Run(call.inputs).ok();
    };
    ASSERT_TRUE(run_twice());
    const int64_t before = allocations;
    const bool ran = run_twice();
    EXPECT_EQ(allocations, before);
    EXPECT_TRUE(ran);
  }
}

TEST(ContextTest, RunsWithAnEmptyInput) {
  Call call(2);
  call.rows_shape[0] = 0;
  call.inputs[1].data = {};
  const std::unique_ptr<Context> context = NewContext();
  EXPECT_THAT(context->Run(call.inputs)->front().shape, ElementsAre(0, 4));
}

TEST(ContextTest, TimesEachStep) {
  std::vector<std::chrono::nanoseconds> times(2);
  ASSERT_TRUE(NewContext()->Run(Call(1000).inputs, times).ok());
  EXPECT_THAT(times, ::testing::Each(::testing::Gt(std::chrono::nanoseconds(0))));
}

TEST(ContextTest, RefusesWrongNames) {
  Call call(2);
  call.inputs[1].name = "row";
  EXPECT_EQ(Refusal(call), "unknown input 'row': the model takes 'x' f32[n,4], 'rows' i64[k]");
  call.inputs[1].name = "x";
  EXPECT_EQ(Refusal(call), "input 'x' is given twice");
  call.inputs[1].name = "bias";
  EXPECT_THAT(Refusal(call), HasSubstr("'bias' was frozen"));
  call.inputs.pop_back();
  EXPECT_THAT(Refusal(call), HasSubstr("'rows' is missing"));
}

TEST(ContextTest, RefusesWrongTypesAndShapes) {
  Call call(2);
  call.inputs[0].type = ElementType::kF64;
  EXPECT_THAT(Refusal(call), HasSubstr("input 'x': expected f32[n,4], given f64[2,4]"));
  call.inputs[0].type = ElementType::kF32;
  call.x_shape[0] = 4;
  EXPECT_THAT(Refusal(call), HasSubstr("has 32 bytes, and that shape needs 64"));
  call.x_shape[1] = 2;
  EXPECT_THAT(Refusal(call), HasSubstr("dimension 1 must be 4"));
  call.inputs[0].shape = call.rows_shape;
  EXPECT_THAT(Refusal(call), HasSubstr("rank"));
}

TEST(ContextTest, RefusesASizeOutOfBounds) {
  EXPECT_THAT(Refusal(Call(0)), HasSubstr("n is 0, outside its bounds 1..1048576"));
}

TEST(ContextTest, RefusesInputsThatDisagree) {
  manifest::Program program = TestProgram();
  manifest::EntryPoint& entry = program.entry_points[0];
  entry.expressions[TestExpression::kK].value = 0;
  entry.symbols.pop_back();
  Call call(3);
  call.rows_shape[0] = 1;
  call.inputs[1].data = call.inputs[1].data.first(sizeof(int64_t));
  EXPECT_THAT(Refusal(call, program), HasSubstr("n is 1 here and 3 in input 'x'"));
}

TEST(ContextTest, RefusesAnUnmetRequirement) {
  manifest::Program program = TestProgram();
  program.entry_points[0].requirements = {
      {Define(program, kMod, TestExpression::kN, TestExpression::kFour), "4 must divide n"}};
  EXPECT_THAT(Refusal(Call(3), program), HasSubstr("at n = 3, k = 3: 4 must divide n"));
}

TEST(ContextTest, NamesTheNodeOfABadIndex) {
  Call call(100);
  call.rows[77] = 100;
  EXPECT_EQ(Refusal(call), "node 'take': index 100 is out of range for a dimension of size 100");
}

TEST(ContextTest, SurvivesSizesBeyondMemoryAndBeyond64Bits) {
  manifest::Program program = TestProgram();
  const auto square = Define(program, kMul, TestExpression::kSumBytes, TestExpression::kSumBytes);
  program.entry_points[0].arena_bytes = Define(program, kMul, square, square);
  EXPECT_THAT(Refusal(Call(1 << 12), program), HasSubstr("overflow"));

  const std::unique_ptr<Context> context = NewContext(program);
  const Status status = context->Run(Call(1 << 11).inputs).status();
  EXPECT_EQ(status.code(), StatusCode::kFailed);
  EXPECT_THAT(status.message(), AllOf(HasSubstr("out of memory"), HasSubstr("arena")));
  ExpectRightAnswer(*context, 1);
}

TEST(ContextTest, RefusesABufferOutsideTheArena) {
  manifest::Program program = TestProgram();
  program.entry_points[0].arena_bytes = TestExpression::kSumBytes;
  EXPECT_THAT(NewContext(program)->Run(Call(2).inputs).status().message(),
              HasSubstr("memory plan"));
}

TEST(ContextTest, RefusesItsOwnOutputAsAnInput) {
  const std::unique_ptr<Context> context = NewContext();
  Call call(2);
  call.inputs[0].data = context->Run(call.inputs)->front().data;
  EXPECT_THAT(context->Run(call.inputs).status().message(), HasSubstr("copy it"));
}

}  // namespace
}  // namespace ingot
