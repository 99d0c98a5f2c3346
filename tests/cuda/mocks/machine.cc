#include "tests/cuda/mocks/machine.h"

#include <sys/mman.h>

#include <utility>

namespace ingot::mocks {
namespace {

constexpr size_t kQueueLength = 1024;

}  // namespace

uint64_t Ranges::BytesFrom(const void* address) const {
  const auto* byte = static_cast<const char*>(address);
  const auto after = sizes.upper_bound(byte);
  if (after == sizes.begin()) return 0;
  const auto [start, size] = *std::prev(after);
  return std::cmp_less(byte - start, size) ? start + size - byte : 0;
}

uint64_t Ranges::total() const {
  uint64_t total = 0;
  for (const auto [start, size] : sizes) total += size;
  return total;
}

thread_local CUcontext Machine::current = nullptr;
thread_local CUstream Machine::capturing = nullptr;

Machine& Machine::Instance() {
  static Machine machine;
  return machine;
}

void Machine::RequireUncaptured(std::string_view call) {
  CurrentContext(call);
  Require(capturing == nullptr, "{} is not allowed while a stream is captured", call);
}

void Machine::RequireOnDevice(const void* address, uint64_t bytes, std::string_view what) {
  const Access locked;
  Require(bytes <= device_memory.BytesFrom(address),
          "{}: {} bytes at {} are not within an allocation on the device", what, bytes, address);
}

void Machine::Enqueue(CUstream stream, std::function<void()> work) {
  const Access locked;
  if (stream != nullptr && Use(stream).captured) {
    CurrentContext("adding work to a graph");
    stream->captured->push_back(std::move(work));
    return;
  }
  EnqueueUntilDone(stream, [work = std::move(work)] {
    work();
    return true;
  });
}

void Machine::EnqueueUntilDone(CUstream stream, std::function<bool()> work) {
  const Access locked;
  CurrentContext("adding work to a stream");
  Require(stream != nullptr,
          "work on the legacy stream is neither ordered with the rest nor captured");
  CUstream_st& queue = Use(stream);
  Require(!queue.captured, "the mock captures no work that waits");
  queue.pending.push_back(std::move(work));
  Require(queue.pending.size() <= kQueueLength, "a full queue blocks with no deadline");
}

bool Machine::IsCapturing(CUstream stream) { return stream != nullptr && stream == capturing; }

CUctx_st& Machine::CurrentContext(std::string_view call) const {
  Require(current != nullptr && current->references > 0, "{} needs a current context", call);
  return *current;
}

bool Machine::Run(CUstream stream, const bool* reached) {
  const auto is_done = [&] { return reached != nullptr ? *reached : stream->pending.empty(); };
  if (is_done()) return true;
  if (running_++ == 0) Protect(PROT_READ | PROT_WRITE);
  while (!is_done() && stream->pending.front()()) stream->pending.pop_front();
  if (--running_ == 0) Protect(PROT_NONE);
  return is_done();
}

void Machine::Synchronize(std::string_view call) {
  RequireUncaptured(call);
  for (CUstream stream : streams) {
    Require(stream->pending.empty() || !Fails("hang"), "{} would wait for ever", call);
    Require(Run(stream), "{} would wait for other ranks, with no deadline", call);
  }
}

void Machine::Protect(int access) const {
  for (const auto [start, size] : device_memory.sizes) {
    mprotect(const_cast<char*>(start), size, access);
  }
}

}  // namespace ingot::mocks

extern "C" ingot::mocks::DriverServices* ingot_driver_services() {
  return &ingot::mocks::Machine::Instance();
}
