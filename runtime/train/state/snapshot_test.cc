// Parameters that are split, on several processes.

#include "runtime/train/state/snapshot.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>
#include <numeric>

#include "base/files/file.h"
#include "formats/tensors/tensor_file.h"
#include "runtime/checkpoint/directory.h"
#include "runtime/comm/test_ranks.h"
#include "runtime/testing/test_bundle.h"

namespace ingot::train {
namespace {

using manifest::Parameter;
using ::testing::HasSubstr;

constexpr auto kF32 = ElementType::kF32;

std::string Counting(float first, size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), first);
  return std::string(AsText(std::as_bytes(std::span(values))));
}

std::string ShareOf(const std::string& whole, const Parameter& parameter, const Mesh& mesh,
                    int rank) {
  const Shard shard = Shard::Of(parameter, mesh, rank);
  std::string part(shard.bytes(), '\0');
  shard.Take(AsBytes(whole).data(), reinterpret_cast<std::byte*>(part.data()));
  return part;
}

// Runs `body` on each rank of a bundle in which `w` counts up from 100, and is split by columns
// along the last sub-axis. Its momentum is split by rows along the first, and the bias is whole.
void OnTrainers(int ranks, const std::function<void(Trainer&)>& body) {
  const Mesh mesh({{"data", ranks}});
  const auto last = static_cast<SubAxisId>(mesh.sub_axes().size() - 1);
  Parameter w{"w", Parameter::Role::kWeight, kF32, {3, 7}, 0, {{.axis = 1, .sub_axis = last}}};
  std::vector<std::string> sections;
  for (int rank = 0; rank < ranks; ++rank) {
    const std::string shard = ShareOf(Counting(100, 21), w, mesh, rank);
    const size_t known = std::ranges::find(sections, shard) - sections.begin();
    if (known == sections.size()) sections.push_back(shard);
    w.shards.push_back(kTestSections + known);
  }
  manifest::Program program = TestProgram();
  manifest::EntryPoint& step = program.entry_points.emplace_back(program.entry_points[0]);
  step.name = "step";
  const manifest::Training training{
      .parameters = {w,
                     {"bias", Parameter::Role::kWeight, kF32, {4}, 1},
                     {"momentum/w", Parameter::Role::kOptimizer, kF32, {3, 7}, 0, {{}}}}};
  const std::string path = WriteTestBundle({program}, sections, training, mesh.axes());
  comm::OnTestRanks(ranks, [&](const auto& membership) {
    Bundle bundle = *Bundle::OpenIndex(path);
    ASSERT_TRUE(bundle.SelectRank(membership->rank()).ok());
    Trainer trainer = *Trainer::Create(*Workspace::Create(*Model::Load(std::move(bundle)), 1,
                                                          *comm::Group::Join(membership, mesh)));
    body(trainer);
  });
}

std::string OwnShard(const Trainer& trainer, size_t position, const std::string& whole) {
  return ShareOf(whole, trainer.training().parameters[position], trainer.group().mesh(),
                 trainer.group().rank());
}

void Set(Trainer& trainer, size_t position, const std::string& whole) {
  const std::string shard = OwnShard(trainer, position, whole);
  ASSERT_TRUE(trainer.workspace().parameters().Write(position, AsBytes(shard)).ok());
}

TEST(SnapshotTest, TheLeaderSavesWholeWeights) {
  const std::string path = ::testing::TempDir() + "weights.safetensors";
  OnTrainers(6, [&](Trainer& trainer) { EXPECT_EQ(SaveWeights(trainer, path).message(), ""); });
  EXPECT_EQ(AsText(ReadTensor(path, "w")->data.bytes), Counting(100, 21));
  EXPECT_EQ(AsText(ReadTensor(path, "bias")->data.bytes), Counting(1, 4));
}

TEST(SnapshotTest, AnotherMeshResumesTheState) {
  const std::string path = ::testing::TempDir() + "checkpoints";
  const std::vector<std::string> values = {Counting(200, 21), Counting(300, 4), Counting(400, 21)};
  OnTrainers(4, [&](Trainer& trainer) {
    for (size_t i = 0; i < values.size(); ++i) Set(trainer, i, values[i]);
    const std::vector<Tensor> part = *TrainerState(trainer).CopyPart();
    EXPECT_EQ(part.size(), trainer.group().rank() < 3 ? 1 : 0);
    auto directory = *checkpoint::Directory::Open(path, trainer.group().membership());
    EXPECT_EQ(directory.Add({{.step = 9}, part}, 1).message(), "");
  });
  OnTrainers(5, [&](Trainer& trainer) {
    auto directory = *checkpoint::Directory::Open(path, trainer.group().membership());
    ASSERT_TRUE(TrainerState(trainer).Restore(9, directory.ReadNewest()->checkpoint->tensors).ok());
    for (size_t i = 0; i < values.size(); ++i) {
      EXPECT_EQ(AsText(*trainer.workspace().parameters().Place(i)),
                OwnShard(trainer, i, values[i]));
    }
  });
}

TEST(SnapshotTest, NoRankSavesIfOneShardIsNotFinite) {
  OnTrainers(2, [](Trainer& trainer) {
    Set(trainer, 0, Counting(0, 20) + Counting(std::numeric_limits<float>::infinity(), 1));
    EXPECT_THAT(TrainerState(trainer).CopyPart().status().message(),
                HasSubstr("rank 1: 'w' is NaN or infinite"));
  });
}

}  // namespace
}  // namespace ingot::train
