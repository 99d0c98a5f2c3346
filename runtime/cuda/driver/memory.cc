#include "runtime/cuda/driver/memory.h"

#include <algorithm>
#include <bit>

#include "base/option.h"
#include "base/text/units.h"

namespace ingot::cuda {
namespace {

Status OutOfMemory(const Gpu& gpu, uint64_t size, std::string_view purpose) {
  size_t free = 0;
  size_t total = 0;
  gpu.driver().MemGetInfo(&free, &total);
  return Failed(
      "out of memory on {}: {} is needed for the {}, and {} of {} is free; end other work on it, "
      "choose another with {}, or use smaller inputs or {}",
      gpu.name(), FormatSize(size), purpose, FormatSize(free), FormatSize(total), Option("device"),
      Option("precision f16"));
}

}  // namespace

Result<Gpu::Owned<void*>> Allocate(const Gpu& gpu, uint64_t size, std::string_view purpose) {
  const Driver& driver = gpu.driver();
  CUdeviceptr address = 0;
  const CUresult result = driver.MemAlloc(&address, size);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return OutOfMemory(gpu, size, purpose);
  INGOT_RETURN_IF_ERROR(
      driver.Check(result, std::format("allocate {} on the GPU", FormatSize(size))));
  return gpu.Own(std::bit_cast<void*>(address),
                 [&driver](void* owned) { driver.MemFree(DeviceAddress(owned)); });
}

Status StreamMemory::Release() {
  INGOT_RETURN_IF_ERROR(stream_.Wait());
  allocation_.reset();
  bytes_ = {};
  return {};
}

Status DeviceMemory::Replace(uint64_t size, bool keep, std::string_view purpose) {
  INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, stream_.gpu().Enter());
  if (!keep) INGOT_RETURN_IF_ERROR(Release());
  INGOT_ASSIGN_OR_RETURN(Gpu::Owned<void*> allocation, Allocate(stream_.gpu(), size, purpose));
  auto* data = static_cast<std::byte*>(allocation.get());
  INGOT_RETURN_IF_ERROR(stream_.Flush());
  INGOT_RETURN_IF_ERROR(stream_.Copy(bytes_, data));
  INGOT_RETURN_IF_ERROR(Release());
  allocation_ = std::move(allocation);
  bytes_ = {data, size};
  return {};
}

Status PinnedMemory::Replace(uint64_t size, bool keep, std::string_view purpose) {
  INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, stream_.gpu().Enter());
  INGOT_RETURN_IF_ERROR(keep ? stream_.Wait() : Release());
  const Driver& driver = stream_.driver();
  void* address = nullptr;
  INGOT_RETURN_IF_ERROR(driver.Check(
      driver.MemHostAlloc(&address, size, 0),
      std::format("pin {} of the host's memory for the {}", FormatSize(size), purpose)));
  const std::span bytes(static_cast<std::byte*>(address), size);
  std::ranges::copy(bytes_, bytes.begin());
  allocation_ = stream_.gpu().Own(address, driver.MemFreeHost);
  bytes_ = bytes;
  return {};
}

}  // namespace ingot::cuda
