// The driver's mock: streams, events and graphs.

#include <chrono>
#include <memory>
#include <utility>

#include "tests/cuda/mocks/machine.h"

using ingot::mocks::Fails;
using ingot::mocks::Log;
using ingot::mocks::Machine;
using ingot::mocks::Require;
using ingot::mocks::Task;

struct CUevent_st {
  bool timed = true;
  // Of its last record. Work that waits for an earlier one keeps that.
  CUstream stream = nullptr;
  std::shared_ptr<bool> reached;
  std::optional<std::chrono::steady_clock::time_point> time;
  std::weak_ptr<CUgraph_st> captured;  // Set if that record was in a capture.
};

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  const Machine::Access machine;
  Require(flags == CU_STREAM_NON_BLOCKING,
          "others' use of the legacy stream would spoil a capture");
  *stream = machine->Create(CUstream_st{Machine::current});
  machine->streams.insert(*stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  const Machine::Access machine;
  Require(machine->Use(stream).pending.empty(), "nobody waited for a stream's last work");
  machine->streams.erase(stream);
  return machine->Destroy(stream);
}

CUresult cuStreamQuery(CUstream stream) {
  const Machine::Access machine;
  machine->RequireUncaptured("cuStreamQuery");
  stream = &machine->StreamOf(stream);
  if (stream->pending.empty()) return CUDA_SUCCESS;
  Log("wait");
  stream->polled = !stream->polled;
  if (stream->polled || Fails("hang") || !machine->Run(stream)) return CUDA_ERROR_NOT_READY;
  return Fails("crash") ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  const Machine::Access machine;
  machine->RequireUncaptured("cuStreamBeginCapture");
  Require(mode != CU_STREAM_CAPTURE_MODE_GLOBAL,
          "a global capture forbids other threads to allocate");
  machine->Use(stream).captured = std::make_shared<CUgraph_st>();
  stream->last_node = nullptr;
  Machine::capturing = stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const Machine::Access machine;
  Require(stream == Machine::capturing, "a capture ends on the stream and thread that began it");
  Machine::capturing = nullptr;
  const std::shared_ptr<CUgraph_st> captured = stream->captured;
  bool is_joined = true;
  for (CUstream each : machine->streams) {
    if (each->captured != captured) continue;
    each->captured = nullptr;
    is_joined &= !std::exchange(each->is_unjoined, false);
  }
  *graph = nullptr;
  Require(is_joined, "a capture ends before its stream has followed all the others");
  if (Fails("capture")) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  *graph = machine->Create(std::move(*captured));
  ++machine->graphs;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** nodes, size_t* count) {
  const Machine::Access machine;
  Require(machine->IsCapturing(stream), "the mock tells only of a capture");
  *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  *nodes = &stream->last_node;
  *count = stream->last_node != nullptr ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  *status = Machine::Access()->IsCapturing(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                   : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  *context = Machine::Access()->StreamOf(stream).context;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long flags) {
  const Machine::Access machine;
  *executable = machine->Create(CUgraphExec_st{graph});
  for (CUgraphNode_st& node : machine->Use(graph).nodes)
    (*executable)->nodes.emplace_back(&node, node);
  ++machine->graphs;
  Log("instantiate");
  return CUDA_SUCCESS;
}

// Neither a later update nor the graph's destruction changes a launch.
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  const Machine::Access machine;
  machine->RequireUncaptured("cuGraphLaunch");
  std::deque<Task> tasks;
  for (const auto& [original, node] : machine->Use(executable).nodes) tasks.push_back(node.start());
  machine->EnqueueUntilDone(stream, [&] {
    return [tasks = std::move(tasks)]() mutable {
      while (!tasks.empty() && tasks.front()()) tasks.pop_front();
      return tasks.empty();
    };
  });
  Log("replay");
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  const Machine::Access machine;
  --machine->graphs;
  return machine->Destroy(graph);
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  const Machine::Access machine;
  --machine->graphs;
  return machine->Destroy(executable);
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  *event = Machine::Access()->Create(CUevent_st{.timed = (flags & CU_EVENT_DISABLE_TIMING) == 0});
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  const Machine::Access machine;
  CUstream stream = &machine->StreamOf(handle);
  if (stream->captured) {
    machine->Use(event) = {.timed = event->timed, .stream = stream, .captured = stream->captured};
    return CUDA_SUCCESS;
  }
  machine->RequireUncaptured("recording an event");
  machine->Use(event) = {event->timed, stream, std::make_shared<bool>(false)};
  machine->Enqueue(handle, [event, timed = event->timed, reached = event->reached] {
    *reached = true;
    if (timed) Machine::Instance().Use(event).time = std::chrono::steady_clock::now();
  });
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  const Machine::Access machine;
  CUstream_st& queue = machine->StreamOf(stream);
  if (const std::shared_ptr<CUgraph_st> captured = machine->Use(event).captured.lock()) {
    queue.captured = captured;
    queue.last_node = nullptr;
    if (stream == Machine::capturing) event->stream->is_unjoined = false;
    return CUDA_SUCCESS;
  }
  Require(event->reached != nullptr,
          "an event that was never recorded, or last in a capture, orders nothing");
  Require(!queue.captured, "a capture cannot wait for work outside it");
  machine->EnqueueUntilDone(stream, [awaited = *event] {
    return [awaited] { return Machine::Instance().Run(awaited.stream, awaited.reached.get()); };
  });
  return CUDA_SUCCESS;
}

// Streams are as far apart as their events allow: by turns, the others run first or not at all.
CUresult cuEventQuery(CUevent event) {
  static bool others_first = false;
  const Machine::Access machine;
  machine->RequireUncaptured("cuEventQuery");
  Require(machine->Use(event).reached != nullptr, "an event that was never recorded tells nothing");
  if (Fails("hang") && !*event->reached) return CUDA_ERROR_NOT_READY;
  for (CUstream other : machine->streams) {
    if (others_first && other != event->stream) machine->Run(other);
  }
  if (!machine->Run(event->stream, event->reached.get())) return CUDA_ERROR_NOT_READY;
  others_first = !others_first;
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  const Machine::Access machine;
  Require(machine->Use(start).time && machine->Use(end).time, "an event is read before it happens");
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) { return Machine::Access()->Destroy(event); }
