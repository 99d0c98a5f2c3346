#include "runtime/testing/test_bundle.h"

#include <gtest/gtest.h>

#include <array>

#include "base/files/file.h"
#include "formats/abi/kernel_abi.h"
#include "formats/bundle/bundle_writer.h"

namespace ingot {
namespace {

using enum manifest::Expression::Kind;
using enum manifest::Buffer::Kind;
using E = TestExpression;
using manifest::BufferId;
using manifest::ExpressionId;

enum : uint8_t { kX, kRows, kBias, kSum, kY };

template <typename T>
uint32_t Add(std::vector<T>& list, const T& item) {
  list.push_back(item);
  return list.size() - 1;
}

// Returns the expression that is the new symbol.
ExpressionId AddSymbol(manifest::EntryPoint& entry, const manifest::Symbol& symbol) {
  return Add(entry.expressions, {kSymbol, Add(entry.symbols, symbol)});
}

manifest::Step Apply(BufferId from, BufferId to, ExpressionId rows) {
  return {manifest::KernelStep{0, {from, kBias, to}, {}, {}, {rows, E::kSixteen, E::kCycles}},
          "loop",
          {"sum"}};
}

manifest::Step Take(BufferId table, ExpressionId size, ExpressionId rows) {
  return {
      manifest::KernelStep{1, {table, kRows, kY}, {size}, {"take"}, {rows, E::kZero, E::kCycles}},
      "loop",
      {"take"}};
}

manifest::Step Copy(BufferId from, BufferId to) { return {manifest::CopyStep{from, to}}; }

manifest::Step ReadFirstRow(manifest::SymbolId symbol) {
  return {manifest::ReadStep{kRows, symbol}, "read", {"first"}};
}

}  // namespace

manifest::Program TestProgram() {
  const manifest::EntryPoint entry{.name = "predict",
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
                                   .steps = {Apply(kX, kSum, E::kN), Take(kSum, E::kN, E::kK)},
                                   .arena_bytes = E::kArenaBytes,
                                   .peak_live_bytes = E::kArenaBytes};
  return {"cpu:x86-64-v2", kKernelAbiVersion, 0, {"scaled_sum", "take_rows"}, {entry}};
}

manifest::Program ReadingProgram() {
  manifest::Program program = TestProgram();
  manifest::EntryPoint& entry = program.entry_points[0];
  const ExpressionId count = AddSymbol(entry, {"count", 0, 1 << 20, /*inner=*/true});
  entry.buffers[kY].bytes = Define(program, kMul, count, E::kSixteen);
  entry.outputs[0].shape[0] = count;
  entry.steps = {Apply(kX, kSum, E::kN), ReadFirstRow(2), Take(kSum, E::kN, count)};
  return program;
}

manifest::Program LoopProgram() {
  manifest::Program program = TestProgram();
  manifest::EntryPoint& entry = program.entry_points[0];
  const auto plus = [&](ExpressionId id, int64_t value) {
    return Define(program, kAdd, id, Constant(program, value));
  };
  const ExpressionId left = AddSymbol(entry, {"left", 0, 5000, /*inner=*/true});
  const ExpressionId done = AddSymbol(entry, {"done", 0, 5000, /*inner=*/true});
  const ExpressionId done_bytes = Define(program, kMul, done, E::kSumBytes);
  const ExpressionId distance = Define(program, kMul, plus(left, -13), plus(left, -13));
  const ExpressionId lucky = plus(Define(program, kMin, distance, plus(E::kZero, 1)), -1);
  entry.variables = 2;
  const BufferId last = Add(entry.buffers, {kVariable, 0, E::kZero, E::kSumBytes});
  const BufferId all = Add(entry.buffers, {kVariable, 1, E::kZero, done_bytes});
  const BufferId next = Add(entry.buffers, {kVariable, 1, done_bytes, E::kSumBytes});
  entry.outputs = {{"last", ElementType::kF32, {E::kN, E::kFour}, last},
                   {"all", ElementType::kF32, {done, E::kN, E::kFour}, all}};
  entry.steps = {ReadFirstRow(2),
                 {manifest::CheckStep{lucky, "thirteen is unlucky"}},
                 Copy(kX, last),
                 {manifest::JumpStep{.condition = left, .target = 9}},
                 Apply(last, kSum, E::kN),
                 Copy(kSum, last),
                 Copy(last, next),
                 {manifest::AssignStep{{2, 3}, {plus(left, -1), plus(done, 1)}}},
                 {manifest::JumpStep{.condition = E::kZero, .target = 3}}};
  return program;
}

manifest::Program StateProgram() {
  manifest::Program program = TestProgram();
  manifest::EntryPoint& entry = program.entry_points[0];
  const ExpressionId one = Constant(program, 1);
  const ExpressionId past = AddSymbol(entry, {"past", 0, 10'000});
  const ExpressionId total = Define(program, kAdd, past, E::kN);
  const ExpressionId past_bytes = Define(program, kMul, past, E::kSixteen);
  const ExpressionId total_bytes = Define(program, kMul, total, E::kSixteen);
  entry.variables = 2;
  const BufferId cache = Add(entry.buffers, {kVariable, 0, E::kZero, total_bytes});
  const BufferId tail = Add(entry.buffers, {kVariable, 0, past_bytes, E::kSumBytes});
  const BufferId mark = Add(entry.buffers, {kVariable, 1, E::kZero, E::kSixteen});
  const BufferId next_mark = Add(entry.buffers, {kArena, 0, E::kZero, E::kSixteen});
  entry.states = {{"cache", ElementType::kF32, {past, E::kFour}, {total, E::kFour}, 0},
                  {"mark", ElementType::kF32, {one, E::kFour}, {one, E::kFour}, 1}};
  entry.outputs.push_back({"mark", ElementType::kF32, {one, E::kFour}, mark});
  entry.steps = {Apply(kX, kSum, E::kN), Copy(kSum, tail), Take(cache, total, E::kK),
                 Apply(mark, next_mark, one), Copy(next_mark, mark)};
  return program;
}

ExpressionId Constant(manifest::Program& program, int64_t value) {
  return Add(program.entry_points[0].expressions, {kConstant, value});
}

ExpressionId Define(manifest::Program& program, manifest::Expression::Kind kind, ExpressionId lhs,
                    ExpressionId rhs) {
  return Add(program.entry_points[0].expressions, {kind, 0, lhs, rhs});
}

std::string WriteTestBundle(const std::vector<manifest::Program>& programs,
                            const std::vector<std::string>& more_sections,
                            const std::optional<manifest::Training>& training,
                            const std::vector<MeshAxis>& mesh) {
  constexpr std::array<float, 4> kBias = {1, 2, 3, 4};
  const std::string path = ::testing::TempDir() + "test.ingot";
  Result<BundleWriter> writer = BundleWriter::Create(path);
  EXPECT_TRUE(writer->AddSection(AsBytes(*ReadFile("runtime/testing/test_kernels.so"))).ok());
  EXPECT_TRUE(writer->AddSection(std::as_bytes(std::span(kBias))).ok());
  for (const std::string& section : more_sections) {
    EXPECT_TRUE(writer->AddSection(AsBytes(section)).ok());
  }
  EXPECT_EQ(writer->Finish({"test", programs, training, mesh}).message(), "");
  return path;
}

}  // namespace ingot
