// Steps that the mocks of cuBLASLt and cuDNN carry out, against the formulas of manifest.h.

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>
#include <random>

#include "runtime/context.h"
#include "runtime/cuda/testing/test_gpu.h"
#include "runtime/testing/test_bundle.h"
#include "tests/cuda/mocks/elements.h"

namespace ingot {
namespace {

using ::testing::HasSubstr;
using Sizes = std::vector<int64_t>;
using Role = manifest::Operand::Role;
using enum manifest::Operand::Role;
using enum manifest::LibraryCall::Kind;
using enum manifest::LibraryCall::Activation;
using enum ElementType;

// One library call on random operands, made twice in a row, so that the steps can form a graph.
class LibraryStepsTest : public ::testing::Test {
 protected:
  LibraryStepsTest() { UseMocks(); }

  // Dense, unless `strides` says otherwise.
  void Add(Role role, const Sizes& sizes, Sizes strides = {}, int64_t offset = 0) {
    if (strides.empty()) {
      strides.assign(sizes.size(), 1);
      for (size_t axis = sizes.size() - 1; axis > 0; --axis) {
        strides[axis - 1] = strides[axis] * sizes[axis];
      }
    }
    Strided& operand = operands_[role] = {sizes, strides, offset};
    Sizes last = sizes;
    for (int64_t& index : last) --index;
    operand.storage.resize(operand.Position(last) + 1);
    std::uniform_real_distribution<float> uniform(-1, 1);
    for (size_t i = 0; i < operand.storage.size(); ++i) {
      mocks::Store(element(), operand.storage.data(), i, uniform(random_));
    }
  }

  double At(Role role, const Sizes& index) const {
    if (!operands_.contains(role)) return 0;
    return mocks::Load(element(), operands_.at(role).storage.data(),
                       operands_.at(role).Position(index));
  }

  double Activate(double x) const {
    if (call_.activation == kRelu) return std::max(x, 0.0);
    if (call_.activation == kNone) return x;
    return x / (1 + std::exp(-1.5957691216 * (x + 0.044715 * x * x * x)));
  }

  double Matmul(const Sizes& at) const {
    double sum = At(kBias, {at[2]}) + At(kResidual, at);
    for (int64_t k = 0; k < operands_.at(kLhs).sizes[2]; ++k) {
      sum += At(kLhs, {at[0], at[1], k}) * At(kRhs, {at[0], k, at[2]});
    }
    return Activate(sum);
  }

  double Convolution(const Sizes& at) const {
    const Sizes& filter = operands_.at(kRhs).sizes;
    const int64_t group = at.back() / (filter[0] / call_.groups);
    double sum = At(kBias, {at.back()}) + At(kResidual, at);
    ForEach(filter, [&](const Sizes& tap) {
      if (tap[0] != at.back()) return;
      Sizes source = at;
      source.back() = group * filter.back() + tap.back();
      for (size_t axis = 1; axis + 1 < at.size(); ++axis) {
        source[axis] = at[axis] * call_.strides[axis - 1] + tap[axis] * call_.dilations[axis - 1] -
                       call_.low[axis - 1];
        if (source[axis] < 0 || source[axis] >= operands_.at(kLhs).sizes[axis]) return;
      }
      sum += At(kLhs, source) * At(kRhs, tap);
    });
    return Activate(sum);
  }

  double Attention(const Sizes& at) const {
    const Sizes& keys = operands_.at(kRhs).sizes;
    double sum = 0;
    double total = 0;
    for (int64_t key = 0; key < keys[2]; ++key) {
      double score = 0;
      for (int64_t i = 0; i < keys[3]; ++i) {
        score += At(kLhs, {at[0], at[1], at[2], i}) * At(kRhs, {at[0], at[1], key, i});
      }
      const double weight = std::exp(call_.scale * score + At(kBias, {at[0], at[1], at[2], key}));
      sum += weight * At(kValue, {at[0], at[1], key, at[3]});
      total += weight;
    }
    return sum / total;
  }

  // The largest difference from the formula, over three calls on one context.
  double Error() {
    context_ = *Context::Create(*Model::Load(WriteGpuBundle({Program()})));
    double worst = 0;
    for (int run = 0; run < 3; ++run) {
      const auto outputs = context_->Run(inputs_);
      EXPECT_EQ(outputs.status().message(), "");
      if (!outputs.ok()) return INFINITY;
      ForEach(operands_.at(kResult).sizes, [&](const Sizes& at) {
        const double expected = call_.kind == kMatmul        ? Matmul(at)
                                : call_.kind == kConvolution ? Convolution(at)
                                                             : Attention(at);
        const double actual = mocks::Load(element(), outputs->front().data.data(),
                                          operands_.at(kResult).Position(at));
        worst = std::isnan(actual) ? INFINITY : std::max(worst, std::abs(actual - expected));
      });
    }
    return worst;
  }

  void ExpectRightAnswer() {
    const double error = Error();
    EXPECT_LT(error, type_ == kF32   ? 1e-5
                     : type_ == kF16 ? 4e-3
                                     : 3e-2)
        << context_->UseOfLibrary(0).refusal;
  }

  // Also checks that the kernel ran instead.
  std::string Refusal() {
    const int launches = CountEvents("launch do_nothing");
    Error();
    EXPECT_GT(CountEvents("launch do_nothing"), launches);
    return context_->UseOfLibrary(0).refusal;
  }

  void UseMatmul() {
    call_ = {.kind = kMatmul};
    operands_.clear();
    Add(kLhs, {2, 5, 7});
    Add(kRhs, {2, 7, 3});
    Add(kResult, {2, 5, 3});
  }

  void UseConvolution() {
    call_ = {.kind = kConvolution,
             .groups = 2,
             .strides = {2, 1},
             .dilations = {1, 2},
             .low = {1, 0},
             .high = {0, 2}};
    operands_.clear();
    Add(kLhs, {2, 6, 5, 4});
    Add(kRhs, {6, 3, 2, 2});
    Add(kResult, {2, 3, 5, 6});
  }

  // The heads are interleaved, as in the output of one projection.
  void UseAttention(int64_t queries = 5, int64_t head = 8) {
    call_ = {.kind = kAttention, .scale = 0.3F};
    operands_.clear();
    Add(kLhs, {2, 3, queries, head}, {3 * queries * head, head, 3 * head, 1});
    Add(kRhs, {2, 3, 16, head}, {48 * head, head, 3 * head, 1}, 8);
    Add(kValue, {2, 3, 16, 16});
    Add(kResult, {2, 3, queries, 16}, {48 * queries, 16, 48, 1});
  }

  ElementType type_ = kF32;
  manifest::LibraryCall call_;
  std::unique_ptr<Context> context_;

 private:
  struct Strided {
    int64_t Position(const Sizes& index) const {
      return std::inner_product(index.begin(), index.end(), strides.begin(), offset);
    }

    Sizes sizes;
    Sizes strides;
    int64_t offset;
    std::vector<float> storage;  // A half type fills half of it.
    int64_t count;
  };

  static void ForEach(const Sizes& sizes, const std::function<void(const Sizes&)>& visit,
                      Sizes index = {}) {
    if (index.size() == sizes.size()) return visit(index);
    for (index.push_back(0); index.back() < sizes[index.size() - 1]; ++index.back()) {
      ForEach(sizes, visit, index);
    }
  }

  mocks::Element element() const {
    return type_ == kF32   ? mocks::Element::kF32
           : type_ == kF16 ? mocks::Element::kF16
                           : mocks::Element::kBF16;
  }

  manifest::Program Program() {
    manifest::Program program = TestProgram();
    manifest::EntryPoint& entry = program.entry_points[0] = {};
    const auto constants = [&](const Sizes& values) {
      std::vector<manifest::ExpressionId> ids;
      for (const int64_t value : values) ids.push_back(Constant(program, value));
      return ids;
    };
    const manifest::ExpressionId zero = Constant(program, 0);
    manifest::KernelStep step{.kernel = 2,
                              .buffers = {0},
                              .cpu = {.tasks = Constant(program, 1)},
                              .cuda = {.library_call = call_}};
    inputs_.clear();
    for (auto& [role, operand] : operands_) {
      constexpr std::array kNames = {"result", "lhs", "rhs", "value", "bias", "residual"};
      const char* name = kNames[static_cast<size_t>(role)];
      operand.count = std::ssize(operand.storage);
      const int64_t bytes = operand.count * ByteSize(type_);
      const manifest::BufferId buffer = entry.buffers.size();
      const manifest::Port port = {name, type_, constants({operand.count}), buffer};
      step.cuda.library_call->operands.push_back(
          {role, buffer, type_, Constant(program, operand.offset), constants(operand.sizes),
           constants(operand.strides)});
      if (role == kResult) {
        entry.arena_bytes = Constant(program, bytes);
        entry.buffers.push_back({manifest::Buffer::Kind::kArena, 0, zero, entry.arena_bytes});
        entry.outputs = {port};
      } else {
        entry.buffers.push_back({manifest::Buffer::Kind::kInput, buffer - 1});
        entry.inputs.push_back(port);
        inputs_.push_back({name,
                           type_,
                           {&operand.count, 1},
                           std::as_bytes(std::span(operand.storage)).first(bytes)});
      }
    }
    entry.steps = {{step}, {step}};
    return OnGpu(program);
  }

  std::map<Role, Strided> operands_;
  std::vector<TensorView> inputs_;
  std::mt19937 random_;
};

TEST_F(LibraryStepsTest, MatmulHasEveryEpilogueInEveryType) {
  for (const ElementType type : {kF32, kF16, kBF16}) {
    for (int parts = 0; parts < 12; ++parts) {
      type_ = type;
      UseMatmul();
      call_.activation = std::array{kNone, kRelu, kGelu}[parts / 4];
      if ((parts & 1) != 0) Add(kBias, {3});
      if ((parts & 2) != 0) Add(kResidual, {2, 5, 3});
      ExpectRightAnswer();
    }
  }
}

TEST_F(LibraryStepsTest, MatmulTakesTransposedRepeatedAndUnalignedOperands) {
  UseMatmul();
  Add(kLhs, {2, 5, 7}, {50, 1, 6}, 1);
  ExpectRightAnswer();
  Add(kRhs, {2, 7, 3}, {0, 1, 9}, 3);
  Add(kBias, {3}, {1}, 1);
  Add(kResidual, {2, 5, 3}, {0, 4, 1}, 2);
  ExpectRightAnswer();
  Add(kLhs, {2, 1, 7}, {7, 0, 1});
  Add(kResidual, {2, 1, 3}, {3, 0, 1});
  Add(kResult, {2, 1, 3});
  ExpectRightAnswer();
}

TEST_F(LibraryStepsTest, ConvolutionHasEveryEpilogueInEveryType) {
  for (const ElementType type : {kF32, kF16, kBF16}) {
    for (int parts = 0; parts < 8; ++parts) {
      type_ = type;
      UseConvolution();
      if ((parts & 1) != 0) Add(kBias, {6});
      if ((parts & 2) != 0) Add(kResidual, {2, 3, 5, 6});
      if ((parts & 4) != 0) call_.activation = kRelu;
      ExpectRightAnswer();
    }
  }
}

TEST_F(LibraryStepsTest, ConvolutionHasOneToThreeAxes) {
  call_ = {.kind = kConvolution, .strides = {2}, .dilations = {1}, .low = {1}, .high = {1}};
  Add(kLhs, {1, 7, 3});
  Add(kRhs, {2, 3, 3});
  Add(kBias, {2});
  Add(kResult, {1, 4, 2});
  ExpectRightAnswer();
  call_ = {.kind = kConvolution,
           .strides = {1, 1, 1},
           .dilations = {1, 1, 1},
           .low = {0, 1, 0},
           .high = {0, 0, 0}};
  Add(kLhs, {1, 3, 4, 5, 3});
  Add(kRhs, {2, 2, 3, 1, 3});
  Add(kResult, {1, 2, 3, 5, 2});
  ExpectRightAnswer();
}

TEST_F(LibraryStepsTest, AttentionTakesStridedHeadsAndARepeatedBias) {
  for (const ElementType type : {kF16, kBF16}) {
    type_ = type;
    UseAttention();
    ExpectRightAnswer();
    for (const Sizes& strides : {Sizes{240, 80, 16, 1}, Sizes{16, 0, 0, 1}, Sizes{0, 0, 16, 1}}) {
      Add(kBias, {2, 3, 5, 16}, strides);
      ExpectRightAnswer();
    }
  }
}

TEST_F(LibraryStepsTest, AttentionOfVaryingSizesHasAKernelCacheOrNeverCompilesForALength) {
  using enum manifest::LibraryCall::Variation;
  type_ = kF16;
  UseAttention();
  ExpectRightAnswer();
  EXPECT_EQ(CountEvents("kernel cache"), 0);
  call_.variation = kLengths;
  ExpectRightAnswer();
  EXPECT_EQ(CountEvents("kernel cache"), 1);

  setenv("INGOT_MOCK_FAULT", "dynamic shapes", 1);
  EXPECT_THAT(Refusal(), HasSubstr("would compile for each length"));
  call_.variation = kBatch;
  ExpectRightAnswer();
}

TEST_F(LibraryStepsTest, Tf32IsOffUnlessTheCallAllowsIt) {
  for (const bool matmul : {true, false}) {
    matmul ? UseMatmul() : UseConvolution();
    EXPECT_LT(Error(), 1e-5);
    call_.tf32 = true;
    EXPECT_THAT(Error(), ::testing::AllOf(::testing::Gt(1e-5), ::testing::Lt(1e-2)));
  }
}

TEST_F(LibraryStepsTest, PlansOnceAndReplaysTheCallsInAGraph) {
  UseConvolution();
  ExpectRightAnswer();
  EXPECT_EQ(context_->UseOfLibrary(1).library, "cuDNN");
  EXPECT_EQ(CountEvents("plan"), 1);
  // A new plan is tried on its own, so the two calls first form a batch in the second run.
  EXPECT_EQ(CountEvents("call cuDNN"), 6);
  EXPECT_EQ(CountEvents("replay"), 1);
  EXPECT_EQ(CountEvents("launch"), 0);
}

TEST_F(LibraryStepsTest, TheKernelRunsWhereALibraryCannot) {
  UseMatmul();
  Add(kResidual, {2, 5, 3}, {0, 0, 1});
  EXPECT_THAT(Refusal(), HasSubstr("neither dense rows nor dense columns"));
  UseConvolution();
  call_.low[0] = -1;
  EXPECT_THAT(Refusal(), HasSubstr("negative"));
  UseAttention();
  EXPECT_THAT(Refusal(), HasSubstr("no f32"));
  type_ = kF16;
  UseAttention(/*queries=*/1);
  EXPECT_THAT(Refusal(), HasSubstr("one query"));
  UseAttention(5, /*head=*/12);
  EXPECT_THAT(Refusal(), HasSubstr("aligned"));
  UseAttention(5, /*head=*/136);
  EXPECT_THAT(Refusal(), HasSubstr("no engine"));
}

TEST_F(LibraryStepsTest, TheKernelRunsWhereALibraryDeclines) {
  for (const char* fault : {"plan", "call"}) {
    for (const bool matmul : {true, false}) {
      UseMocks();
      setenv("INGOT_MOCK_FAULT", fault, 1);
      matmul ? UseMatmul() : UseConvolution();
      EXPECT_NE(Refusal(), "");
      EXPECT_EQ(CountEvents("plan"), 1);
    }
  }
}

TEST_F(LibraryStepsTest, ALibraryThatCannotBeCapturedStillDoesTheWork) {
  setenv("INGOT_MOCK_FAULT", "captured call", 1);
  UseMatmul();
  ExpectRightAnswer();
  EXPECT_EQ(CountEvents("call cuBLASLt"), 6);
  EXPECT_EQ(CountEvents("launch"), 0);
}

TEST_F(LibraryStepsTest, SaysWhenALibraryIsMissing) {
  // The mock is cuBLASLt 13, which this driver is too old for.
  setenv("INGOT_MOCK_DRIVER", "12080", 1);
  UseMatmul();
  if (dlopen("libcublasLt.so.12", RTLD_LAZY) != nullptr) {
    GTEST_SKIP() << "this machine has the real one";
  }
  EXPECT_EQ(Refusal(), "");
  EXPECT_THAT(
      context_->model().loaded().notes(),
      ::testing::ElementsAre(::testing::AllOf(HasSubstr("no libcublasLt.so.12"),
                                              HasSubstr("2 steps"), HasSubstr("INGOT_CUDA_PATH"))));
}

TEST_F(LibraryStepsTest, AVariableTurnsALibraryOff) {
  setenv("INGOT_CUDA_LIBRARIES", "cudnn", 1);
  UseMatmul();
  EXPECT_EQ(Refusal(), "");
  UseConvolution();
  ExpectRightAnswer();
}

}  // namespace
}  // namespace ingot
