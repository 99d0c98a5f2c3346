// The C API, on the bundle of tests/compatibility: y = x w + b.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sanitizer/allocator_interface.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <barrier>
#include <cmath>
#include <fstream>
#include <thread>
#include <vector>

#include "base/files/file.h"
#include "runtime/api/include/ingot.hpp"
#include "runtime/api/include/ingot_dlpack.h"

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kBundle[] = "tests/compatibility/0.1.0/model.ingot";

std::string Refusal(ingot_error* error) {
  const Owned<ingot_error> owned(error, ingot_error_free);
  EXPECT_EQ(ingot_error_code(error), INGOT_BAD_INPUT);
  return ingot_error_message(error);
}

// Small whole numbers, so that each sum is exact in any order.
struct Rows {
  Rows(int64_t count, int seed) : shape{count, 5}, x(5 * count), y(3 * count) {
    for (size_t i = 0; i < x.size(); ++i) x[i] = (i * 7 + seed) % 23;
    for (int64_t row = 0; row < count; ++row) {
      for (int j = 0; j < 3; ++j) {
        y[3 * row + j] = j / 4.0f;
        for (int i = 0; i < 5; ++i) y[3 * row + j] += x[5 * row + i] * (i - 2 * j) / 8;
      }
    }
  }

  ingot_tensor input() const { return View("x", shape, x); }
  bool Give(const ingot_tensor& output) const {
    return std::ranges::equal(std::span(Data<float>(output), output.bytes / sizeof(float)), y);
  }

  std::array<int64_t, 2> shape;
  std::vector<float> x;
  std::vector<float> y;
};

int64_t BytesInUse() {
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
  // A sanitizer's own memory grows as it runs, so only the heap counts.
  return __sanitizer_get_current_allocated_bytes();
#else
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * getpagesize();
#endif
}

class ApiTest : public testing::Test {
 protected:
  const Model model{kBundle};
  Context context{model, 1};
  const Rows rows{2, 0};
};

TEST_F(ApiTest, DescribesTheModel) {
  ASSERT_EQ(model.inputs().size(), 1);
  const ingot_port& port = *model.inputs()[0];
  EXPECT_STREQ(port.name, "x");
  EXPECT_STREQ(ingot_type_name(port.type), "f32");
  EXPECT_THAT(std::span(port.shape, port.rank), ElementsAre(-1, 5));
  EXPECT_STREQ(port.dimensions[0], "batch");
  EXPECT_STREQ(model.target(), "cpu:x86-64-v2");
  EXPECT_EQ(ingot_model_output(model.get(), 1), nullptr);
  EXPECT_EQ(ingot_model_state_count(model.get()), 0);
  EXPECT_EQ(ingot_type_size(8), 0);
}

TEST_F(ApiTest, AContextOutlivesItsModelAndTheBytesOfThat) {
  std::string bytes = *ReadFile(kBundle);
  Context orphan(Model(bytes.data(), bytes.size()), 1);
  std::ranges::fill(bytes, 0);
  EXPECT_TRUE(rows.Give(orphan.Run({rows.input()})[0]));
}

TEST_F(ApiTest, RefusesWhatIsNoBundleOfThisFormat) {
  std::string bytes = *ReadFile(kBundle);
  ingot_model* loaded = nullptr;
  EXPECT_THAT(Refusal(ingot_model_load_memory(bytes.data(), 0, nullptr, &loaded)),
              HasSubstr("empty"));
  EXPECT_THAT(Refusal(ingot_model_load_memory(bytes.data(), 99, nullptr, &loaded)),
              HasSubstr("cut off"));
  bytes[8] = 99;
  EXPECT_THAT(Refusal(ingot_model_load_memory(bytes.data(), bytes.size(), nullptr, &loaded)),
              HasSubstr("format version 99"));
  EXPECT_EQ(loaded, nullptr);
}

TEST_F(ApiTest, TakesTheOptionsOfALaterHeaderUnlessTheyAreInUse) {
  struct {
    ingot_load_options known;
    int64_t added;
  } options{};
  ingot_model* loaded = nullptr;
  EXPECT_THAT(Refusal(ingot_model_load(kBundle, &options.known, &loaded)), HasSubstr("size is 0"));
  options.known.size = sizeof(options);
  Check(ingot_model_load(kBundle, &options.known, &loaded));
  ingot_model_free(loaded);
  options.added = 1;
  EXPECT_THAT(Refusal(ingot_model_load(kBundle, &options.known, &loaded)),
              HasSubstr("does not have"));
}

TEST_F(ApiTest, RefusesEachNullPointer) {
  const Trainer trainer(model, 1);
  const ingot_tensor input = rows.input();
  ingot_model* no_model = nullptr;
  ingot_context* no_context = nullptr;
  ingot_trainer* no_trainer = nullptr;
  for (ingot_error* error : {
           ingot_model_load(nullptr, nullptr, &no_model),
           ingot_model_load(kBundle, nullptr, nullptr),
           ingot_model_load_memory(nullptr, 1, nullptr, &no_model),
           ingot_context_create(nullptr, 1, &no_context),
           ingot_context_create(model.get(), 1, nullptr),
           ingot_context_run(nullptr, &input, 1, nullptr),
           ingot_context_run(context.get(), nullptr, 1, nullptr),
           ingot_context_read_output(context.get(), nullptr, nullptr, 0),
           ingot_context_reset_state(nullptr),
           ingot_tensor_from_dlpack("x", nullptr, nullptr),
           ingot_tensor_to_dlpack(&input, nullptr),
           ingot_trainer_create(nullptr, 1, &no_trainer),
           ingot_trainer_set(trainer.get(), nullptr, 0),
           ingot_trainer_set_seed(nullptr, 0),
           ingot_trainer_set_ignored_label(nullptr, 0),
           ingot_trainer_accumulate(trainer.get(), nullptr, 1),
           ingot_trainer_step(nullptr, &input, 1, nullptr),
           ingot_trainer_evaluate(nullptr, &input, 1, nullptr),
           ingot_trainer_predict(trainer.get(), nullptr, 1, nullptr),
           ingot_trainer_save_weights(trainer.get(), nullptr),
           ingot_trainer_save_checkpoint(trainer.get(), nullptr, 1),
           ingot_trainer_restore(trainer.get(), nullptr),
       }) {
    EXPECT_THAT(Refusal(error), HasSubstr("is a null pointer"));
  }
  EXPECT_EQ(ingot_model_input_count(nullptr), 0);
  EXPECT_EQ(ingot_model_input(nullptr, 0), nullptr);
  EXPECT_EQ(ingot_model_target(nullptr), nullptr);
  EXPECT_STREQ(ingot_error_message(nullptr), "");
}

TEST_F(ApiTest, RefusesABadTensorAndGoesOn) {
  const auto refusal = [&](void (*spoil)(ingot_tensor&)) {
    ingot_tensor input = rows.input();
    spoil(input);
    return Refusal(ingot_context_run(context.get(), &input, 1, nullptr));
  };
  EXPECT_THAT(refusal([](auto& t) { t.name = nullptr; }), HasSubstr("name is a null pointer"));
  EXPECT_THAT(refusal([](auto& t) { t.shape = nullptr; }), HasSubstr("shape is a null pointer"));
  EXPECT_THAT(refusal([](auto& t) { t.data = nullptr; }), HasSubstr("data is a null pointer"));
  EXPECT_THAT(refusal([](auto& t) { t.type = 257; }), HasSubstr("257 is no ingot_type"));
  EXPECT_THAT(refusal([](auto& t) { t.type = INGOT_I32; }), HasSubstr("element type differs"));
  EXPECT_THAT(refusal([](auto& t) { t.rank = -1; }), HasSubstr("rank is -1"));
  EXPECT_THAT(refusal([](auto& t) { t.bytes = 36; }), HasSubstr("36 bytes"));
  EXPECT_TRUE(rows.Give(context.Run({rows.input()})[0]));
}

TEST_F(ApiTest, CopiesAnOutputIntoTheCallersBuffer) {
  std::vector<float> y(6);
  const auto read = [&](const char* name, size_t bytes) {
    return ingot_context_read_output(context.get(), name, y.data(), bytes);
  };
  EXPECT_THAT(Refusal(read("y", 24)), HasSubstr("until a run succeeds"));
  context.Run({rows.input()});
  EXPECT_THAT(Refusal(read("z", 24)), HasSubstr("the model gives y"));
  EXPECT_THAT(Refusal(read("y", 23)), HasSubstr("has 24 bytes"));
  Check(read("y", 24));
  EXPECT_EQ(y, rows.y);
}

TEST_F(ApiTest, ExchangesTensorsByDlpack) {
  const ingot_tensor original = rows.input();
  DLManagedTensorVersioned* copy = nullptr;
  Check(ingot_tensor_to_dlpack(&original, &copy));
  const Owned<DLManagedTensorVersioned> owned(copy, copy->deleter);
  DLTensor& source = copy->dl_tensor;
  ingot_tensor input{};
  Check(ingot_tensor_from_dlpack("x", &source, &input));
  EXPECT_EQ(input.data, source.data);
  EXPECT_TRUE(rows.Give(context.Run({input})[0]));

  source.strides[0] = 6;
  EXPECT_THAT(Refusal(ingot_tensor_from_dlpack("x", &source, &input)), HasSubstr("strides [6,1]"));
  source.shape[0] = 1;
  source.byte_offset = 20;
  Check(ingot_tensor_from_dlpack("x", &source, &input));
  EXPECT_EQ(Data<float>(context.Run({input})[0])[0], rows.y[3]);
  source.device.device_type = kDLCUDA;
  EXPECT_THAT(Refusal(ingot_tensor_from_dlpack("x", &source, &input)), HasSubstr("host's memory"));
}

TEST_F(ApiTest, ACallTakesAStridedInput) {
  Rows rows(2, 0);
  std::vector<float> by_column(10);
  for (int i = 0; i < 10; ++i) by_column[i % 5 * 2 + i / 5] = rows.x[i];
  std::array<int64_t, 2> strides = {1, 2};
  const DLTensor x = {by_column.data(),  {kDLCPU, 0},       2,
                      {kDLFloat, 32, 1}, rows.shape.data(), strides.data()};
  const ingot_argument input = {"x", &x};
  const ingot_call call = {sizeof(call), &input, 1};
  DLManagedTensorVersioned* y = nullptr;
  Check(ingot_context_call(context.get(), &call, &y));
  ingot_tensor view{};
  Check(ingot_tensor_from_dlpack("y", &y->dl_tensor, &view));
  EXPECT_TRUE(rows.Give(view));
  y->deleter(y);
}

TEST_F(ApiTest, ATimeoutOrACancellationEndsRunsUntilItIsTakenAway) {
  const Rows rows(2, 0);
  const auto status = [&] {
    const ingot_tensor input = rows.input();
    const Owned<ingot_error> error(ingot_context_run(context.get(), &input, 1, nullptr),
                                   ingot_error_free);
    return ingot_error_code(error.get());
  };
  context.SetTimeout(0);
  EXPECT_EQ(status(), INGOT_DEADLINE);
  context.SetTimeout(INFINITY);
  EXPECT_THAT(Refusal(ingot_context_set_timeout(context.get(), NAN)), HasSubstr("from 0 up"));
  {
    Cancellation cancellation;
    context.SetCancellation(&cancellation);
    EXPECT_EQ(status(), INGOT_OK);
    std::jthread([&] { cancellation.Request(); }).join();
  }
  EXPECT_EQ(status(), INGOT_DEADLINE);
  context.SetCancellation(nullptr);
  EXPECT_TRUE(rows.Give(context.Run({rows.input()})[0]));
}

TEST_F(ApiTest, GivesItsBundleBack) {
  std::string bytes(ingot_model_bundle_size(model.get()), '\0');
  EXPECT_THAT(Refusal(ingot_model_read_bundle(model.get(), bytes.data(), 1)), HasSubstr("buffer"));
  Check(ingot_model_read_bundle(model.get(), bytes.data(), bytes.size()));
  EXPECT_EQ(bytes, *ReadFile(kBundle));
}

TEST_F(ApiTest, RefusesACallThatOverlapsAnother) {
  const Rows many(100'000, 0);
  const ingot_tensor input = many.input();
  std::atomic<bool> refused = false;
  const auto call = [&] {
    while (!refused) {
      if (ingot_error* error = ingot_context_run(context.get(), &input, 1, nullptr)) {
        EXPECT_THAT(Refusal(error), HasSubstr("another thread is using this context"));
        refused = true;
      }
    }
  };
  const std::jthread other(call);
  call();
}

TEST_F(ApiTest, EightThreadsMakeAHundredThousandCallsInFlatMemory) {
  constexpr int kThreads = 8;
  constexpr int kCalls = 100'000 / kThreads;
  std::vector<int64_t> in_use;
  in_use.reserve(2);
  std::barrier measure(kThreads, [&]() noexcept { in_use.push_back(BytesInUse()); });
  std::atomic<int> right = 0;
  const auto serve = [&](int thread) {
    // The large batch is spread over both of the context's threads.
    const std::array batches = {Rows(1, thread), Rows(3 + thread, 1), Rows(20'000, thread)};
    Context own(model, 2);
    for (int call = 0; call < kCalls; ++call) {
      if (call == kCalls / 5) measure.arrive_and_wait();
      const Rows& batch = batches[call % 500 == 0 ? 2 : call % 2];
      const ingot_tensor input = batch.input();
      const ingot_tensor* outputs = nullptr;
      Check(ingot_context_run(own.get(), &input, 1, &outputs));
      right += batch.Give(outputs[0]);
    }
    measure.arrive_and_wait();
  };
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(serve, thread);
  threads.clear();
  EXPECT_EQ(right, 100'000);
  EXPECT_LT(in_use[1] - in_use[0], 256 << 10);
}

}  // namespace
}  // namespace ingot
