// What a RemoteModel and the CallServer of each of its ranks tell each other.

#ifndef INGOT_RUNTIME_JOB_REMOTE_PROTOCOL_H_
#define INGOT_RUNTIME_JOB_REMOTE_PROTOCOL_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "base/text/units.h"
#include "formats/tensors/tensor.h"
#include "runtime/job/sessions/session.h"

namespace ingot::job {

// Tensors do not pass through the socket, but through two files in memory. A rank has them as these
// descriptors, and maps the first, so that it reads only its own shard of an input.
inline constexpr int kInputsFile = 4;
inline constexpr int kOutputsFile = 5;

// How long a rank under a launcher outlives its model, so that the others can finish the last call.
inline constexpr Seconds kLeaveTimeout = std::chrono::seconds(2);

// The header of a packet to a rank, whose text is the call's. The first two kinds get a Reply.
struct Request {
  enum class Kind : uint8_t { kOpen, kCall, kInterrupt, kClose };

  Kind kind = Kind::kCall;
  uint64_t session = 0;
  Session::Kind session_kind = Session::Kind::kContext;  // These two are for kOpen.
  int threads = 0;
  Call::Kind call = Call::Kind::kRun;
  int64_t number = 0;
  double value = 0;
  uint64_t source = 0;  // The session that is the call's `source`, if it has one.
  uint64_t tensor_bytes = 0;
};

// Its text is an error's message. A rank's first reply says that it has loaded the model, and its
// text is the target and the notes, each with a null after it.
struct Reply {
  StatusCode code = StatusCode::kOk;
  uint64_t session = 0;  // The one that it has opened.
  int64_t steps = 0;
  Metrics metrics;
  uint64_t tensor_bytes = 0;
};

// Writes from the start of the file, and returns how many bytes that took. It checks nothing, so
// that a wrong tensor gets the same error from the ranks as from one device.
Result<uint64_t> WriteTensorBlock(int file, std::span<const TensorView> tensors);
// Views of `block`, whose names each end in a null.
std::vector<TensorView> ViewTensorBlock(std::span<const std::byte> block);

Status WriteBlock(int file, std::span<const std::byte> block, uint64_t offset = 0);
Status ReadBlock(int file, std::span<std::byte> block);

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_REMOTE_PROTOCOL_H_
