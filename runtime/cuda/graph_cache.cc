#include "runtime/cuda/graph_cache.h"

namespace ingot::cuda {

GraphCache::Entry& GraphCache::See(const Digest& key, size_t steps) {
  const auto [known, added] = index_.try_emplace(key);
  if (added) {
    known->second = entries_.insert(entries_.begin(), {key, steps});
    steps_ += steps;
  } else {
    entries_.splice(entries_.begin(), entries_, known->second);
  }
  // The driver keeps a graph that is still running until it ends.
  while (steps_ > kMaxSteps && entries_.size() > 1) {
    steps_ -= entries_.back().steps;
    index_.erase(entries_.back().key);
    entries_.pop_back();
  }
  ++entries_.front().sightings;
  return entries_.front();
}

}  // namespace ingot::cuda
