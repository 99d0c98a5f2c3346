#include "runtime/train/loop/rollback.h"

#include <algorithm>
#include <optional>

namespace ingot::train {
namespace {

using namespace std::chrono_literals;

// Backups get this share of the run's time, and a little more to begin with.
constexpr double kShareOfTime = 0.01;
constexpr Seconds kAllowance = 20ms;

// Where steps can be taken again, an older backup is the better one, since it is less likely to be
// from after the trouble began. These bound the time that the replay takes.
constexpr int64_t kMostReplayedSteps = 64;
constexpr Seconds kLongestReplay = 1min;

// A loss that stays high for this long without exploding is taken to be the run's new level.
constexpr int64_t kMostDoubtfulSteps = 1000;

bool IsInDoubt(const Progress& progress) {
  const checkpoint::Health& health = progress.health;
  return health.exploded_steps > 0 ||
         (health.last_healthy_step &&
          progress.steps - *health.last_healthy_step < kMostDoubtfulSteps);
}

}  // namespace

bool Rollback::IsDue(const Progress& present) const {
  const int64_t steps = present.steps - backed_up_.steps;
  if (steps == 0 || IsInDoubt(present)) return false;
  // Where the backup is all that a failure leaves, it holds at least half of the run's steps,
  // however slow it is to take.
  if (stepper_.may_be_stranded() && steps >= backed_up_.steps - done_before_) return true;
  const Clock::time_point now = Clock::now();
  if (spent_ > kAllowance + kShareOfTime * (now - began_)) return false;
  return stepper_.may_be_stranded() || steps >= kMostReplayedSteps ||
         now - backed_up_at_ >= kLongestReplay;
}

Status Rollback::BackUp(const Progress& present) {
  const Clock::time_point start = Clock::now();
  INGOT_RETURN_IF_ERROR(stepper_.BackUp());
  backed_up_ = present;
  backed_up_at_ = Clock::now();
  spent_ += backed_up_at_ - start;
  return {};
}

Result<Progress> Rollback::GoBack(const Progress& present, Status& cause) {
  if (present.health.has_diverged()) return GoBackToHealth(present);
  if (stepper_.is_intact() && stepper_.CheckFinite().ok()) return present;
  INGOT_ASSIGN_OR_RETURN(const Progress finite, ReplayTo(present.steps, cause));
  return IsRuined(finite) ? GoBackToHealth(finite) : finite;
}

Result<Progress> Rollback::GoBackToHealth(const Progress& ruined) {
  const int64_t healthy = ruined.health.last_healthy_step.value_or(ruined.steps - 1);
  // A backup may be from just after that step, and is then the nearest that there is.
  last_good_step_ =
      backed_up_.health.has_diverged() ? healthy : std::max(healthy, backed_up_.steps);
  Status unexpected;
  INGOT_ASSIGN_OR_RETURN(Progress reached, ReplayTo(healthy, unexpected));
  if (reached.steps <= healthy || !IsRuined(reached)) return reached;
  last_good_step_ = healthy;
  return Failed("the backup is from after the run diverged");
}

// Weights that are finite may yet be the reason why the next step's loss is not.
bool Rollback::IsRuined(const Progress& progress) {
  const std::optional<double> loss = stepper_.LossOnFirstBatch();
  return progress.health.has_diverged() || (loss && progress.health.IsExploded(*loss));
}

Result<Progress> Rollback::ReplayTo(int64_t steps, Status& cause) {
  INGOT_RETURN_IF_ERROR(stepper_.Revert());
  Progress progress = backed_up_;
  if (steps <= progress.steps) return progress;
  Feed feed = feed_;
  feed.start = progress.next;
  if (!group_.Agree(stepper_.Open(feed).status(), "the opening of the data").ok()) return progress;
  while (progress.steps < steps) {
    const Result<TakenStep> taken = RepeatStep(progress.steps + 1);
    const Status finite = taken.ok() ? stepper_.CheckFinite() : Status();
    if (!finite.ok() && !group_.is_abandoned()) cause = finite;
    if (!taken.ok() || !finite.ok()) return ReplayTo(progress.steps, cause);
    progress.AddStep(taken->totals.loss(), taken->next);
  }
  return progress;
}

Result<TakenStep> Rollback::RepeatStep(int64_t step) {
  INGOT_RETURN_IF_ERROR(group_.Agree(stepper_.Prepare().status(), "the start of a step"));
  return stepper_.Step(job_.HyperparametersOf(step, last_step_));
}

}  // namespace ingot::train
