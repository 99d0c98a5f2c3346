// Divides a run's steps among workers that come and go, so that each record counts once.

#ifndef INGOT_RUNTIME_TRAIN_SERVERS_WORK_QUEUE_H_
#define INGOT_RUNTIME_TRAIN_SERVERS_WORK_QUEUE_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "runtime/data/batches.h"

namespace ingot::train::servers {

// A part of a step, for one worker to find the gradients of.
struct WorkItem {
  int64_t serial = 0;    // A part that is issued again gets a new one.
  int64_t step = 0;      // From 1.
  data::Position start;  // Of the step.
  int64_t begin = 0;     // These count samples from there.
  int64_t end = 0;
};

class WorkQueue {
 public:
  struct Plan {
    int64_t done = 0;  // Steps.
    int64_t last_step = 0;
    data::Position start;  // Of the next step.
    int64_t samples_per_epoch = 1;
    int64_t samples_per_step = 1;  // The last step of an epoch takes what is left.
    int64_t grain = 1;             // A part begins at a multiple of this.
    int64_t staleness = 0;         // How many steps may be applied while an item is out.
  };

  struct Step {
    struct Part {
      enum class State : uint8_t { kOpen, kIssued, kComplete };
      WorkItem item;
      State state = State::kOpen;
    };
    std::vector<Part> parts;
    data::Position next;
  };

  explicit WorkQueue(const Plan& plan) : plan_(plan) {}

  // The earliest part that nobody is working on, unless it would be too stale. A step is cut when
  // its turn comes, into as few parts as keep that many `workers` busy.
  std::optional<WorkItem> Issue(int64_t workers);
  void Complete(const WorkItem& item);
  void Requeue(const WorkItem& item);

  // The next step to apply, or null until all its work items are complete.
  const Step* FindComplete() const;
  // Comes when that is applied.
  void Advance();

 private:
  void CutStep(int64_t workers);
  Step::Part& PartOf(const WorkItem& item);

  Plan plan_;  // Its `start` is that of the first step that is not yet cut.
  std::deque<Step> steps_;
  int64_t last_serial_ = 0;
};

}  // namespace ingot::train::servers

#endif  // INGOT_RUNTIME_TRAIN_SERVERS_WORK_QUEUE_H_
