// How well a binary classifier's scores rank its positive samples above its negative ones.

#ifndef INGOT_RUNTIME_TRAIN_RANKING_H_
#define INGOT_RUNTIME_TRAIN_RANKING_H_

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>

namespace ingot::train {

// It counts the labels at each score. To bound its memory, it drops the last bits of all scores
// once there are over a million distinct ones.
class Ranking {
 public:
  void Add(std::span<const float> scores, std::span<const uint8_t> positives);
  Ranking& operator+=(const Ranking& other);

  // The area under the ROC curve, in which a tie counts half. Nothing unless both labels occur.
  std::optional<double> Auc() const;

 private:
  void DropBits(int bits);

  std::unordered_map<uint32_t, std::array<double, 2>> counts_;
  int dropped_bits_ = 0;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_RANKING_H_
