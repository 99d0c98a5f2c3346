// The runs of kernels seen lately, each with its CUDA graph once it has one.

#ifndef INGOT_RUNTIME_CUDA_GRAPH_CACHE_H_
#define INGOT_RUNTIME_CUDA_GRAPH_CACHE_H_

#include <cstddef>
#include <list>
#include <map>

#include "base/hash.h"
#include "runtime/cuda/driver/gpu.h"

namespace ingot::cuda {

class GraphCache {
 public:
  // The cache forgets the least recently seen runs beyond this many steps in all. Since it forgets
  // sightings with graphs, a cycle too long for it is never captured, rather than captured each
  // time.
  static constexpr size_t kMaxSteps = 16'384;

  struct Entry {
    Digest key;
    size_t steps = 0;
    size_t sightings = 0;
    Gpu::Owned<CUgraphExec> graph;
  };

  // Counts a sighting. The entry holds until the next call.
  Entry& See(const Digest& key, size_t steps);

 private:
  std::list<Entry> entries_;  // The latest first.
  std::map<Digest, std::list<Entry>::iterator> index_;
  size_t steps_ = 0;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_GRAPH_CACHE_H_
