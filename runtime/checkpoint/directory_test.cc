#include "runtime/checkpoint/directory.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>

#include "base/files/file.h"
#include "base/files/temporary_directory.h"
#include "runtime/comm/test_ranks.h"

namespace ingot::checkpoint {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

Checkpoint AtStep(int64_t step) {
  return {
      {step, UINT64_MAX, 2, 30, 0.1, {{"--optimizer", "sgd"}}, {{"--skip", "0"}}, {{"--lr", "1"}}},
      {{"w", ElementType::kU8, {2, 2}, {AsBytes("abcd")}},
       {"momentum/w", ElementType::kI16, {1}, {AsBytes("ef")}}}};
}

void ExpectSame(const Checkpoint& read, const Checkpoint& written) {
  EXPECT_EQ(read.header, written.header);
  ASSERT_EQ(read.tensors.size(), written.tensors.size());
  for (size_t i = 0; i < read.tensors.size(); ++i) {
    EXPECT_EQ(read.tensors[i].name, written.tensors[i].name);
    EXPECT_EQ(read.tensors[i].type, written.tensors[i].type);
    EXPECT_EQ(read.tensors[i].shape, written.tensors[i].shape);
    EXPECT_EQ(AsText(read.tensors[i].data.bytes), AsText(written.tensors[i].data.bytes));
  }
}

std::vector<std::string> NamesIn(const fs::path& path) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(path)) names.push_back(entry.path().filename());
  return names;
}

class DirectoryTest : public ::testing::Test {
 protected:
  void Add(int64_t step, int64_t keep = 9) {
    ASSERT_EQ(directory_.Add(AtStep(step), keep).message(), "");
  }
  fs::path ManifestOf(int64_t step) const { return directory_.FolderOf(step) / kManifestName; }
  static void Put(const fs::path& path, std::string_view text) {
    ASSERT_TRUE(WriteFile(path, AsBytes(text)).ok());
  }

  TemporaryDirectory scratch_ = *TemporaryDirectory::Create();
  fs::path path_ = scratch_.PathOf("new/checkpoints");
  Directory directory_ = *Directory::Open(path_);
};

TEST_F(DirectoryTest, GivesBackTheNewestAndKeepsSoMany) {
  EXPECT_FALSE(directory_.ReadNewest()->checkpoint);
  for (const int64_t step : {9, 99'999'999, 100'000'000}) Add(step, 2);
  const Directory::Newest newest = *directory_.ReadNewest();
  ExpectSame(*newest.checkpoint, AtStep(100'000'000));
  EXPECT_THAT(newest.skipped, IsEmpty());
  EXPECT_THAT(NamesIn(path_), UnorderedElementsAre("step-99999999", "step-100000000"));
}

TEST_F(DirectoryTest, OneOfTheSameStepStaysUntilItsReplacementIsWhole) {
  Add(1);
  Put(directory_.FolderOf(1) / "notes.txt", "mine");
  Checkpoint other = AtStep(1);
  other.tensors[0].data = {AsBytes("wxyz")};

  // A limit on the size of files stands for a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{8, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &tight);
  const Status failed = directory_.Add(other, 1);
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(failed.message(), HasSubstr("cannot replace the checkpoint of step 1"));
  ExpectSame(*Directory::Peek(path_), AtStep(1));

  ASSERT_EQ(directory_.Add(other, 1).message(), "");
  ExpectSame(*Directory::Peek(path_), other);
  EXPECT_EQ(*ReadFile(directory_.FolderOf(1) / "notes.txt"), "mine");
  EXPECT_THAT(NamesIn(path_), ElementsAre("step-00000001"));
}

TEST_F(DirectoryTest, AReplacementIsAsPrivateAsTheOriginal) {
  using enum fs::perms;
  Add(1);
  const fs::path folder = directory_.FolderOf(1);
  const fs::path shard = folder / ShardName(0, 1);
  fs::permissions(folder, owner_all);
  fs::permissions(shard, owner_read | owner_write);
  Add(1);
  EXPECT_EQ(fs::status(folder).permissions(), owner_all);
  EXPECT_EQ(fs::status(shard).permissions(), owner_read | owner_write);
}

TEST_F(DirectoryTest, ReadsWhatSeveralWritersWrote) {
  const Checkpoint checkpoint = AtStep(1);
  const std::vector<TensorView> tensors = Views(checkpoint.tensors);
  const fs::path folder = directory_.FolderOf(1);
  fs::create_directory(folder);
  const Manifest manifest{
      checkpoint.header,
      {*WriteShard(folder, 0, 3, std::span(tensors).first(1)), *WriteShard(folder, 1, 3, {}),
       *WriteShard(folder, 2, 3, std::span(tensors).last(1))}};
  const Directory::Newest before = *directory_.ReadNewest();
  EXPECT_FALSE(before.checkpoint);
  EXPECT_THAT(before.skipped, ElementsAre(HasSubstr("half-written")));
  ASSERT_TRUE(Commit(folder, manifest).ok());
  ExpectSame(*directory_.ReadNewest()->checkpoint, checkpoint);
}

TEST_F(DirectoryTest, NoChangedOrMissingByteChangesWhatIsRead) {
  Add(1);
  const fs::path folder = directory_.FolderOf(1);
  for (const std::string& name : NamesIn(folder)) {
    const std::string whole = *ReadFile(folder / name);
    for (size_t i = 0; i < whole.size(); ++i) {
      std::string changed = whole;
      changed[i] ^= 1;
      for (const std::string& contents : {changed, whole.substr(0, i)}) {
        Put(folder / name, contents);
        if (const Result<Checkpoint> read = Read(folder, Verify::kData); read.ok())
          ExpectSame(*read, AtStep(1));
      }
    }
    Put(folder / name, whole);
  }
}

TEST_F(DirectoryTest, ADamagedCheckpointIsSkippedAndIsNotOneOfThoseKept) {
  Add(1);
  Add(3);
  Add(5);
  Put(ManifestOf(3), std::string(100'000, '['));
  fs::remove(directory_.FolderOf(5) / ShardName(0, 1));
  const Directory::Newest newest = *directory_.ReadNewest();
  EXPECT_EQ(newest.checkpoint->header.step, 1);
  EXPECT_THAT(newest.skipped, ElementsAre(HasSubstr("step-00000005"), HasSubstr("step-00000003")));
  Add(4, 2);
  EXPECT_TRUE(Read(directory_.FolderOf(1), Verify::kData).ok());
  Add(5, 2);
  EXPECT_THAT(NamesIn(path_), UnorderedElementsAre("step-00000004", "step-00000005"));
  EXPECT_EQ(directory_.ReadNewest()->checkpoint->header.step, 5);
}

TEST_F(DirectoryTest, ALaterFormatIsRefusedAndNotSkipped) {
  Add(1);
  Add(2);
  Put(ManifestOf(2), R"({"format": "ingot-checkpoint", "version": 2})");
  EXPECT_THAT(directory_.ReadNewest().status().message(), HasSubstr("format version 2"));
}

TEST_F(DirectoryTest, RemovesOnlyWhatItWrote) {
  Add(1);
  Add(2);
  Put(directory_.FolderOf(1) / "notes.txt", "mine");
  fs::rename(directory_.FolderOf(2), path_ / "best");
  fs::create_directory_symlink("best", directory_.FolderOf(2));
  fs::create_directory(directory_.FolderOf(3));
  Put(ManifestOf(3), "{}");
  Put(directory_.FolderOf(4), "a file");
  Add(5, 1);
  EXPECT_THAT(NamesIn(directory_.FolderOf(1)), ElementsAre("notes.txt"));
  EXPECT_TRUE(Read(directory_.FolderOf(2), Verify::kData).ok());
  EXPECT_EQ(*ReadFile(ManifestOf(3)), "{}");
  EXPECT_EQ(*ReadFile(directory_.FolderOf(4)), "a file");
}

// The part of AtStep that one of three writers has. The last has no tensor.
Checkpoint PartAt(int64_t step, int rank) {
  Checkpoint part = AtStep(step);
  part.tensors = rank < 2 ? std::vector{part.tensors[rank]} : std::vector<Tensor>();
  return part;
}

TEST_F(DirectoryTest, SeveralWritersMakeOneCheckpointThatAnyNumberRead) {
  const fs::path shared = scratch_.PathOf("shared");
  comm::OnTestRanks(3, [&](const auto& writers) {
    Directory directory = *Directory::Open(shared, writers.get());
    for (const int64_t step : {1, 2}) {
      EXPECT_EQ(directory.Add(PartAt(step, writers->rank()), 1).message(), "");
    }
  });
  EXPECT_THAT(NamesIn(shared), ElementsAre("step-00000002"));
  EXPECT_THAT(NamesIn(shared / "step-00000002"), ::testing::SizeIs(4));
  ExpectSame(*Directory::Open(shared)->ReadNewest()->checkpoint, AtStep(2));
  comm::OnTestRanks(2, [&](const auto& writers) {
    ExpectSame(*Directory::Open(shared, writers.get())->ReadNewest()->checkpoint, AtStep(2));
  });
}

TEST_F(DirectoryTest, AllWritersLearnThatTheyDoNotShareIt) {
  comm::OnTestRanks(3, [&](const auto& writers) {
    const fs::path own = scratch_.PathOf(std::to_string(writers->rank()));
    EXPECT_THAT(Directory::Open(own, writers.get()).status().message(),
                ::testing::AllOf(HasSubstr("rank 1: "), HasSubstr("shared file system")));
  });
  EXPECT_THAT(NamesIn(scratch_.PathOf("0")), IsEmpty());
}

}  // namespace
}  // namespace ingot::checkpoint
