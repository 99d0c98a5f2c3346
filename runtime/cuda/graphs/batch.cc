#include "runtime/cuda/graphs/batch.h"

namespace ingot::cuda {

Digest Batch::Structure() const {
  structure_.clear();
  for (const Command& command : commands) {
    structure_.push_back(command.index());
    if (const auto* launch = std::get_if<KernelLaunch>(&command)) {
      structure_.push_back(reinterpret_cast<uintptr_t>(launch->function));
    } else if (const auto* operation = std::get_if<std::shared_ptr<Operation>>(&command)) {
      const Digest key = (*operation)->key();
      structure_.insert(structure_.end(), {key.low, key.high});
    }
  }
  return Hash(std::as_bytes(std::span(structure_)));
}

void** Batch::ParametersOf(const KernelLaunch& launch) const {
  parameters_.clear();
  for (const uint64_t& word : WordsOf(launch)) parameters_.push_back(const_cast<uint64_t*>(&word));
  return parameters_.data();
}

Status Batch::Enqueue(const Command& command, Stream& stream) const {
  if (const auto* copy = std::get_if<DeviceCopy>(&command))
    return stream.Copy({copy->from, copy->bytes}, copy->to);
  const auto* launch = std::get_if<KernelLaunch>(&command);
  if (launch == nullptr) return std::get<std::shared_ptr<Operation>>(command)->Enqueue();
  const auto [x, y, z] = launch->grid;
  const auto [width, height, depth] = launch->block;
  return stream.Enqueued(stream.driver().LaunchKernel(launch->function, x, y, z, width, height,
                                                      depth, launch->shared_bytes, stream.handle(),
                                                      ParametersOf(*launch), /*extra=*/nullptr),
                         "launch a kernel");
}

}  // namespace ingot::cuda
