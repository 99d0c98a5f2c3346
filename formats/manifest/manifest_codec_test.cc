#include "formats/manifest/manifest_codec.h"

#include <gtest/gtest.h>

#include "base/files/file.h"

namespace ingot::manifest {
namespace {

using namespace std::string_literals;
using enum ElementType;

// Has every kind of step, and values that tell the fields of a struct apart.
Manifest SampleManifest() {
  const Operand bias{Operand::Role::kBias, 1, kF16, 2, {3}, {4}};
  using Call = LibraryCall;
  const Call call{
      Call::Kind::kAttention, {bias}, Call::Activation::kRelu, true, 2, {3}, {4}, {5}, {-6}, 0.5};
  const KernelStep kernel{
      1, {2, 3}, {4}, {"c"}, {5, 6, 7}, {{8}, {9}, 10, call}, {11, {12}, "r", "s"}};
  const Collective permute{Collective::Kind::kPermute, kF32, {1}, {2}, "c"};
  const EntryPoint entry{.name = "e",
                         .symbols = {{"n", 1, 2, true}, {.rank = true}},
                         .expressions = {{Expression::Kind::kMax, -4, 1, 2}},
                         .requirements = {{1, "d"}},
                         .buffers = {{Buffer::Kind::kParameter, 1, 2, 3, {4}, "w"}},
                         .inputs = {{"\xff", kI64, {1}, 2, {{1, 2, 3, 4}}}},
                         .outputs = {{"y"}},
                         .frozen_inputs = {"f"},
                         .steps = {{kernel, "a", {"n"}},
                                   {CopyStep{0, 1}},
                                   {ReadStep{0, 1}},
                                   {AssignStep{{1}, {2}}},
                                   {JumpStep{1, 2}},
                                   {CheckStep{1, "m"}},
                                   {CollectiveStep{1, 2, 3, 4, permute}},
                                   {AwaitStep{6}}},
                         .arena_bytes = 1,
                         .peak_live_bytes = 2,
                         .variables = 3,
                         .states = {{"s", kF32, {1}, {2}, 3, {{}}}},
                         .layouts = {{"k", "n", "l"}},
                         .recipe = {4}};
  const Training training{
      .loss = "l",
      .optimizer = "o",
      .parameters = {{"w", Parameter::Role::kGradient, kF32, {1}, 2, {{}}, {3}}},
      .classes = 1,
      .class_axis = 2,
      .onnx = {3},
      .remainder = "r",
      .in_training = BatchUse{"m", true},
      .in_evaluation = BatchUse{.needs_two_samples = true},
      .class_axis_is_certain = true,
      .tokens = "t",
      .images = {{"i", 1}},
      .free_statistic = "f",
      .settings = "s",
      .step_graphs = "g"};
  const Program program{"t", 1, 2, {"k"}, {entry}, {{{"n"}, "c", "r"}}, {3}};
  return {"p", {program}, training, {{"a", 2}}, "m", {{"i", kF32, {1}, "c", "d", {"a"}, true}}};
}

// protoc wrote the file, and it never changes.
TEST(ManifestCodecTest, KeepsTheStoredFormOfEachField) {
  const std::string stored = *ReadFile("tests/compatibility/manifest.bin");
  EXPECT_EQ(*Encode(SampleManifest()), stored);
  const Result<Manifest> decoded = Decode(stored);
  ASSERT_TRUE(decoded.ok()) << decoded.status().message();
  EXPECT_EQ(*decoded, SampleManifest());
}

TEST(ManifestCodecTest, KeepsFurtherResultsAndAJournal) {
  Manifest manifest = SampleManifest();
  manifest.programs[0].entry_points[0].steps = {
      {KernelStep{.buffers = {1, 2}, .further_results = 1, .journal = Journal{3, 4, 5}}}};
  EXPECT_EQ(*Decode(*Encode(manifest)), manifest);
}

TEST(ManifestCodecTest, RefusesAStepThatDoesNotFitItsKind) {
  const auto refusal = [](std::string step) {
    for (const char key : {'\x4a', '\x2a', '\x12'})
      step.insert(0, {key, static_cast<char>(step.size())});
    return Decode(step).status().message();
  };
  const std::string place = "programs[0]: entry_points[0]: steps[0]: ";
  EXPECT_EQ(refusal("\x70\x63"), place + "its kind is unknown");
  EXPECT_EQ(refusal("\x70\x01"), place + "it has 0 values for [from, to]");
  EXPECT_EQ(refusal("\x12\x02\0\1\x1a\x02\0\0\x70\x06"s), place + "it has no collective");
}

}  // namespace
}  // namespace ingot::manifest
