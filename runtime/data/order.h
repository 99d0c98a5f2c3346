// Everything that is random about an epoch, as a function of the position in it. Nothing is stored,
// so any position is as quick to reach as the first.

#ifndef INGOT_RUNTIME_DATA_ORDER_H_
#define INGOT_RUNTIME_DATA_ORDER_H_

#include <array>
#include <cstdint>

namespace ingot::data {

// The random choices for one sample's crop and flip.
struct Augmentation {
  double top = 0;  // Uniform in [0, 1), as is `left`.
  double left = 0;
  bool flip = false;
};

class EpochOrder {
 public:
  EpochOrder(uint64_t seed, int64_t epoch, int64_t size);

  // A permutation of [0, size).
  int64_t Shuffled(int64_t position) const;
  Augmentation AugmentationAt(int64_t position) const;

 private:
  struct Round {
    uint64_t pivot;
    uint64_t key;
  };

  uint64_t size_;
  uint64_t augmentation_key_;
  std::array<Round, 64> rounds_;
};

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_ORDER_H_
