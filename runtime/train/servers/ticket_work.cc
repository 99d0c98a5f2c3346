#include "runtime/train/servers/ticket_work.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <utility>

#include "base/units.h"
#include "formats/training_abi.h"

namespace ingot::train::servers {
namespace {

using manifest::Parameter;

// Far above the rounding of a statistic, and well within the range of f16.
constexpr double kProbe = 4096;

bool UsesSeed(const manifest::EntryPoint& entry) {
  const auto seed = std::ranges::find(entry.inputs, training::kSeed, &manifest::Port::name);
  if (seed == entry.inputs.end()) return false;
  return std::ranges::any_of(entry.steps, [&](const manifest::Step& step) {
    return std::ranges::count(step.buffers, seed->buffer) > 0;
  });
}

}  // namespace

Result<int64_t> FindGrain(const Trainer& trainer, int64_t batch_size) {
  if (const RowBounds rows = trainer.rows(); rows.fixed()) {
    return batch_size % rows.max == 0 ? rows.max : batch_size;
  }
  INGOT_ASSIGN_OR_RETURN(
      const manifest::EntryPoint* entry,
      FindEntryPoint(trainer.workspace().model().program(), training::kGradients));
  // A loss that the model computes may be anything but a sum over the samples.
  const bool mixes_samples = trainer.training().loss.starts_with("output:") ||
                             std::ranges::count(trainer.training().parameters,
                                                Parameter::Role::kStatistic, &Parameter::role) > 0;
  return mixes_samples || UsesSeed(*entry) ? batch_size : 1;
}

Result<TicketWork> TicketWork::Open(Trainer& trainer, const data::BatchOptions& feed) {
  INGOT_ASSIGN_OR_RETURN(data::BatchMaker batches, data::BatchMaker::Open(feed));
  trainer.set_seed(feed.seed);
  return TicketWork(trainer, std::move(batches));
}

Result<Report> TicketWork::Do(const Ticket& ticket) {
  const int64_t left = batches_.samples_per_epoch() - ticket.start.sample;
  if (ticket.start.sample < 0 || ticket.begin < 0 || ticket.end > left) {
    return BadInput("the step reaches beyond the {} here",
                    FormatCount(batches_.samples_per_epoch(), "record"));
  }
  Workspace& workspace = trainer_->workspace();
  trainer_->set_steps(ticket.step - 1);
  INGOT_ASSIGN_OR_RETURN(const Statistics before, ReadStatistics(workspace));
  if (momenta_.size() != before.size()) INGOT_RETURN_IF_ERROR(MeasureMomenta(ticket, before));
  INGOT_RETURN_IF_ERROR(ClearSums());

  Report report;
  int calls = 0;
  for (int64_t first = ticket.begin; first < ticket.end; ++calls) {
    const auto start = std::chrono::steady_clock::now();
    INGOT_ASSIGN_OR_RETURN(const data::Batch batch, Read(ticket, first));
    report.reading_seconds += Seconds(std::chrono::steady_clock::now() - start).count();
    INGOT_ASSIGN_OR_RETURN(const Totals totals,
                           trainer_->AddGradients(Views(batch.tensors), first));
    report.totals += totals;
    first += batch.samples;
  }

  INGOT_ASSIGN_OR_RETURN(const Statistics after, ReadStatistics(workspace));
  for (size_t i = 0; i < after.size(); ++i) {
    const double kept = std::pow(momenta_[i], calls);
    report.drift.kept.push_back(kept);
    report.drift.added.push_back(after[i] - kept * before[i]);
  }
  return report;
}

Result<data::Batch> TicketWork::Read(const Ticket& ticket, int64_t first) {
  const int64_t batch_size = batches_.options().batch_size;
  const int64_t most =
      std::min({ticket.end - first, batch_size - first % batch_size, trainer_->rows().max});
  const std::atomic<bool> cancelled = false;
  return batches_.Make({ticket.start.epoch, ticket.start.sample + first}, cancelled, most);
}

// The momenta are constants in the bundle's code. They show in what one batch makes of two starts.
Status TicketWork::MeasureMomenta(const Ticket& ticket, const Statistics& start) {
  Workspace& workspace = trainer_->workspace();
  INGOT_ASSIGN_OR_RETURN(const data::Batch batch, Read(ticket, ticket.begin));
  const auto run_from = [&](double value) -> Result<Statistics> {
    INGOT_RETURN_IF_ERROR(WriteStatistics(Statistics(start.size(), value), workspace));
    INGOT_RETURN_IF_ERROR(trainer_->AddGradients(Views(batch.tensors), ticket.begin).status());
    return ReadStatistics(workspace);
  };
  INGOT_ASSIGN_OR_RETURN(const Statistics low, run_from(0));
  INGOT_ASSIGN_OR_RETURN(const Statistics high, run_from(kProbe));
  for (size_t i = 0; i < start.size(); ++i) momenta_.push_back((high[i] - low[i]) / kProbe);
  return WriteStatistics(start, workspace);
}

Status TicketWork::ClearSums() {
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
