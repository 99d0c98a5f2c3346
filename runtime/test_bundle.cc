#include "runtime/test_bundle.h"

#include <gtest/gtest.h>

#include <array>

#include "base/file.h"
#include "formats/bundle_writer.h"
#include "formats/kernel_abi.h"

namespace ingot {

manifest::Program TestProgram() {
  using enum manifest::Expression::Kind;
  using enum manifest::Buffer::Kind;
  using E = TestExpression;
  enum : uint8_t { kX, kRows, kBias, kSum, kY };
  const manifest::EntryPoint entry{
      .name = "predict",
      .symbols = {{"n", 1, 1 << 20}, {"k", 0, 1 << 20}},
      .expressions = {{kConstant, 0},
                      {kConstant, 4},
                      {kConstant, 16},
                      {kSymbol, 0},
                      {kSymbol, 1},
                      {kMul, 0, E::kN, E::kSixteen},
                      {kMul, 0, E::kK, E::kSixteen},
                      {kAdd, 0, E::kSumBytes, E::kYBytes},
                      {kConstant, 1'000'000}},
      .buffers = {{kInput, 0},
                  {kInput, 1},
                  {kWeight, 1, E::kZero, E::kSixteen},
                  {kArena, 0, E::kZero, E::kSumBytes},
                  {kArena, 0, E::kSumBytes, E::kYBytes}},
      .inputs = {{"x", ElementType::kF32, {E::kN, E::kFour}, kX},
                 {"rows", ElementType::kI64, {E::kK}, kRows}},
      .outputs = {{"y", ElementType::kF32, {E::kK, E::kFour}, kY}},
      .frozen_inputs = {"bias"},
      .steps = {{0, {kX, kBias, kSum}, {}, E::kN, E::kSixteen, E::kCycles, "loop", {"sum"}},
                {1,
                 {kSum, kRows, kY},
                 {E::kN},
                 E::kK,
                 E::kZero,
                 E::kCycles,
                 "loop",
                 {"take"},
                 {"take"}}},
      .arena_bytes = E::kArenaBytes,
      .peak_live_bytes = E::kArenaBytes};
  return {"cpu:x86-64-v2", kKernelAbiVersion, 0, {"scaled_sum", "take_rows"}, {entry}};
}

std::string WriteTestBundle(const std::vector<manifest::Program>& programs) {
  constexpr std::array<float, 4> kBias = {1, 2, 3, 4};
  const std::string path = ::testing::TempDir() + "test.ingot";
  Result<BundleWriter> writer = BundleWriter::Create(path);
  EXPECT_TRUE(writer->AddSection(AsBytes(*ReadFile("runtime/test_kernels.so"))).ok());
  EXPECT_TRUE(writer->AddSection(std::as_bytes(std::span(kBias))).ok());
  EXPECT_EQ(writer->Finish({"test", programs}).message(), "");
  return path;
}

}  // namespace ingot
