#include "runtime/cuda/driver/stream.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace ingot::cuda {
namespace {

// The driver queues about a thousand launches, and a library's call may make several.
constexpr int kMaxOutstanding = 256;

// Most calls end within the spin, where waking from a sleep would add to their latency.
constexpr std::chrono::milliseconds kSpin(20);
constexpr std::chrono::microseconds kSleep(100);

}  // namespace

Result<std::unique_ptr<Stream>> Stream::Create(const Gpu& gpu) {
  const Driver& driver = gpu.driver();
  CUstream stream = nullptr;
  INGOT_RETURN_IF_ERROR(
      driver.Check(driver.StreamCreate(&stream, CU_STREAM_NON_BLOCKING), "create a CUDA stream"));
  return std::unique_ptr<Stream>(new Stream(gpu, gpu.Own(stream, driver.StreamDestroy)));
}

Status Stream::Enqueued(CUresult result, std::string_view action) {
  INGOT_RETURN_IF_ERROR(driver().Check(result, action));
  if (capturing_) return {};
  outstanding_ = std::min(outstanding_ + 1, kMaxOutstanding);
  return outstanding_ < kMaxOutstanding || !is_throttled_ ? Status() : Wait();
}

Status Stream::Record(CUevent event) {
  outstanding_ = std::min(outstanding_ + 1, kMaxOutstanding);
  return driver().Check(driver().EventRecord(event, handle()), "order the work on the GPU");
}

Status Stream::Follow(CUevent event) {
  outstanding_ = std::min(outstanding_ + 1, kMaxOutstanding);
  return driver().Check(driver().StreamWaitEvent(handle(), event, 0), "order the work on the GPU");
}

Status Stream::Wait() {
  INGOT_RETURN_IF_ERROR(Flush());
  if (outstanding_ == 0) return {};
  if (before_wait_) INGOT_RETURN_IF_ERROR(before_wait_());
  INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, gpu_.Enter());
  const auto start = std::chrono::steady_clock::now();
  CUresult result = CUDA_SUCCESS;
  while ((result = driver().StreamQuery(handle())) == CUDA_ERROR_NOT_READY) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > gpu_.timeout()) {
      gpu_.Abandon({StatusCode::kDeadline,
                    gpu_.name() + " did not finish earlier work; start a new process"});
      return {StatusCode::kDeadline,
              std::format(
                  "{} did not finish within {}; if the work is that long, raise INGOT_CUDA_TIMEOUT",
                  gpu_.name(), FormatDuration(gpu_.timeout()))};
    }
    if (waited > kSpin) std::this_thread::sleep_for(kSleep);
  }
  outstanding_ = 0;
  return driver().Check(result, "finish the work on the GPU");
}

Status Stream::Upload(Bytes from, std::byte* to) {
  if (from.empty()) return {};
  return Enqueued(driver().MemcpyHtoDAsync(DeviceAddress(to), from.data(), from.size(), handle()),
                  "copy to the GPU");
}

Status Stream::Download(Bytes from, std::byte* to) {
  if (from.empty()) return {};
  return Enqueued(driver().MemcpyDtoHAsync(to, DeviceAddress(from.data()), from.size(), handle()),
                  "copy from the GPU");
}

Status Stream::Copy(Bytes from, std::byte* to) {
  if (from.empty()) return {};
  return Enqueued(driver().MemcpyDtoDAsync(DeviceAddress(to), DeviceAddress(from.data()),
                                           from.size(), handle()),
                  "copy within the GPU");
}

Status Stream::Zero(std::span<std::byte> bytes) {
  return Enqueued(driver().MemsetD8Async(DeviceAddress(bytes.data()), 0, bytes.size(), handle()),
                  "clear memory on the GPU");
}

Gpu::Owned<CUgraph> Stream::Capture(const std::function<Status()>& enqueue) {
  // In this mode, other threads may go on allocating.
  if (driver().StreamBeginCapture(handle(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) != CUDA_SUCCESS) {
    return nullptr;
  }
  capturing_ = true;
  const bool complete = enqueue().ok();
  capturing_ = false;
  CUgraph graph = nullptr;
  if (driver().StreamEndCapture(handle(), &graph) != CUDA_SUCCESS) return nullptr;
  const Gpu::Owned<CUgraph> owned = gpu_.Own(graph, driver().GraphDestroy);
  return complete ? owned : nullptr;
}

CUgraphNode Stream::LastNode() const {
  CUstreamCaptureStatus status{};
  const CUgraphNode* nodes = nullptr;
  size_t count = 0;
  const CUresult result =
      driver().StreamGetCaptureInfo(handle(), &status, nullptr, nullptr, &nodes, &count);
  return result == CUDA_SUCCESS && count == 1 ? nodes[0] : nullptr;
}

}  // namespace ingot::cuda
