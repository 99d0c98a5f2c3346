#include "runtime/train/servers/work_queue.h"

#include <algorithm>

namespace ingot::train::servers {

using enum WorkQueue::Step::Part::State;

std::optional<WorkItem> WorkQueue::Issue(int64_t workers) {
  for (int64_t ahead = 0; ahead <= plan_.staleness && plan_.done + ahead < plan_.last_step;
       ++ahead) {
    if (ahead == std::ssize(steps_)) CutStep(workers);
    for (Step::Part& part : steps_[ahead].parts) {
      if (part.state != kOpen) continue;
      part.state = kIssued;
      part.item.serial = ++last_serial_;
      return part.item;
    }
  }
  return std::nullopt;
}

void WorkQueue::Complete(const WorkItem& item) { PartOf(item).state = kComplete; }

void WorkQueue::Requeue(const WorkItem& item) { PartOf(item).state = kOpen; }

const WorkQueue::Step* WorkQueue::FindComplete() const {
  const auto is_complete = [](const Step::Part& part) { return part.state == kComplete; };
  if (steps_.empty() || !std::ranges::all_of(steps_.front().parts, is_complete)) return nullptr;
  return &steps_.front();
}

void WorkQueue::Advance() {
  steps_.pop_front();
  ++plan_.done;
}

void WorkQueue::CutStep(int64_t workers) {
  const data::Position start = plan_.start;
  const int64_t left = plan_.samples_per_epoch - start.sample;
  const int64_t samples = std::min(plan_.samples_per_step, left);
  plan_.start = samples < left ? data::Position{start.epoch, start.sample + samples}
                               : data::Position{start.epoch + 1, 0};

  Step& step = steps_.emplace_back(Step{.next = plan_.start});
  const int64_t grains = (samples - 1) / plan_.grain + 1;
  const int64_t parts = std::min((workers - 1) / (plan_.staleness + 1) + 1, grains);
  const auto bound = [&](int64_t part) {
    return std::min(grains * part / parts * plan_.grain, samples);
  };
  for (int64_t part = 0; part < parts; ++part) {
    step.parts.push_back({{.step = plan_.done + std::ssize(steps_),
                           .start = start,
                           .begin = bound(part),
                           .end = bound(part + 1)}});
  }
}

WorkQueue::Step::Part& WorkQueue::PartOf(const WorkItem& item) {
  return *std::ranges::find(steps_[item.step - plan_.done - 1].parts, item.begin,
                            [](const Step::Part& part) { return part.item.begin; });
}

}  // namespace ingot::train::servers
