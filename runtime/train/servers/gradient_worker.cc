#include "runtime/train/servers/gradient_worker.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "base/text/units.h"

namespace ingot::train::servers {
namespace {

using manifest::Parameter;

}  // namespace

int64_t FindGrain(const Trainer& trainer, const Feed& feed) {
  const manifest::Training& training = trainer.training();
  if (!HasMomenta(training)) return feed.batch_size * feed.batches_per_step;
  if (!training.in_training || !feed.mixing.empty()) return feed.batch_size;
  const RowBounds rows = trainer.rows();
  return rows.fixed() && feed.batch_size % rows.max == 0 ? rows.max : 1;
}

Result<GradientWorker> GradientWorker::Open(Trainer& trainer, const data::BatchOptions& feed) {
  INGOT_ASSIGN_OR_RETURN(data::BatchMaker batches, data::BatchMaker::Open(feed));
  trainer.set_seed(feed.seed);
  return GradientWorker(trainer, std::move(batches));
}

Result<Report> GradientWorker::Do(const WorkItem& item) {
  const int64_t left = batches_.samples_per_epoch() - item.start.sample;
  if (item.start.sample < 0 || item.begin < 0 || item.end > left) {
    return BadInput("the step reaches beyond the {} here",
                    FormatCount(batches_.samples_per_epoch(), "record"));
  }
  Workspace& workspace = trainer_->workspace();
  trainer_->set_steps(item.step - 1);
  INGOT_ASSIGN_OR_RETURN(const Statistics before, ReadStatistics(workspace));
  INGOT_RETURN_IF_ERROR(ClearSums());

  Report report;
  int calls = 0;
  for (int64_t first = item.begin; first < item.end; ++calls) {
    const auto start = std::chrono::steady_clock::now();
    INGOT_ASSIGN_OR_RETURN(const data::Batch batch, Read(item, first));
    report.reading_seconds += Seconds(std::chrono::steady_clock::now() - start).count();
    INGOT_ASSIGN_OR_RETURN(const Totals totals,
                           trainer_->AddGradients(Views(batch.tensors), first));
    report.totals += totals;
    first += batch.samples;
  }

  INGOT_ASSIGN_OR_RETURN(const Statistics after, ReadStatistics(workspace));
  report.drift = Drift::Of(trainer_->training(), calls, before, after);
  return report;
}

Result<data::Batch> GradientWorker::Read(const WorkItem& item, int64_t first) {
  const int64_t batch_size = batches_.options().batch_size;
  const int64_t most =
      std::min({item.end - first, batch_size - first % batch_size, trainer_->rows().max});
  const std::atomic<bool> cancelled = false;
  return batches_.Make({item.start.epoch, item.start.sample + first}, cancelled, most);
}

Status GradientWorker::ClearSums() {
  Workspace& workspace = trainer_->workspace();
  const std::vector<Parameter>& parameters = trainer_->training().parameters;
  for (size_t position = 0; position < parameters.size(); ++position) {
    if (parameters[position].role != Parameter::Role::kGradient) continue;
    INGOT_ASSIGN_OR_RETURN(const auto sum, workspace.parameters().Place(position));
    if (!sum.empty()) INGOT_RETURN_IF_ERROR(workspace.device().Zero(sum));
  }
  return {};
}

}  // namespace ingot::train::servers
