#include "runtime/testing/fake_decoder.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "formats/manifest/generation_abi.h"

namespace ingot {
namespace {

constexpr int64_t kVocabulary = 12;

uint64_t Mix(uint64_t hash, uint64_t word) {
  return Hash(std::as_bytes(std::span<const uint64_t>(std::array{hash, word}))).low;
}

std::vector<float> LogitsOf(int64_t last, uint64_t hash) {
  std::vector<float> logits(kVocabulary);
  for (int64_t token = 0; token < kVocabulary; ++token) {
    logits[token] = static_cast<float>(Mix(hash, token) % 1000) / 250;
  }
  logits[(last + 1) % 5] += 3;
  logits[FakeDecoder::kEndToken] -= 0.5;
  logits[FakeDecoder::kNanToken] = last == FakeDecoder::kNanToken ? NAN : -INFINITY;
  return logits;
}

const TensorView& Input(const job::Call& call, std::string_view name) {
  return *std::ranges::find(call.tensors, name, &TensorView::name);
}

std::vector<int64_t> Integers(const job::Call& call, std::string_view name) {
  const TensorView& input = Input(call, name);
  const auto* data = reinterpret_cast<const int64_t*>(input.data.data());
  return {data, data + input.shape.front()};
}

}  // namespace

manifest::Generation FakeDecoder::Describe(int64_t block_tokens, int64_t table_alignment) {
  return {.context = 100,
          .vocabulary = kVocabulary,
          .end_tokens = {kEndToken},
          .block_tokens = block_tokens,
          .block_bytes = 16 * block_tokens,
          .table_alignment = table_alignment};
}

std::vector<float> FakeDecoder::LogitsAfter(std::span<const int64_t> tokens) {
  uint64_t first = 0;
  uint64_t second = 0;
  for (const int64_t token : tokens) second = Mix(second, first = Mix(first, token));
  return LogitsOf(tokens.back(), second);
}

Result<job::Answer> FakeDecoder::Do(const job::Call& call) {
  if (before_call) INGOT_RETURN_IF_ERROR(before_call(poller_));
  const std::vector<int64_t> tokens = Integers(call, generation::kTokens);
  const std::vector<int64_t> positions = Integers(call, generation::kPositions);
  const std::vector<int64_t> starts = Integers(call, generation::kTableStarts);
  const std::vector<int64_t> table = Integers(call, generation::kBlockTable);
  const std::vector<int64_t> wanted = Integers(call, generation::kWanted);
  const int64_t size = model_.block_tokens;
  EXPECT_FALSE(tokens.empty());
  EXPECT_EQ(std::ssize(table) % model_.table_alignment, 0);
  EXPECT_TRUE(std::ranges::is_sorted(wanted));
  tokens_by_call.push_back(std::ssize(tokens));
  for (auto& layer : layers_) layer.resize(Input(call, generation::kPool).shape.front() * size);

  const auto key = [&](int layer, size_t i, int64_t position) -> uint64_t& {
    return layers_[layer].at(table.at(starts[i] + position / size) * size + position % size);
  };
  const auto attend = [&](int layer, size_t i) {
    uint64_t hash = 0;
    for (int64_t at = 0; at <= positions[i]; ++at) hash = Mix(hash, key(layer, i, at));
    return hash;
  };
  for (size_t i = 0; i < tokens.size(); ++i) {
    EXPECT_EQ(starts[i] % model_.table_alignment, 0);
    EXPECT_LT(positions[i], model_.context);
    key(0, i, positions[i]) = tokens[i];
  }
  for (size_t i = 0; i < tokens.size(); ++i) key(1, i, positions[i]) = attend(0, i);
  logits_.clear();
  for (const int64_t i : wanted) {
    std::ranges::copy(LogitsOf(tokens.at(i), attend(1, i)), std::back_inserter(logits_));
  }
  shape_ = {std::ssize(wanted), kVocabulary};
  output_ = {generation::kLogits, ElementType::kF32, shape_, std::as_bytes(std::span(logits_))};
  return job::Answer{.outputs = {&output_, 1}};
}

}  // namespace ingot
