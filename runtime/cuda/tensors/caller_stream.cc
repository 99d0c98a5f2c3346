#include "runtime/cuda/tensors/caller_stream.h"

namespace ingot::cuda {

Status CheckCallerStream(const Gpu& gpu, CUstream stream) {
  // Memory is reused by stream, and this one handle stands for many.
  if (stream == CU_STREAM_PER_THREAD)
    return BadInput("the per-thread default stream is not supported; create a stream");
  const Driver& driver = gpu.driver();
  CUcontext context = nullptr;
  if (const CUresult result = driver.StreamGetCtx(stream, &context); result != CUDA_SUCCESS) {
    return BadInput("the stream is not valid: {}", driver.Describe(result));
  }
  if (context != gpu.context()) {
    return BadInput(
        "the stream is of another CUDA context than the primary one of {}, on which the model runs",
        gpu.name());
  }
  CUstreamCaptureStatus status{};
  if (driver.StreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
      status == CU_STREAM_CAPTURE_STATUS_NONE)
    return {};
  return BadInput(
      "the stream is being captured; run the model outside the capture, where it replays CUDA "
      "graphs of its own");
}

Status CallerStream::Start() {
  INGOT_ASSIGN_OR_RETURN(ready_, own_.gpu().NewEvent());
  INGOT_ASSIGN_OR_RETURN(done_, own_.gpu().NewEvent());
  return own_.Record(done_.get());
}

Status CallerStream::Join(CUstream stream) {
  handle_ = stream;
  INGOT_RETURN_IF_ERROR(own_.driver().Check(own_.driver().EventRecord(ready_.get(), handle_),
                                            "follow the caller's stream"));
  return own_.Follow(ready_.get());
}

Status CallerStream::Leave() {
  INGOT_RETURN_IF_ERROR(own_.Flush());
  INGOT_RETURN_IF_ERROR(own_.Record(done_.get()));
  return own_.driver().Check(own_.driver().StreamWaitEvent(handle_, done_.get(), 0),
                             "order the caller's stream");
}

}  // namespace ingot::cuda
