// A session is what the APIs call a context or a trainer. Each of their functions is one Call, so
// the same code serves it in the caller's own process and in the ranks of a job.

#ifndef INGOT_RUNTIME_JOB_SESSIONS_SESSION_H_
#define INGOT_RUNTIME_JOB_SESSIONS_SESSION_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/status.h"
#include "formats/tensors/tensor.h"
#include "runtime/execution/run_options.h"
#include "runtime/poller.h"
#include "runtime/workspace.h"

namespace ingot::job {

class Session;

struct Call {
  // ingot.h describes each, under the same name.
  enum class Kind : uint8_t {
    kRun,  // Also a trainer's `predict`.
    kResetState,
    kSetSeed,
    kSetRunNumber,
    kSet,
    kSetIgnoredLabel,
    kAccumulate,
    kStep,
    kEvaluate,
    kSaveWeights,
    kSaveCheckpoint,
    kRestore,
    kWait,
    kCopyState,
    kTruncateState,
  };

  Kind kind = Kind::kRun;
  std::span<const TensorView> tensors;
  std::string_view text;  // A path, or a setting's name.
  int64_t number = 0;
  double value = 0;
  bool is_nested = false;           // Whether it comes from the poller of another call.
  RunOptions options;               // Only for a context in this process.
  const Session* source = nullptr;  // For kCopyState: another context of the same model.

  bool is_interruptible() const { return kind == Kind::kRun || kind == Kind::kEvaluate; }
  bool takes_path() const {
    return kind == Kind::kSaveWeights || kind == Kind::kSaveCheckpoint || kind == Kind::kRestore;
  }
};

struct Metrics {
  int64_t samples = 0;
  double loss = 0;
  double accuracy = 0;  // NaN if there is none.
};

struct Answer {
  // They hold until the session's next call, and each name ends in a null.
  std::span<const TensorView> outputs;
  Metrics metrics;
  std::span<std::shared_ptr<DeviceTensor>> device_outputs;  // As Context has them.
};

// It serves one call at a time.
class Session {
 public:
  enum class Kind : uint8_t { kContext, kTrainer };

  virtual ~Session() = default;

  virtual Result<Answer> Do(const Call& call) = 0;
  // Of a trainer.
  virtual int64_t steps() const { return 0; }
  // Lets `poller` stop the calls that are interruptible.
  virtual void set_poller(Poller* poller) = 0;
};

// One that computes in this process. In a job, all ranks make the same calls, and no call returns
// while a transfer of its group is still under way, unless it has abandoned that group.
class LocalSession : public Session {
 public:
  static Result<std::unique_ptr<LocalSession>> Open(Kind kind,
                                                    std::shared_ptr<Workspace> workspace);

  // Follows a call that has abandoned the group, once that is connected again. It puts the session
  // back where it was before `call`, as far as it can, and returns the error to report.
  virtual Status Recover(Call::Kind call, const Status& cause) = 0;
};

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_SESSIONS_SESSION_H_
