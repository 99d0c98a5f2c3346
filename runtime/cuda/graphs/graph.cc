#include "runtime/cuda/graphs/graph.h"

#include <algorithm>

namespace ingot::cuda {

std::unique_ptr<Graph> Graph::Capture(const Batch& batch, Stream& stream) {
  std::unique_ptr<Graph> graph(new Graph(batch, stream));
  graph->graph_ = stream.Capture([&] {
    for (const Batch::Command& command : batch.commands) {
      INGOT_RETURN_IF_ERROR(batch.Enqueue(command, stream));
      graph->nodes_.push_back(stream.LastNode());
    }
    return Status();
  });
  const Driver& driver = stream.driver();
  CUgraphExec executable = nullptr;
  if (graph->graph_ == nullptr ||
      driver.GraphInstantiateWithFlags(&executable, graph->graph_.get(), 0) != CUDA_SUCCESS)
    return nullptr;
  // The driver keeps a graph that is still running until it ends.
  graph->executable_ = stream.gpu().Own(executable, driver.GraphExecDestroy);
  return graph;
}

bool Graph::Update(const Batch& batch) {
  for (size_t i = 0; i < nodes_.size(); ++i) {
    CUresult result = CUDA_SUCCESS;
    if (const auto* launch = std::get_if<KernelLaunch>(&batch.commands[i])) {
      const auto& old = std::get<KernelLaunch>(batch_.commands[i]);
      if (*launch == old && std::ranges::equal(batch.WordsOf(*launch), batch_.WordsOf(old)))
        continue;
      result = Update(nodes_[i], *launch, batch);
    } else if (const auto* copy = std::get_if<DeviceCopy>(&batch.commands[i]);
               copy != nullptr && batch.commands[i] != batch_.commands[i]) {
      result = Update(nodes_[i], *copy);
    }
    if (result != CUDA_SUCCESS) return false;
    batch_.commands[i] = batch.commands[i];
  }
  batch_.words = batch.words;
  return true;
}

CUresult Graph::Update(CUgraphNode node, const KernelLaunch& launch, const Batch& batch) {
  if (node == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const CUDA_KERNEL_NODE_PARAMS parameters = {.func = launch.function,
                                              .gridDimX = launch.grid[0],
                                              .gridDimY = launch.grid[1],
                                              .gridDimZ = launch.grid[2],
                                              .blockDimX = launch.block[0],
                                              .blockDimY = launch.block[1],
                                              .blockDimZ = launch.block[2],
                                              .sharedMemBytes = launch.shared_bytes,
                                              .kernelParams = batch.ParametersOf(launch)};
  return stream_.driver().GraphExecKernelNodeSetParams(executable_.get(), node, &parameters);
}

CUresult Graph::Update(CUgraphNode node, const DeviceCopy& copy) {
  if (node == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const CUDA_MEMCPY3D parameters = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                    .srcDevice = DeviceAddress(copy.from),
                                    .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                    .dstDevice = DeviceAddress(copy.to),
                                    .WidthInBytes = copy.bytes,
                                    .Height = 1,
                                    .Depth = 1};
  return stream_.driver().GraphExecMemcpyNodeSetParams(executable_.get(), node, &parameters,
                                                       stream_.gpu().context());
}

// Enqueued comes last, since it may wait, and must then know of the collectives.
Status Graph::Launch(const Batch& batch) {
  INGOT_RETURN_IF_ERROR(stream_.driver().Check(
      stream_.driver().GraphLaunch(executable_.get(), stream_.handle()), "launch a CUDA graph"));
  for (const Batch::Command& command : batch.commands) {
    if (const auto* operation = std::get_if<std::shared_ptr<Operation>>(&command))
      INGOT_RETURN_IF_ERROR((*operation)->AfterReplay());
  }
  return stream_.Enqueued(CUDA_SUCCESS, {});
}

}  // namespace ingot::cuda
