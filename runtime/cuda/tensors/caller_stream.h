// Gives a call its turn on the caller's stream.
//
// The work itself is on Ingot's own stream, where it can be captured. One event makes it follow
// what the caller has enqueued so far, and another makes the caller's later work follow it.

#ifndef INGOT_RUNTIME_CUDA_TENSORS_CALLER_STREAM_H_
#define INGOT_RUNTIME_CUDA_TENSORS_CALLER_STREAM_H_

#include "runtime/cuda/driver/stream.h"

namespace ingot::cuda {

// Refuses a stream of another context, and one that is being captured.
Status CheckCallerStream(const Gpu& gpu, CUstream stream);

class CallerStream {
 public:
  explicit CallerStream(Stream& own) : own_(own) {}

  Status Start();

  // The stream of the present call.
  CUstream handle() const { return handle_; }
  // Reached when the last call that has left is done.
  const Gpu::Owned<CUevent>& done() const { return done_; }

  Status Join(CUstream stream);
  Status Leave();

 private:
  Stream& own_;
  CUstream handle_ = nullptr;
  Gpu::Owned<CUevent> ready_;
  Gpu::Owned<CUevent> done_;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_TENSORS_CALLER_STREAM_H_
