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
  EnqueueNode(stream, {Always(std::move(work))});
}

void Machine::EnqueueUntilDone(CUstream stream, std::function<Task()> start) {
  EnqueueNode(stream, {std::move(start)});
}

void Machine::EnqueueNode(CUstream stream, CUgraphNode_st node) {
  const Access locked;
  CUstream_st& queue = StreamOf(stream);
  Require(queue.context == &CurrentContext("adding work to a stream"),
          "a stream is of another context");
  if (queue.captured) {
    queue.last_node = &queue.captured->nodes.emplace_back(std::move(node));
    queue.is_unjoined = &queue != capturing;
    return;
  }
  queue.pending.push_back(node.start());
  Require(queue.pending.size() <= kQueueLength, "a full queue blocks with no deadline");
}

CUstream_st& Machine::StreamOf(CUstream stream) {
  Require(stream != nullptr,
          "work on the null stream is neither ordered with the rest nor captured");
  return stream == CU_STREAM_LEGACY ? CurrentContext("the legacy stream").legacy_stream
                                    : Use(stream);
}

CUgraphNode_st& Machine::NodeOf(CUgraphExec executable, CUgraphNode node) {
  Use(Use(executable).graph);
  const auto found =
      std::ranges::find(executable->nodes, node, &std::pair<CUgraphNode, CUgraphNode_st>::first);
  Require(found != executable->nodes.end(), "a node is not of the graph that was instantiated");
  Log("update");
  return found->second;
}

bool Machine::IsCapturing(CUstream stream) {
  return stream != nullptr && StreamOf(stream).captured != nullptr;
}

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
