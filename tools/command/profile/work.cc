#include "tools/command/profile/work.h"

#include <algorithm>
#include <map>
#include <utility>

namespace ingot {
namespace {

using manifest::Buffer;

class Counter final : public Observer {
 public:
  explicit Counter(const manifest::EntryPoint& entry) : entry_(entry), steps_(entry.steps.size()) {}

  void OnStep(size_t position, std::span<const int64_t> values, Interval time) override {
    const auto* step = entry_.steps[position].As<manifest::KernelStep>();
    StepWork& work = steps_[position];
    ++work.calls;
    if (step == nullptr || step->profile.traffic.empty()) return;
    const auto value = [&](manifest::ExpressionId id) { return std::max<double>(values[id], 0); };
    work.operations += value(step->profile.operations);
    double touched = 0;
    for (size_t i = 0; i < step->profile.traffic.size(); ++i) {
      const Buffer& buffer = entry_.buffers[step->buffers[i]];
      const double bytes = value(step->profile.traffic[i]);
      touched += bytes;
      if (buffer.kind != Buffer::Kind::kWeight) {
        work.other_bytes += bytes;
        continue;
      }
      work.weight_bytes += bytes;
      weights_[buffer.source] = std::max(weights_[buffer.source], bytes);
    }
    work.footprint = std::max(work.footprint, touched);
  }

  Work Finish() && {
    Work work{std::move(steps_)};
    for (const auto& [section, bytes] : weights_) work.weight_footprint += bytes;
    return work;
  }

 private:
  const manifest::EntryPoint& entry_;
  std::vector<StepWork> steps_;
  std::map<manifest::SectionId, double> weights_;  // The most that a step reads of each.
};

}  // namespace

double Work::footprint() const {
  double most = weight_footprint;
  for (const StepWork& step : steps) most = std::max(most, step.footprint);
  return most;
}

Result<Work> CountWork(Context& context, std::span<const TensorView> inputs) {
  Counter counter(context.entry_point());
  context.ResetState();
  context.set_observer(&counter);
  const Status status = context.Run(inputs).status();
  context.set_observer(nullptr);
  INGOT_RETURN_IF_ERROR(status);
  return std::move(counter).Finish();
}

}  // namespace ingot
