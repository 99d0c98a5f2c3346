// Bundles for several ranks: what is refused, what a rank reads, and what it needs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/files/file.h"
#include "formats/bundle/bundle.h"
#include "formats/bundle/bundle_writer.h"
#include "formats/manifest/manifest_validation.h"
#include "formats/manifest/memory_use.h"

namespace ingot::manifest {
namespace {

using ::testing::HasSubstr;
using enum Expression::Kind;

// Section 0 is the code, and the next four are the shards of a weight.
Manifest SampleManifest() {
  const EntryPoint entry{
      .name = "predict",
      .symbols = {{"n", 1, 9}, {.name = "rank", .max = 3, .rank = true}},
      .expressions = {{kSymbol, 0}, {kSymbol, 1}, {kConstant, 8}},
      .buffers = {{Buffer::Kind::kInput},
                  {Buffer::Kind::kWeight, 0, 2, 2, {1, 2, 3, 4}},
                  {Buffer::Kind::kArena, 0, 2, 2},
                  {Buffer::Kind::kWeight, 0, 2, 2, {1, 2, 3, 4}},
                  {Buffer::Kind::kParameter, 0, 2, 2}},
      .inputs = {{"x", ElementType::kF32, {0}, 0, {{.sub_axis = 1}}}},
      .outputs = {{"y", ElementType::kF32, {0}, 2, {{.sub_axis = 0}}}},
      .steps =
          {{CollectiveStep{
               1, 2, 2, 2, {Collective::Kind::kPermute, ElementType::kF16, {0, 1}, {1, 0}, "why"}}},
           {AwaitStep{0}}},
      .arena_bytes = 0,
      .layouts = {{"input", "x", "f32[n/a.1]"}}};
  const Training training{
      .parameters = {
          {"m", Parameter::Role::kOptimizer, ElementType::kF32, {5}, 0, {{.extent = 5}}}}};
  return {"test", {{"cpu:x86-64-v2", 1, 0, {}, {entry}}}, training, {{"a", 4}}};
}

CollectiveStep& Start(EntryPoint& entry) { return *entry.steps[0].As<CollectiveStep>(); }

TEST(MeshValidationTest, NamesEachFault) {
  ASSERT_EQ(Validate(SampleManifest(), 5).message(), "");
  const std::vector<std::pair<const char*, void (*)(Manifest&, EntryPoint&)>> cases = {
      {"from 1 to 65536", [](Manifest& m, EntryPoint&) { m.mesh[0].size = 0; }},
      {"needs 4", [](Manifest&, EntryPoint& e) { e.buffers[1].shards.pop_back(); }},
      {"section 5", [](Manifest&, EntryPoint& e) { e.buffers[1].shards[2] = 5; }},
      {"needs 0", [](Manifest&, EntryPoint& e) { e.buffers[2].shards = {1, 1, 1, 1}; }},
      {"axis 1 of 1", [](Manifest&, EntryPoint& e) { e.inputs[0].splits[0].axis = 1; }},
      {"sub-axis 2 of 2", [](Manifest&, EntryPoint& e) { e.outputs[0].splits[0].sub_axis = 2; }},
      {"depends on the rank", [](Manifest&, EntryPoint& e) { e.outputs[0].shape = {1}; }},
      {"the one symbol", [](Manifest&, EntryPoint& e) { e.symbols[0].rank = true; }},
      {"in the arena", [](Manifest&, EntryPoint& e) { Start(e).result = 0; }},
      {"expression 3", [](Manifest&, EntryPoint& e) { Start(e).result_rows = 3; }},
      {"sub-axis 2", [](Manifest&, EntryPoint& e) { Start(e).collective.sub_axes[0] = 2; }},
      {"its sources", [](Manifest&, EntryPoint& e) { Start(e).collective.sources = {1, 9}; }},
      {"cannot sum i8",
       [](Manifest&, EntryPoint& e) {
         Start(e).collective.kind = {};
         Start(e).collective.type = ElementType::kI8;
       }},
      {"never awaited", [](Manifest&, EntryPoint& e) { e.steps.pop_back(); }},
      {"no running", [](Manifest&, EntryPoint& e) { e.steps.push_back(e.steps[1]); }},
      {"awaited first",
       [](Manifest&, EntryPoint& e) { e.steps.push_back({JumpStep{.target = 1}}); }},
      {"does not fit", [](Manifest& m, EntryPoint&) { m.training->parameters[0].shape = {6}; }},
      {"has no shards", [](Manifest& m, EntryPoint&) { m.training->parameters[0].role = {}; }},
  };
  for (const auto& [fault, spoil] : cases) {
    Manifest spoiled = SampleManifest();
    spoil(spoiled, spoiled.programs[0].entry_points[0]);
    EXPECT_THAT(Validate(spoiled, 5).message(), HasSubstr(fault));
  }
}

TEST(MeshValidationTest, ARankChecksItsOwnShardsAndNoOthers) {
  const std::string path = ::testing::TempDir() + "ranks.ingot";
  Result<BundleWriter> writer = BundleWriter::Create(path);
  for (const char* section : {"code", "shard 0", "shard 1", "shard 2", "shard 3"}) {
    ASSERT_TRUE(writer->AddSection(AsBytes(section)).ok());
  }
  ASSERT_TRUE(writer->Finish(SampleManifest()).ok());
  std::string file = *ReadFile(path);
  file[file.find("shard 2")] ^= 1;
  ASSERT_TRUE(WriteFile(path, AsBytes(file)).ok());

  Bundle bundle = *Bundle::OpenIndex(path);
  EXPECT_EQ(bundle.manifest(), SampleManifest());
  EXPECT_THAT(bundle.SelectRank(4).message(), HasSubstr("no rank 4"));
  EXPECT_THAT(bundle.SelectRank(2).message(), HasSubstr("damaged"));
  ASSERT_TRUE(bundle.SelectRank(3).ok());
  const auto shard = bundle.manifest().programs[0].entry_points[0].buffers[1].source;
  EXPECT_EQ(AsText(bundle.ReadSection(shard)->bytes), "shard 3");
}

TEST(MemoryUseTest, CountsEachSectionOnceAndTheRanksShards) {
  const Manifest manifest = SampleManifest();
  const auto on_rank = [&](int64_t rank, int64_t arena) {
    return MemoryOf(manifest.programs[0].entry_points[0], manifest.training, Mesh(manifest.mesh),
                    {{arena, rank}});
  };
  EXPECT_EQ(on_rank(0, 100).weights, 8);
  EXPECT_EQ(on_rank(0, 100).optimizer, 12);
  EXPECT_EQ(on_rank(3, 100).total(), 8 + 8 + 100);
  EXPECT_EQ((MemoryUse{UINT64_MAX, 1, 1}.total()), UINT64_MAX);
}

}  // namespace
}  // namespace ingot::manifest
