// A batch as a CUDA graph, which can be updated to any batch of the same structure.

#ifndef INGOT_RUNTIME_CUDA_GRAPHS_GRAPH_H_
#define INGOT_RUNTIME_CUDA_GRAPHS_GRAPH_H_

#include <memory>
#include <vector>

#include "runtime/cuda/graphs/batch.h"

namespace ingot::cuda {

class Graph {
 public:
  // Null if the batch cannot be captured. None of its work has been done either way.
  static std::unique_ptr<Graph> Capture(const Batch& batch, Stream& stream);

  // Changes the nodes that differ, as a few do from one decoded token to the next. After false, the
  // graph is of no use.
  bool Update(const Batch& batch);
  // `batch` is what it has been updated to.
  Status Launch(const Batch& batch);

 private:
  Graph(const Batch& batch, Stream& stream) : batch_(batch), stream_(stream) {}

  CUresult Update(CUgraphNode node, const KernelLaunch& launch, const Batch& batch);
  CUresult Update(CUgraphNode node, const DeviceCopy& copy);

  Batch batch_;  // What the graph does now.
  Stream& stream_;
  Gpu::Owned<CUgraph> graph_;  // It owns the nodes.
  Gpu::Owned<CUgraphExec> executable_;
  std::vector<CUgraphNode> nodes_;  // For each command.
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_GRAPHS_GRAPH_H_
