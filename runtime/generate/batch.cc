#include "runtime/generate/batch.h"

#include <algorithm>
#include <array>

#include "formats/manifest/generation_abi.h"

namespace ingot::generate {

void Batch::Add(std::span<const Token> tokens, int64_t position, std::span<const BlockId> blocks,
                int64_t wanted) {
  for (const Token token : tokens) {
    tokens_.push_back(token);
    positions_.push_back(position++);
    table_starts_.push_back(std::ssize(block_table_));
  }
  const int64_t last = (position - 1) / model_.block_tokens;
  for (int64_t i = 0; i <= last || i % model_.table_alignment != 0; ++i) {
    block_table_.push_back(blocks[std::min(i, last)]);
  }
  for (; wanted > 0; --wanted) wanted_.push_back(std::ssize(tokens_) - wanted);
}

Result<std::span<const float>> Batch::Run(job::Session& session) {
  const int64_t tokens = std::ssize(tokens_);
  const int64_t entries = std::ssize(block_table_);
  const int64_t outputs = std::ssize(wanted_);
  const std::array<int64_t, 2> pool = {blocks_, 0};
  const auto view = [](std::string_view name, const int64_t& size, std::span<const int64_t> data) {
    return TensorView{name, ElementType::kI64, {&size, 1}, std::as_bytes(data)};
  };
  const std::array inputs = {view(generation::kTokens, tokens, tokens_),
                             view(generation::kPositions, tokens, positions_),
                             view(generation::kTableStarts, tokens, table_starts_),
                             view(generation::kBlockTable, entries, block_table_),
                             view(generation::kWanted, outputs, wanted_),
                             TensorView{generation::kPool, ElementType::kU8, pool}};
  const Result<job::Answer> answer = session.Do({.tensors = inputs});
  for (auto* input : {&tokens_, &positions_, &table_starts_, &block_table_, &wanted_}) {
    input->clear();
  }
  INGOT_RETURN_IF_ERROR(answer.status());

  const TensorView& logits = answer->outputs.front();
  if (!std::ranges::equal(logits.shape, std::array{outputs, model_.vocabulary})) {
    return Failed("the model's logits are {}, for {} tokens and a vocabulary of {}",
                  TypeText(logits.type, logits.shape), outputs, model_.vocabulary);
  }
  return std::span(reinterpret_cast<const float*>(logits.data.data()), outputs * model_.vocabulary);
}

}  // namespace ingot::generate
