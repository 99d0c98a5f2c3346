// NVIDIA's driver, loaded when it is needed.

#ifndef INGOT_RUNTIME_CUDA_DRIVER_DRIVER_H_
#define INGOT_RUNTIME_CUDA_DRIVER_DRIVER_H_

#include <cudaTypedefs.h>

#include <string>
#include <string_view>

#include "base/status.h"

// Each function without its prefix, and the CUDA version that gave it the form that is used here.
// Asking for a later version could yield a function with other parameters.
#define INGOT_DRIVER_FUNCTIONS(X)        \
  X(CtxGetCurrent, 4000)                 \
  X(CtxSetCurrent, 4000)                 \
  X(DeviceGet, 2000)                     \
  X(DeviceGetAttribute, 2000)            \
  X(DeviceGetCount, 2000)                \
  X(DeviceGetName, 2000)                 \
  X(DevicePrimaryCtxRelease, 11000)      \
  X(DevicePrimaryCtxRetain, 7000)        \
  X(DeviceTotalMem, 3020)                \
  X(EventCreate, 2000)                   \
  X(EventDestroy, 4000)                  \
  X(EventElapsedTime, 2000)              \
  X(EventQuery, 2000)                    \
  X(EventRecord, 2000)                   \
  X(FuncGetAttribute, 2020)              \
  X(FuncSetAttribute, 9000)              \
  X(GetErrorName, 6000)                  \
  X(GetErrorString, 6000)                \
  X(GraphDestroy, 10000)                 \
  X(GraphExecDestroy, 10000)             \
  X(GraphExecKernelNodeSetParams, 12000) \
  X(GraphExecMemcpyNodeSetParams, 10020) \
  X(GraphInstantiateWithFlags, 11040)    \
  X(GraphLaunch, 10000)                  \
  X(Init, 2000)                          \
  X(LaunchKernel, 4000)                  \
  X(MemAlloc, 3020)                      \
  X(MemFree, 3020)                       \
  X(MemFreeHost, 2000)                   \
  X(MemGetInfo, 3020)                    \
  X(MemHostAlloc, 2020)                  \
  X(MemcpyDtoDAsync, 3020)               \
  X(MemcpyDtoHAsync, 3020)               \
  X(MemcpyHtoDAsync, 3020)               \
  X(MemsetD8Async, 3020)                 \
  X(ModuleGetFunction, 2000)             \
  X(ModuleLoadData, 2000)                \
  X(ModuleUnload, 2000)                  \
  X(StreamBeginCapture, 10010)           \
  X(StreamCreate, 2000)                  \
  X(StreamDestroy, 4000)                 \
  X(StreamEndCapture, 10000)             \
  X(StreamGetCaptureInfo, 11030)         \
  X(StreamGetCtx, 9020)                  \
  X(StreamIsCapturing, 10000)            \
  X(StreamQuery, 2000)                   \
  X(StreamWaitEvent, 3020)

namespace ingot::cuda {

struct Driver {
  // Loads and initialises it. A driver that is absent or too old is bad input.
  static Result<Driver> Load();

  // "CUDA_ERROR_NO_DEVICE (no CUDA-capable device is detected)"
  std::string Describe(CUresult result) const;

  // An error reads "cannot ACTION: ...".
  Status Check(CUresult result, std::string_view action) const {
    return result == CUDA_SUCCESS ? Status() : Failed("cannot {}: {}", action, Describe(result));
  }

  int version = 0;  // The latest CUDA that it supports: 12080 for 12.8.

#define INGOT_DECLARE(name, since) PFN_cu##name##_v##since name = nullptr;
  INGOT_DRIVER_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_DRIVER_DRIVER_H_
