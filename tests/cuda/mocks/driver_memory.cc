// The driver's mock: allocations and copies.

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "tests/cuda/mocks/machine.h"

using ingot::mocks::Machine;
using ingot::mocks::Require;

namespace {

// New memory holds NaNs, up to this much of it.
constexpr size_t kPoisonedBytes = size_t{4} << 20;

char* Pointer(CUdeviceptr address) { return std::bit_cast<char*>(address); }

uint64_t Capacity() {
  return std::stoull(ingot::mocks::Setting("INGOT_MOCK_MEMORY", "8589934592"));
}

char* Allocate(ingot::mocks::Ranges& ranges, size_t bytes) {
  Require(bytes > 0, "an allocation cannot be empty");
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Require(address != MAP_FAILED, "the host has no room for {} bytes", bytes);
  std::memset(address, 0xff, std::min(bytes, kPoisonedBytes));
  ranges.sizes[static_cast<char*>(address)] = bytes;
  return static_cast<char*>(address);
}

CUresult Free(ingot::mocks::Ranges& ranges, void* address) {
  const auto allocation = ranges.sizes.extract(static_cast<char*>(address));
  Require(!allocation.empty(), "{} is not the start of an allocation", address);
  munmap(address, allocation.mapped());
  return CUDA_SUCCESS;
}

// The addresses are checked as the copy runs, by when their memory may have been freed.
CUgraphNode_st CopyNode(char* to, const ingot::mocks::Ranges& to_ranges, const void* from,
                        const ingot::mocks::Ranges& from_ranges, size_t bytes) {
  const auto copy = [=, &to_ranges, &from_ranges] {
    Require(bytes <= to_ranges.BytesFrom(to) && bytes <= from_ranges.BytesFrom(from),
            "a copy of {} bytes leaves its allocation, or blocks on memory that is not pinned",
            bytes);
    std::memcpy(to, from, bytes);
  };
  return {.start = ingot::mocks::Always(copy), .is_copy = &to_ranges == &from_ranges};
}

CUresult EnqueueCopy(CUstream stream, char* to, const ingot::mocks::Ranges& to_ranges,
                     const void* from, const ingot::mocks::Ranges& from_ranges, size_t bytes) {
  Machine::Instance().EnqueueNode(stream, CopyNode(to, to_ranges, from, from_ranges, bytes));
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  const Machine::Access machine;
  machine->CurrentContext("cuMemGetInfo");
  *total = Capacity();
  *free = *total - machine->device_memory.total();
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  const Machine::Access machine;
  machine->RequireUncaptured("cuMemAlloc");
  if (bytes > Capacity() - machine->device_memory.total()) return CUDA_ERROR_OUT_OF_MEMORY;
  char* memory = Allocate(machine->device_memory, bytes);
  mprotect(memory, bytes, PROT_NONE);
  *address = reinterpret_cast<CUdeviceptr>(memory);
  ingot::mocks::Log("allocate");
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  const Machine::Access machine;
  machine->Synchronize("cuMemFree");
  return Free(machine->device_memory, Pointer(address));
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
  const Machine::Access machine;
  machine->RequireUncaptured("cuMemHostAlloc");
  *address = Allocate(machine->pinned_memory, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* address) {
  const Machine::Access machine;
  machine->Synchronize("cuMemFreeHost");
  return Free(machine->pinned_memory, address);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  const Machine::Access machine;
  ingot::mocks::Log(std::format("upload {}", bytes));
  if (machine->pinned_memory.BytesFrom(from) > 0) {
    return EnqueueCopy(stream, Pointer(to), machine->device_memory, from, machine->pinned_memory,
                       bytes);
  }
  machine->RequireUncaptured("a copy from memory that is not pinned");
  machine->Enqueue(stream, [=] {
    Machine::Instance().RequireOnDevice(Pointer(to), bytes, "cuMemcpyHtoDAsync");
    std::memcpy(Pointer(to), from, bytes);
  });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  const Machine::Access machine;
  return EnqueueCopy(stream, static_cast<char*>(to), machine->pinned_memory, Pointer(from),
                     machine->device_memory, bytes);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  const Machine::Access machine;
  Require(std::max(to, from) - std::min(to, from) >= bytes, "the ends of a copy overlap");
  return EnqueueCopy(stream, Pointer(to), machine->device_memory, Pointer(from),
                     machine->device_memory, bytes);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  Machine::Instance().Enqueue(stream, [=] {
    Machine::Instance().RequireOnDevice(Pointer(to), bytes, "cuMemsetD8Async");
    std::memset(Pointer(to), value, bytes);
  });
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  *bytes = Capacity();
  return CUDA_SUCCESS;
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMCPY3D* copy, CUcontext context) {
  const Machine::Access machine;
  CUgraphNode_st& own = machine->NodeOf(executable, node);
  Require(own.is_copy && context == Machine::current &&
              copy->srcMemoryType == CU_MEMORYTYPE_DEVICE &&
              copy->dstMemoryType == CU_MEMORYTYPE_DEVICE && copy->WidthInBytes > 0 &&
              copy->Height == 1 && copy->Depth == 1,
          "a copy's node stays one-dimensional, within the device, and not empty");
  own = CopyNode(Pointer(copy->dstDevice), machine->device_memory, Pointer(copy->srcDevice),
                 machine->device_memory, copy->WidthInBytes);
  return ingot::mocks::Fails("update") ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}
