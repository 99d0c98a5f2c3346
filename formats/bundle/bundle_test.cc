#include "formats/bundle/bundle.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "formats/abi/kernel_abi.h"
#include "formats/bundle/bundle_layout.h"
#include "formats/bundle/bundle_writer.h"
#include "formats/manifest/manifest_codec.h"
#include "formats/manifest/manifest_validation.h"

namespace ingot {
namespace {

using manifest::AssignStep;
using manifest::Buffer;
using manifest::CheckStep;
using manifest::CopyStep;
using manifest::EntryPoint;
using manifest::JumpStep;
using manifest::KernelStep;
using manifest::Manifest;
using manifest::ReadStep;
using ::testing::HasSubstr;
using enum manifest::Expression::Kind;

KernelStep& Launch(EntryPoint& entry) { return *entry.steps[0].As<KernelStep>(); }

// Uses every field, and two sections.
Manifest SampleManifest() {
  const EntryPoint entry{
      .name = "predict",
      .symbols = {{"n", 1, 9}, {"i", 0, 7, true}},
      .expressions = {{kSymbol, 0}, {kConstant, -4}, {kMax, 0, 1, 0}},
      .requirements = {{2, "n is even"}},
      .buffers = {{Buffer::Kind::kInput},
                  {Buffer::Kind::kWeight, 1},
                  {Buffer::Kind::kArena, 0, 1, 2},
                  {Buffer::Kind::kVariable}},
      .inputs = {{"not UTF-8: \xff", ElementType::kI64, {0}, 0}},
      .outputs = {{"y", ElementType::kBF16, {2, 0}, 2}},
      .frozen_inputs = {"w"},
      .steps = {{KernelStep{1, {0, 1, 2}, {0}, {"b"}, {2, 1, 2}}, "loop", {"a", "b"}},
                {CopyStep{2, 3}},
                {AssignStep{{1}, {1}}},
                {JumpStep{2, 5}},
                {CheckStep{2, "bad"}}},
      .arena_bytes = 2,
      .peak_live_bytes = 1,
      .variables = 1,
      .states = {{"s", ElementType::kF32, {2}, {0}, 0}}};
  return {"test", {{"cpu:x86-64-v2", 1, 0, {"k0", "k1"}, {entry}, {{{"a"}, "crash", "split"}}}}};
}

class BundleTest : public ::testing::Test {
 protected:
  // Returns the file's contents.
  std::string Write(const std::vector<std::string>& sections) {
    Result<BundleWriter> writer = BundleWriter::Create(path_);
    for (const std::string& section : sections) {
      ids_.push_back(*writer->AddSection(AsBytes(section)));
    }
    EXPECT_EQ(writer->Finish(SampleManifest()).message(), "");
    return *ReadFile(path_);
  }

  std::string Refusal(std::string_view contents) const {
    std::filesystem::remove(path_);
    EXPECT_TRUE(WriteFile(path_, AsBytes(contents)).ok());
    const Status status = Bundle::Open(path_).status();
    EXPECT_EQ(status.code(), StatusCode::kBadInput);
    return status.message();
  }

  const std::string path_ = ::testing::TempDir() + "sample.ingot";
  std::vector<manifest::SectionId> ids_;
};

TEST_F(BundleTest, KeepsTheManifest) {
  Write({"code", "weights"});
  const Result<Bundle> bundle = Bundle::Open(path_);
  ASSERT_TRUE(bundle.ok()) << bundle.status().message();
  EXPECT_EQ(bundle->manifest(), SampleManifest());
}

TEST_F(BundleTest, AlignsAndSharesSections) {
  const std::vector<std::string> sections = {"code", std::string(5 << 20, 'w'), "code", "", "b"};
  Write(sections);
  EXPECT_THAT(ids_, ::testing::ElementsAre(0, 1, 0, 2, 3));
  const Result<Bundle> bundle = Bundle::Open(path_);
  for (size_t i = 0; i < sections.size(); ++i) {
    EXPECT_TRUE(AsText(bundle->ReadSection(ids_[i])->bytes) == sections[i]) << i;
    EXPECT_EQ(
        reinterpret_cast<uintptr_t>(bundle->ReadSection(ids_[i])->bytes.data()) % kBufferAlignment,
        0);
  }
  EXPECT_EQ(reinterpret_cast<uintptr_t>(bundle->ReadSection(1)->bytes.data()) % 4096, 0);
}

TEST_F(BundleTest, NeverGivesWhatIsWrittenIntoItsFileLater) {
  std::string contents = Write({"code", "weights"});
  const Result<Bundle> copied = Bundle::Open(path_, Bundle::Purpose::kRun);
  const Result<Bundle> mapped =
      Bundle::OpenIndex(path_, *BundleFile::Open(path_, BundleFile::Access::kMap));
  EXPECT_TRUE(mapped->CheckUnchanged().ok());

  contents[contents.find("code")] = contents[contents.find("weights")] = '-';
  std::ofstream(path_) << contents;
  EXPECT_EQ(AsText(copied->ReadSection(1)->bytes), "weights");
  EXPECT_THAT(copied->ReadSection(0).status().message(), HasSubstr("checksum"));

  std::filesystem::resize_file(path_, 0);
  EXPECT_EQ(AsText(copied->ReadSection(1)->bytes), "weights");
  EXPECT_THAT(copied->ReadSection(0).status().message(), HasSubstr("cut short"));
  EXPECT_TRUE(copied->CheckUnchanged().ok());
  EXPECT_THAT(mapped->CheckUnchanged().message(), HasSubstr("written to while in use"));
}

TEST_F(BundleTest, IsDeterministic) {
  EXPECT_EQ(Write({"code", "weights"}), Write({"code", "weights"}));
}

TEST_F(BundleTest, RefusesEveryCut) {
  const std::string good = Write({"code", "weights"});
  EXPECT_THAT(Refusal(""), HasSubstr("empty"));
  for (size_t size = 1; size < good.size(); ++size) {
    EXPECT_THAT(Refusal(good.substr(0, size)), HasSubstr("cut off")) << size;
  }
  EXPECT_THAT(Refusal(good + '\0'), HasSubstr("damaged"));
}

TEST_F(BundleTest, RefusesEveryAlteredByte) {
  const std::string good = Write({"code", "weights"});
  for (size_t position = 0; position < good.size(); ++position) {
    std::string altered = good;
    altered[position] ^= 4;
    const char* cause = position < offsetof(BundleHeader, version)         ? "not an Ingot bundle"
                        : position < offsetof(BundleHeader, section_count) ? "format version"
                                                                           : "damaged";
    EXPECT_THAT(Refusal(altered), HasSubstr(cause)) << position;
  }
}

TEST_F(BundleTest, WritesNothingForAnInvalidManifest) {
  std::filesystem::remove(path_);
  EXPECT_THAT(BundleWriter::Create(path_)->Finish(SampleManifest()).message(),
              HasSubstr("section 0"));
  EXPECT_FALSE(std::filesystem::exists(path_));
}

TEST(ManifestTest, NamesEachInvalidId) {
  const std::vector<std::pair<const char*, void (*)(EntryPoint&)>> cases = {
      {"expression 0", [](EntryPoint& e) { e.expressions[0].value = -1; }},
      {"expression 2", [](EntryPoint& e) { e.expressions[2].rhs = 2; }},
      {"requirement 0", [](EntryPoint& e) { e.requirements[0].zero = 3; }},
      {"buffer 0", [](EntryPoint& e) { e.buffers[0].source = 1; }},
      {"buffer 1", [](EntryPoint& e) { e.buffers[1].source = 2; }},
      {"buffer 2", [](EntryPoint& e) { e.buffers[2].offset = 3; }},
      {"input 0", [](EntryPoint& e) { e.inputs[0].type = ElementType{8}; }},
      {"output 0", [](EntryPoint& e) { e.outputs[0].buffer = 4; }},
      {"output 0", [](EntryPoint& e) { e.outputs[0].shape[1] = 3; }},
      {"kernel 2", [](EntryPoint& e) { Launch(e).kernel = 2; }},
      {"step 0", [](EntryPoint& e) { Launch(e).buffers[2] = 4; }},
      {"no result in the arena", [](EntryPoint& e) { Launch(e).buffers[2] = 3; }},
      {"buffer 3", [](EntryPoint& e) { e.buffers[3].source = 1; }},
      {"state 0", [](EntryPoint& e) { e.states[0].variable = 1; }},
      {"state 0", [](EntryPoint& e) { e.states[0].next_shape = {}; }},
      {"shares its variable", [](EntryPoint& e) { e.states.push_back(e.states[0]); }},
      {"9 variables", [](EntryPoint& e) { e.variables = 9; }},
      {"not in a variable", [](EntryPoint& e) { e.steps[1].As<CopyStep>()->to = 2; }},
      {"buffer 4", [](EntryPoint& e) { e.steps[1] = {ReadStep{4, 1}}; }},
      {"not inner", [](EntryPoint& e) { e.steps[2].As<AssignStep>()->symbols = {0}; }},
      {"0 values", [](EntryPoint& e) { e.steps[2].As<AssignStep>()->values = {}; }},
      {"step 6", [](EntryPoint& e) { e.steps[3].As<JumpStep>()->target = 6; }},
      {"step 3", [](EntryPoint& e) { e.steps[3].As<JumpStep>()->condition = 3; }},
      {"no message", [](EntryPoint& e) { e.steps[4].As<CheckStep>()->message = ""; }},
      {"uses an inner symbol", [](EntryPoint& e) { e.symbols[0].inner = true; }},
      {"step 0", [](EntryPoint& e) { Launch(e).dimensions[0] = 3; }},
      {"step 0", [](EntryPoint& e) { Launch(e).cpu.cycles = 3; }},
      {"step 0", [](EntryPoint& e) { Launch(e).profile.operations = 3; }},
      {"step 0",
       [](EntryPoint& e) { Launch(e).profile.traffic.assign(Launch(e).buffers.size(), 3); }},
      {"traffic of 9 buffers", [](EntryPoint& e) { Launch(e).profile.traffic.resize(9); }},
      {"bounds 10..9", [](EntryPoint& e) { e.symbols[0].min = 10; }},
      {"not a dimension of any input", [](EntryPoint& e) { e.inputs[0].shape = {2}; }},
      {"expression 3", [](EntryPoint& e) { e.arena_bytes = 3; }},
  };
  for (const auto& [place, spoil] : cases) {
    Manifest spoiled = SampleManifest();
    spoil(spoiled.programs[0].entry_points[0]);
    EXPECT_THAT(manifest::Validate(spoiled, /*section_count=*/2).message(), HasSubstr(place));
  }
}

TEST(BundleValidationTest, RefusesAGenerationThatTheEngineCannotFollow) {
  const auto refusal = [](const manifest::Generation& generation, ElementType logits) {
    Manifest manifest = SampleManifest();
    manifest.generation = generation;
    manifest.programs[0].entry_points[0].outputs[0].type = logits;
    return manifest::Validate(manifest, /*section_count=*/2).message();
  };
  using enum ElementType;
  EXPECT_EQ(refusal({100, 10, {9}, 32, 64, 8}, kF32), "");
  EXPECT_THAT(refusal({100, 10, {10}, 32, 64, 8}, kF32), HasSubstr("generation: end token 0"));
  EXPECT_THAT(refusal({100, 10, {9}, 0, 64, 8}, kF32), HasSubstr("impossible size 0"));
  EXPECT_THAT(refusal({100, 10, {9}, 32, 0, 8}, kF32), HasSubstr("no bytes"));
  EXPECT_THAT(refusal({100, 10, {9}, 32, 64, 8}, kBF16), HasSubstr("logits in f32"));
}

}  // namespace
}  // namespace ingot
