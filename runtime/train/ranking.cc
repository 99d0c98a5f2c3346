#include "runtime/train/ranking.h"

#include <bit>
#include <map>

namespace ingot::train {
namespace {

// Keys are in the order of their scores.
uint32_t KeyOf(float score) {
  constexpr uint32_t kSign = 1U << 31;
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);
  return ((bits & kSign) != 0 ? ~bits : bits | kSign) >> 8;
}

}  // namespace

void Ranking::Add(std::span<const float> scores, std::span<const uint8_t> positives) {
  for (size_t i = 0; i < scores.size(); ++i) ++counts_[KeyOf(scores[i])][positives[i] != 0 ? 1 : 0];
}

Ranking& Ranking::operator+=(const Ranking& other) {
  for (const auto& [key, counts] : other.counts_) {
    counts_[key][0] += counts[0];
    counts_[key][1] += counts[1];
  }
  return *this;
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
