// The driver's double: streams, events and graphs.

#include <chrono>
#include <memory>
#include <utility>

#include "tests/cuda/doubles/machine.h"

using ingot::doubles::Fails;
using ingot::doubles::Log;
using ingot::doubles::Machine;
using ingot::doubles::Require;
using ingot::doubles::Work;

struct CUevent_st {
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
  if (stream->polled || Fails("hang")) return CUDA_ERROR_NOT_READY;
  machine->Run(stream);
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
  Require((flags & CU_EVENT_DISABLE_TIMING) == 0, "the double has only events for timing");
  *event = Machine::Access()->Create(CUevent_st());
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const Machine::Access machine;
  machine->RequireUncaptured("recording an event for timing");
  machine->Use(event).time.reset();
  machine->Enqueue(
      stream, [event] { Machine::Instance().Use(event).time = std::chrono::steady_clock::now(); });
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  const Machine::Access machine;
  Require(machine->Use(start).time && machine->Use(end).time, "an event is read before it happens");
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) { return Machine::Access()->Destroy(event); }
