#include "runtime/data/order.h"

#include <algorithm>

namespace ingot::data {
namespace {

// Number `index` of the SplitMix64 stream that starts from `key`.
uint64_t Random(uint64_t key, uint64_t index) {
  uint64_t bits = key + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

double Fraction(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

}  // namespace

EpochOrder::EpochOrder(uint64_t seed, int64_t epoch, int64_t size) : size_(size) {
  const uint64_t key = Random(Random(seed, 0), epoch);
  uint64_t taken = 0;
  augmentation_key_ = Random(key, taken++);
  for (Round& round : rounds_) round = {Random(key, taken++) % size_, Random(key, taken++)};
}

// The swap-or-not shuffle. A round pairs each place with its mirror image about a pivot, and tosses
// a coin for each pair.
int64_t EpochOrder::Shuffled(int64_t position) const {
  uint64_t place = position;
  for (const auto& [pivot, key] : rounds_) {
    const uint64_t partner = pivot - place + (place > pivot ? size_ : 0);
    const uint64_t heads = Random(key, std::max(place, partner)) >> 63;
    place += heads * (partner - place);
  }
  return place;
}

Augmentation EpochOrder::AugmentationAt(int64_t position) const {
  const uint64_t key = Random(augmentation_key_, position);
  return {Fraction(Random(key, 0)), Fraction(Random(key, 1)), Random(key, 2) % 2 == 1};
}

}  // namespace ingot::data
