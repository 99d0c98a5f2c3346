#include "runtime/train/servers/ticket_work.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <utility>

#include "base/text/units.h"

namespace ingot::train::servers {
namespace {

using manifest::Parameter;

// Far above the rounding of a statistic, and well within the range of f16.
constexpr double kProbe = 4096;

}  // namespace

int64_t FindGrain(const Trainer& trainer, const Feed& feed) {
  const manifest::Training& training = trainer.training();
  if (!training.free_statistic.empty()) return feed.batch_size * feed.batches_per_step;
  if (!training.in_training || !feed.mixing.empty()) return feed.batch_size;
  const RowBounds rows = trainer.rows();
  return rows.fixed() && feed.batch_size % rows.max == 0 ? rows.max : 1;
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
  // Then a ticket is a whole step, whose results simply replace the statistics.
  if (!trainer_->training().free_statistic.empty()) {
    momenta_.assign(start.size(), 0);
    return {};
  }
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
