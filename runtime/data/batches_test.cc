// Which records come, in which order, and what a damaged file says.

#include "runtime/data/batches.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "base/files/file.h"
#include "formats/tensorflow/crc32c.h"
#include "formats/tensorflow/tfrecord.h"
#include "formats/tensors/tensor_file.h"
#include "runtime/data/batch_maker.h"
#include "runtime/data/order.h"
#include "runtime/data/testing/test_files.h"

namespace ingot::data {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Ids = std::vector<int64_t>;

Ids Range(int64_t begin, int64_t end) {
  Ids ids(end - begin);
  std::iota(ids.begin(), ids.end(), begin);
  return ids;
}

std::string Numbered(int64_t begin, int64_t end, size_t padding = 0) {
  std::vector<std::string> examples;
  for (const int64_t id : Range(begin, end)) {
    examples.push_back(
        Example({{"id", Int64List({id})}, {"pad", BytesList({std::string(padding, 'p')})}}));
  }
  return Frames(examples);
}

BatchOptions InOrder(std::vector<std::string> globs) {
  return {.globs = std::move(globs),
          .features = {{"id", "id", ElementType::kI64}},
          .batch_size = 4,
          .shuffle = false,
          .epochs = 1};
}

Ids IdsOf(const BatchOptions& options) {
  const Result<std::vector<Batch>> batches = ReadAll(options);
  EXPECT_EQ(batches.status().message(), "");
  Ids ids;
  for (const Batch& batch : batches.ok() ? *batches : std::vector<Batch>()) {
    std::ranges::copy(ValuesOf<int64_t>(batch.tensors[0]), std::back_inserter(ids));
  }
  return ids;
}

Ids IdsIn(std::string_view file) { return IdsOf(InOrder({Save("a.tfrecord", file)})); }

std::string ErrorOf(const BatchOptions& options) {
  const Status status = ReadAll(options).status();
  EXPECT_EQ(status.code(), StatusCode::kBadInput);
  return status.message();
}

std::string ErrorIn(std::string_view file) { return ErrorOf(InOrder({Save("a.tfrecord", file)})); }

TEST(FramingTest, AgreesWithTheCheckValueAndAnotherWriter) {
  EXPECT_EQ(Crc32c(AsBytes("123456789")), 0xe3069283);
  for (std::string payload; payload.size() < 40;
       payload += static_cast<char>(payload.size() * 37)) {
    EXPECT_EQ(FrameRecord(payload), Frames({payload}));
  }
}

TEST(BatchesTest, TheLastBatchIsShortAndTheEndIsNoError) {
  BatchOptions options = InOrder({Save("a.tfrecord", Numbered(0, 5))});
  options.epochs = 2;
  const auto batches = *Batches::Open(options);
  EXPECT_EQ(batches->samples_per_epoch(), 5);
  for (const Position next : {Position{0, 4}, {1, 0}, {1, 4}, {2, 0}}) {
    const Batch batch = **batches->Next();
    EXPECT_EQ(batch.next, next);
    EXPECT_EQ(batch.samples, next.sample == 0 ? 1 : 4);
    EXPECT_THAT(batch.tensors[0].shape, ElementsAre(batch.samples));
  }
  EXPECT_FALSE(batches->Next()->has_value());
  EXPECT_FALSE(batches->Next()->has_value());
}

TEST(BatchesTest, FilesOfEveryKindFollowOneAnotherByName) {
  Save("mixed_0", Numbered(0, 3));
  Save("mixed_1", "");
  Save("mixed_2", Gzip(Numbered(3, 4)) + Gzip("") + Gzip(Numbered(4, 6)));
  Save("mixed_3", Zlib(Numbered(6, 7)));
  for (const auto& [name, id] : {std::pair("mixed_4.npz", 7), {"mixed_5.safetensors", 8}}) {
    const std::string data = RawBytes<int32_t>({id});
    const Ids shape = {1};
    const TensorView tensor{"id", ElementType::kI32, shape, AsBytes(data)};
    ASSERT_TRUE(WriteTensors(PathOf(name), std::span(&tensor, 1)).ok());
  }
  BatchOptions options = InOrder({PathOf("mixed_3"), PathOf("mixed_*")});
  EXPECT_EQ(IdsOf(options), Range(0, 9));
  options.skip = 4;
  EXPECT_EQ(IdsOf(options), Range(4, 9));
  options.skip = 9;
  EXPECT_THAT(ErrorOf(options), HasSubstr("skipping 9 leaves none of the 9 records"));
}

TEST(BatchesTest, AFileThatIsOverwrittenGivesNoOtherRecords) {
  const std::string path = Save("overwritten", Numbered(0, 4));
  // As for a file from an earlier day, whatever the resolution of the clock.
  std::filesystem::last_write_time(path,
                                   std::filesystem::last_write_time(path) - std::chrono::hours(24));
  Result<BatchMaker> maker = BatchMaker::Open(InOrder({path}));
  std::ofstream(path) << Numbered(4, 8);
  const std::atomic<bool> cancelled = false;
  EXPECT_THAT(maker->Make({0, 0}, cancelled, 4).status().message(), HasSubstr("has changed"));
}

TEST(BatchesTest, APathIsTakenLiterallyIfItExists) {
  EXPECT_EQ(IdsOf(InOrder({Save("run[1].tfrecord", Numbered(0, 2))})), Range(0, 2));
}

TEST(BatchesTest, ALengthMayLookLikeACompressedHeader) {
  for (const size_t length : {0x8b1f, 0x9c78, 0x0178}) {
    std::string file = Numbered(0, 1, length);
    file = Numbered(0, 1, length - (file.size() - 16 - length));
    ASSERT_EQ(file.substr(0, 8), RawBytes<uint64_t>({length}));
    EXPECT_EQ(IdsIn(file), Range(0, 1));
  }
}

TEST(BatchesTest, ManyFilesTakeFewDescriptors) {
  for (int i = 0; i < 600; ++i) Save(std::format("many_{:03}", i), Numbered(i, i + 1));
  const BatchOptions options = InOrder({PathOf("many_*")});
  EXPECT_EQ(IdsOf(options), Range(0, 600));
  const auto batches = *Batches::Open(options);
  EXPECT_LT(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}), 300);
}

TEST(BatchesTest, TheOrderDependsOnSeedAndPositionAlone) {
  // These unpack to more than stays in memory.
  const std::string records = Numbered(0, 50, 100'000);
  BatchOptions options = InOrder({Save("a.tfrecord", records)});
  options.shuffle = true;
  options.epochs = 2;
  const Ids ids = IdsOf(options);
  ASSERT_EQ(ids.size(), 100);
  const Ids first(ids.begin(), ids.begin() + 50);
  const Ids second(ids.begin() + 50, ids.end());
  EXPECT_TRUE(std::ranges::is_permutation(first, Range(0, 50)));
  EXPECT_TRUE(std::ranges::is_permutation(second, Range(0, 50)));
  EXPECT_NE(first, second);

  options.globs = {Save("a.tfrecord", Gzip(records))};
  options.batch_size = 33;
  EXPECT_EQ(IdsOf(options), ids);
  options.start = {1, 7};
  EXPECT_EQ(IdsOf(options), Ids(ids.begin() + 57, ids.end()));
  options.start = {0, 50};
  EXPECT_EQ(IdsOf(options), second);
  options.seed = 1;
  EXPECT_NE(IdsOf(options), second);
  options.start = {0, 51};
  EXPECT_THAT(ErrorOf(options), HasSubstr("the files now give 50"));
}

TEST(EpochOrderTest, EveryOrderOfFourIsAsLikely) {
  std::map<Ids, int> counts;
  for (int epoch = 0; epoch < 24'000; ++epoch) {
    const EpochOrder order(/*seed=*/0, epoch, 4);
    ++counts[{order.Shuffled(0), order.Shuffled(1), order.Shuffled(2), order.Shuffled(3)}];
  }
  EXPECT_EQ(counts.size(), 24);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 1000, 130);
}

TEST(EpochOrderTest, MixesRecordsThatAreSortedByClass) {
  constexpr int64_t kPerClass = 1'000'000'007;
  const EpochOrder order(/*seed=*/0, /*epoch=*/0, 10 * kPerClass);
  std::array<std::array<int, 10>, 10> pairs{};
  for (int64_t i = 0; i < 20'000; i += 2) {
    ++pairs.at(order.Shuffled(i) / kPerClass).at(order.Shuffled(i + 1) / kPerClass);
  }
  EXPECT_THAT(pairs, testing::Each(testing::Each(AllOf(testing::Gt(60), testing::Lt(140)))));
}

TEST(BatchesTest, EndlessBatchesCloseAtAnyMomentAndOutliveTheirReader) {
  BatchOptions options = InOrder({Save("a.tfrecord", Numbered(0, 4))});
  options.epochs.reset();
  std::vector<Batch> kept;
  for (int taken = 0; taken < 30; ++taken) {
    const auto batches = *Batches::Open(options);
    for (int i = 0; i < taken; ++i) kept.push_back(**batches->Next());
  }
  for (const Batch& batch : kept) EXPECT_EQ(ValuesOf<int64_t>(batch.tensors[0]), Range(0, 4));
}

TEST(BatchesTest, AnErrorComesInThePlaceOfItsBatch) {
  const std::string bad = Frames({Example({{"b", Int64List({1})}, {"a", Int64List({1})}})});
  const auto batches = *Batches::Open(InOrder({Save("a.tfrecord", Numbered(0, 5) + bad + bad)}));
  EXPECT_EQ((*batches->Next())->samples, 4);
  EXPECT_THAT(batches->Next().status().message(),
              HasSubstr("a.tfrecord': record 5: it has no feature 'id', only 'a', 'b'"));
}

TEST(DamageTest, EveryCutAndEveryFlippedBitNamesItsRecord) {
  const std::string file = Numbered(0, 3);
  const size_t frame = file.size() / 3;
  for (size_t at = 0; at < file.size(); ++at) {
    const auto names_record =
        AllOf(HasSubstr("a.tfrecord'"), HasSubstr(std::format("record {}: ", at / frame)));
    std::string flipped = file;
    flipped[at] ^= 4;
    EXPECT_THAT(ErrorIn(flipped), AllOf(names_record, HasSubstr("checksum")));
    if (at % frame == 0) continue;
    EXPECT_THAT(ErrorIn(file.substr(0, at)), AllOf(names_record, HasSubstr("cut off")));
  }
}

TEST(DamageTest, ACompressedFileIsCheckedToItsEnd) {
  for (std::string packed : {Gzip(Numbered(0, 3)), Zlib(Numbered(0, 3))}) {
    for (size_t size = 2; size < packed.size(); ++size) {
      EXPECT_THAT(ErrorIn(packed.substr(0, size)),
                  AllOf(HasSubstr("record "), HasSubstr("cut off")));
    }
    packed.back() ^= 1;
    EXPECT_THAT(ErrorIn(packed), HasSubstr("record 3: the compressed data is damaged"));
  }
}

TEST(DamageTest, OtherFilesAreToldForWhatTheyAre) {
  EXPECT_THAT(ErrorIn(Numbered(0, 1) + FrameHeader(UINT64_MAX)),
              HasSubstr("record 1: it claims 18446744073709551615 bytes"));
  EXPECT_THAT(ErrorIn(Frames({"some text"})), HasSubstr("record 0: it is not a tf.train.Example"));
  EXPECT_THAT(ErrorIn(Gzip("id,label\n1,2\n3,4\n")), HasSubstr("such as CSV, compressed"));
  EXPECT_THAT(ErrorIn("version https://git-lfs.github.com/spec/v1"), HasSubstr("Git LFS"));
  EXPECT_THAT(ErrorIn(""), HasSubstr("no records in"));
  EXPECT_THAT(ErrorOf(InOrder({PathOf("")})), HasSubstr("a folder with no subfolders"));
  EXPECT_THAT(ErrorOf(InOrder({"absent_*"})), HasSubstr("no file matches 'absent_*'"));
}

TEST(ArraysTest, EveryWayOfStoringThemReadsAlike) {
  std::vector<float> expected(30);
  std::iota(expected.begin(), expected.end(), 0);
  for (const char* name : {"stored", "deflated", "foreign"}) {
    BatchOptions options = InOrder({std::format("runtime/data/testing/testdata/{}.npz", name)});
    options.features.push_back({"input", "x", ElementType::kF32, {2, 3}});
    options.batch_size = 5;
    ASSERT_EQ(IdsOf(options), Range(0, 5));
    EXPECT_EQ(ValuesOf<float>(ReadAll(options)->at(0).tensors[1]), expected) << name;
  }
}

TEST(ArraysTest, ALargeOneIsRewrittenInParts) {
  BatchOptions options = InOrder({"runtime/data/testing/testdata/large.npz"});
  options.features = {{"x", "x", ElementType::kF32, {1000}}};
  options.batch_size = 2500;
  const std::vector<float> x = ValuesOf<float>(ReadAll(options)->at(0).tensors[0]);
  ASSERT_EQ(x.size(), 2'500'000);
  for (size_t i = 0; i < x.size(); i += 37) ASSERT_EQ(x[i], i / 1000 % 7 + i % 1000) << i;
}

TEST(ArraysTest, RefusesMissingUnequalAndDamagedOnes) {
  const Ids two = {2};
  const Ids three = {3};
  const std::vector<TensorView> tensors = {{"id", ElementType::kU8, two, AsBytes("@@")},
                                           {"x", ElementType::kU8, three, AsBytes("abc")}};
  BatchOptions options = InOrder({PathOf("a.npz")});
  ASSERT_TRUE(WriteTensors(options.globs[0], tensors).ok());
  options.features.push_back({"x", "x"});
  EXPECT_THAT(ErrorOf(options), HasSubstr("feature 'id' has 2 records, and feature 'x' has 3"));
  options.features[1].key = "y";
  EXPECT_THAT(ErrorOf(options), HasSubstr("a.npz': it has no feature 'y', only 'id', 'x'"));
  std::string file = *ReadFile(options.globs[0]);
  file[file.find("\n@@") + 1] = 'A';
  EXPECT_THAT(ErrorIn(file), HasSubstr("feature 'id': it is damaged"));
}

}  // namespace
}  // namespace ingot::data
