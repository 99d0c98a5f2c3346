// The driver's mock: streams, events and graphs.

#include <chrono>
#include <memory>
#include <utility>

#include "tests/cuda/mocks/machine.h"

using ingot::mocks::Fails;
using ingot::mocks::Log;
using ingot::mocks::Machine;
using ingot::mocks::Require;
using ingot::mocks::Work;

struct CUevent_st {
  bool timed = true;
  // Of its last record. Work that waits for an earlier one keeps that.
  CUstream stream = nullptr;
  std::shared_ptr<bool> reached;
  std::optional<std::chrono::steady_clock::time_point> time;
};

struct CUgraph_st {
  Work work;
};

struct CUgraphExec_st {
  std::shared_ptr<Work> work;  // A launch outlives the destruction of its graph.
};

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  const Machine::Access machine;
  Require(flags == CU_STREAM_NON_BLOCKING,
          "others' use of the legacy stream would spoil a capture");
  *stream = machine->Create(CUstream_st());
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
  if (machine->Use(stream).pending.empty()) return CUDA_SUCCESS;
  stream->polled = !stream->polled;
  if (stream->polled || Fails("hang") || !machine->Run(stream)) return CUDA_ERROR_NOT_READY;
  return Fails("crash") ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  const Machine::Access machine;
  machine->RequireUncaptured("cuStreamBeginCapture");
  Require(mode != CU_STREAM_CAPTURE_MODE_GLOBAL,
          "a global capture forbids other threads to allocate");
  machine->Use(stream).captured.emplace();
  Machine::capturing = stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const Machine::Access machine;
  Require(machine->IsCapturing(stream), "a capture ends on the stream and thread that began it");
  Machine::capturing = nullptr;
  Work work = *std::exchange(stream->captured, std::nullopt);
  *graph = nullptr;
  if (Fails("capture")) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  *graph = machine->Create(CUgraph_st{std::move(work)});
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long flags) {
  const Machine::Access machine;
  *executable = machine->Create(CUgraphExec_st{std::make_shared<Work>(machine->Use(graph).work)});
  Log("instantiate");
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  const Machine::Access machine;
  machine->RequireUncaptured("cuGraphLaunch");
  machine->Enqueue(stream, [nodes = machine->Use(executable).work] {
    for (const auto& work : *nodes) work();
  });
  Log("replay");
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) { return Machine::Access()->Destroy(graph); }

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return Machine::Access()->Destroy(executable);
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  *event = Machine::Access()->Create(CUevent_st{.timed = (flags & CU_EVENT_DISABLE_TIMING) == 0});
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const Machine::Access machine;
  machine->RequireUncaptured("recording an event");
  machine->Use(event) = {event->timed, stream, std::make_shared<bool>(false)};
  machine->Enqueue(stream, [event, timed = event->timed, reached = event->reached] {
    *reached = true;
    if (timed) Machine::Instance().Use(event).time = std::chrono::steady_clock::now();
  });
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  const Machine::Access machine;
  Require(machine->Use(event).reached != nullptr,
          "an event that was never recorded orders nothing");
  machine->EnqueueUntilDone(stream, [awaited = *event] {
    return Machine::Instance().Run(awaited.stream, awaited.reached.get());
  });
  return CUDA_SUCCESS;
}

// Streams are as far apart as their events allow: by turns, the others run first or not at all.
CUresult cuEventQuery(CUevent event) {
  static bool others_first = false;
  const Machine::Access machine;
  machine->RequireUncaptured("cuEventQuery");
  Require(machine->Use(event).reached != nullptr, "an event that was never recorded tells nothing");
  if (Fails("hang")) return CUDA_ERROR_NOT_READY;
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
