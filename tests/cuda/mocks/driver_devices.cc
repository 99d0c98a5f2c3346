// The driver's mock: its version, its entry points, and the GPUs with their contexts.

#include <cudaTypedefs.h>

#include <cstdio>
#include <sstream>

#include "tests/cuda/mocks/machine.h"

using ingot::mocks::Machine;
using ingot::mocks::Require;
using ingot::mocks::Setting;

namespace {

int ArchitectureOf(CUdevice device) {
  const Machine::Access machine;
  Require(device >= 0 && device < std::ssize(machine->architectures), "there is no device {}",
          device);
  return machine->architectures[device];
}

struct EntryPoint {
  int since;  // The version whose form cuda.h declares.
  void* address;
};

}  // namespace

CUresult cuDriverGetVersion(int* version) {
  *version = std::stoi(Setting("INGOT_MOCK_DRIVER", "13000"));
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** address, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* found) {
  // The cast checks each function against the type that cudaTypedefs.h gives that version.
#define INGOT_ENTRY(name, since)                                           \
  {                                                                        \
    #name, { since, reinterpret_cast<void*>(PFN_##name##_v##since{name}) } \
  }
  static const std::map<std::string_view, EntryPoint> kEntryPoints = {
      INGOT_ENTRY(cuCtxGetCurrent, 4000),
      INGOT_ENTRY(cuCtxSetCurrent, 4000),
      INGOT_ENTRY(cuDeviceGet, 2000),
      INGOT_ENTRY(cuDeviceGetAttribute, 2000),
      INGOT_ENTRY(cuDeviceGetCount, 2000),
      INGOT_ENTRY(cuDeviceGetName, 2000),
      INGOT_ENTRY(cuDevicePrimaryCtxRelease, 11000),
      INGOT_ENTRY(cuDevicePrimaryCtxRetain, 7000),
      INGOT_ENTRY(cuDeviceTotalMem, 3020),
      INGOT_ENTRY(cuEventCreate, 2000),
      INGOT_ENTRY(cuEventDestroy, 4000),
      INGOT_ENTRY(cuEventElapsedTime, 2000),
      INGOT_ENTRY(cuEventQuery, 2000),
      INGOT_ENTRY(cuEventRecord, 2000),
      INGOT_ENTRY(cuFuncGetAttribute, 2020),
      INGOT_ENTRY(cuFuncSetAttribute, 9000),
      INGOT_ENTRY(cuGetErrorName, 6000),
      INGOT_ENTRY(cuGetErrorString, 6000),
      INGOT_ENTRY(cuGraphDestroy, 10000),
      INGOT_ENTRY(cuGraphExecDestroy, 10000),
      INGOT_ENTRY(cuGraphExecKernelNodeSetParams, 12000),
      INGOT_ENTRY(cuGraphExecMemcpyNodeSetParams, 10020),
      INGOT_ENTRY(cuGraphInstantiateWithFlags, 11040),
      INGOT_ENTRY(cuGraphLaunch, 10000),
      INGOT_ENTRY(cuInit, 2000),
      INGOT_ENTRY(cuLaunchKernel, 4000),
      INGOT_ENTRY(cuMemAlloc, 3020),
      INGOT_ENTRY(cuMemFree, 3020),
      INGOT_ENTRY(cuMemFreeHost, 2000),
      INGOT_ENTRY(cuMemGetInfo, 3020),
      INGOT_ENTRY(cuMemHostAlloc, 2020),
      INGOT_ENTRY(cuMemcpyDtoDAsync, 3020),
      INGOT_ENTRY(cuMemcpyDtoHAsync, 3020),
      INGOT_ENTRY(cuMemcpyHtoDAsync, 3020),
      INGOT_ENTRY(cuMemsetD8Async, 3020),
      INGOT_ENTRY(cuModuleGetFunction, 2000),
      INGOT_ENTRY(cuModuleLoadData, 2000),
      INGOT_ENTRY(cuModuleUnload, 2000),
      INGOT_ENTRY(cuStreamBeginCapture, 10010),
      INGOT_ENTRY(cuStreamCreate, 2000),
      INGOT_ENTRY(cuStreamDestroy, 4000),
      INGOT_ENTRY(cuStreamEndCapture, 10000),
      INGOT_ENTRY(cuStreamGetCaptureInfo, 11030),
      INGOT_ENTRY(cuStreamGetCtx, 9020),
      INGOT_ENTRY(cuStreamIsCapturing, 10000),
      INGOT_ENTRY(cuStreamQuery, 2000),
      INGOT_ENTRY(cuStreamWaitEvent, 3020),
  };
#undef INGOT_ENTRY
  int supported = 0;
  cuDriverGetVersion(&supported);
  if (version > supported) return CUDA_ERROR_INVALID_VALUE;
  const auto entry = kEntryPoints.find(name);
  const bool known = entry != kEntryPoints.end();
  Require(!known || version == entry->second.since, "{} at version {} may have another form", name,
          version);
  *address = known ? entry->second.address : nullptr;
  if (found != nullptr) {
    *found = known ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
#define INGOT_NAME(code) \
  {                      \
    code, #code          \
  }
  static const std::map<CUresult, const char*> kNames = {
      INGOT_NAME(CUDA_ERROR_ILLEGAL_ADDRESS),   INGOT_NAME(CUDA_ERROR_INVALID_IMAGE),
      INGOT_NAME(CUDA_ERROR_NO_BINARY_FOR_GPU), INGOT_NAME(CUDA_ERROR_NO_DEVICE),
      INGOT_NAME(CUDA_ERROR_NOT_FOUND),         INGOT_NAME(CUDA_ERROR_OUT_OF_MEMORY)};
#undef INGOT_NAME
  *name = kNames.contains(error) ? kNames.at(error) : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** meaning) {
  *meaning = "from the driver's mock";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  Require(flags == 0, "cuInit takes no flags");
  const Machine::Access machine;
  machine->architectures.clear();
  std::istringstream list(Setting("INGOT_MOCK_GPUS", "90"));
  for (int architecture = 0; list >> architecture;) machine->architectures.push_back(architecture);
  machine->initialized = !machine->architectures.empty();
  return machine->initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int* count) {
  const Machine::Access machine;
  Require(machine->initialized, "cuInit comes first");
  *count = machine->architectures.size();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  ArchitectureOf(ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  std::snprintf(name, length, "Mock of sm_%d", ArchitectureOf(device));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const int architecture = ArchitectureOf(device);
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, architecture / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, architecture % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
       ingot::mocks::MaxSharedBytes(architecture)}};
  Require(values.contains(attribute), "the mock lacks the device attribute {}", int{attribute});
  *value = values.at(attribute);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const Machine::Access machine;
  *context = &machine->contexts[device];
  (*context)->device = device;
  (*context)->legacy_stream.context = *context;
  machine->streams.insert(&(*context)->legacy_stream);
  (*context)->architecture = ArchitectureOf(device);
  ++(*context)->references;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  const Machine::Access machine;
  Require(--machine->contexts[device].references >= 0,
          "a context is released more often than retained");
  for (const auto& [other, context] : machine->contexts) {
    if (context.references > 0) return CUDA_SUCCESS;
  }
  Require(machine->handles.empty() && machine->device_memory.sizes.empty() &&
              machine->pinned_memory.sizes.empty(),
          "handles or memory outlive the last context");
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  Machine::current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = Machine::current;
  return CUDA_SUCCESS;
}
