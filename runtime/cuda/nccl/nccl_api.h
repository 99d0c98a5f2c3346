// NCCL, loaded when it is needed.

#ifndef INGOT_RUNTIME_CUDA_NCCL_NCCL_API_H_
#define INGOT_RUNTIME_CUDA_NCCL_NCCL_API_H_

#include <nccl.h>

#include "base/status.h"
#include "runtime/comm/engine.h"

#define INGOT_NCCL_FUNCTIONS(X) \
  X(AllGather)                  \
  X(AllReduce)                  \
  X(Broadcast)                  \
  X(CommAbort)                  \
  X(CommGetAsyncError)          \
  X(CommInitRankConfig)         \
  X(GetErrorString)             \
  X(GetUniqueId)                \
  X(GroupEnd)                   \
  X(GroupStart)                 \
  X(Recv)                       \
  X(Reduce)                     \
  X(ReduceScatter)              \
  X(Send)

namespace ingot::cuda {

struct Nccl {
  // A library that is absent or too old is bad input.
  static Result<Nccl> Load();

  // Work in progress is no error.
  Status Check(ncclResult_t result) const;

  // Adds a transfer to `stream`, once the communicator has ceased to be in progress.
  Status Enqueue(const comm::Transfer& transfer, ncclComm_t communicator,
                 cudaStream_t stream) const;

#define INGOT_DECLARE(name) decltype(&nccl##name) name = nullptr;
  INGOT_NCCL_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_NCCL_NCCL_API_H_
