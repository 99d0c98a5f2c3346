#include "runtime/train/ranking.h"

#include <bit>
#include <map>
#include <utility>

namespace ingot::train {
namespace {

constexpr size_t kMostScores = 1 << 20;

// Keys are in the order of their scores.
uint32_t KeyOf(float score) {
  constexpr uint32_t kSign = 1U << 31;
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

}  // namespace

void Ranking::Add(std::span<const float> scores, std::span<const uint8_t> positives) {
  for (size_t i = 0; i < scores.size(); ++i) {
    ++counts_[KeyOf(scores[i]) >> dropped_bits_][positives[i] != 0 ? 1 : 0];
    while (counts_.size() > kMostScores) DropBits(1);
  }
}

Ranking& Ranking::operator+=(const Ranking& other) {
  if (other.dropped_bits_ > dropped_bits_) DropBits(other.dropped_bits_ - dropped_bits_);
  for (const auto& [key, counts] : other.counts_) {
    std::array<double, 2>& own = counts_[key >> (dropped_bits_ - other.dropped_bits_)];
    own = {own[0] + counts[0], own[1] + counts[1]};
  }
  while (counts_.size() > kMostScores) DropBits(1);
  return *this;
}

void Ranking::DropBits(int bits) {
  Ranking coarser;
  coarser.dropped_bits_ = dropped_bits_ + bits;
  *this = std::move(coarser += *this);
}

std::optional<double> Ranking::Auc() const {
  double negatives = 0;
  double positives = 0;
  double pairs_in_order = 0;
  for (const auto& [key, counts] : std::map(counts_.begin(), counts_.end())) {
    pairs_in_order += counts[1] * (negatives + counts[0] / 2);
    negatives += counts[0];
    positives += counts[1];
  }
  if (negatives == 0 || positives == 0) return std::nullopt;
  return pairs_in_order / (negatives * positives);
}

}  // namespace ingot::train
