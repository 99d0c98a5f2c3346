#include "tools/command/profile/step_report.h"

#include <algorithm>
#include <numeric>

#include "base/system/cpu_target.h"
#include "base/text/units.h"
#include "formats/manifest/collective.h"

namespace ingot {
namespace {

// What did a step's work: a kernel, a library or the host.
std::string Performer(const Context& context, size_t position) {
  const manifest::Step& step = context.entry_point().steps[position];
  if (const auto* start = step.As<manifest::CollectiveStep>()) {
    return std::string(Name(start->collective.kind));
  }
  if (const auto* await = step.As<manifest::AwaitStep>()) {
    return std::format("await {} of step {}", Performer(context, await->start), await->start);
  }
  const auto* kernel = step.As<manifest::KernelStep>();
  if (kernel == nullptr) return std::string(KindName(step));
  const LibraryUse use = context.UseOfLibrary(position);
  if (!use.library.empty() && use.refusal.empty()) return std::string(use.library);
  return context.model().program().kernels[kernel->kernel];
}

// Why a library left a step to its kernel, or nothing.
std::string Refusal(const Context& context, size_t position) {
  const LibraryUse use = context.UseOfLibrary(position);
  return use.refusal.empty() ? "" : std::format("{} declined: {}", use.library, use.refusal);
}

// Billions in a second.
double Rate(double amount, double milliseconds) {
  return milliseconds > 0 ? amount / milliseconds / 1e6 : 0;
}

std::string Percent(double fraction) { return std::format("{:.1f}%", 100 * fraction); }

std::string GainText(const Spread& gain) {
  return std::format("{:.2f}x ({:.2f}..{:.2f})", gain.median, gain.p10, gain.p90);
}

Json GainJson(const Gain& gain) {
  return {{"unfused_ms", gain.unfused_ms},
          {"gain", gain.ratio.median},
          {"gain_p10", gain.ratio.p10},
          {"gain_p90", gain.ratio.p90}};
}

Json RooflineJson(const Roofline& roofline) {
  Json bandwidths = Json::array();
  for (const auto& [bytes, per_second] : roofline.bandwidths) {
    bandwidths.push_back({{"bytes", bytes}, {"gb_per_s", per_second / 1e9}});
  }
  return {{"peak_gflops", roofline.operations_per_second / 1e9}, {"bandwidths", bandwidths}};
}

}  // namespace

Result<StepReport> StepReport::Create(Context& context, std::span<const TensorView> inputs,
                                      const Timings& timings) {
  StepReport report(context);
  for (const Samples& samples : timings.steps) report.times_.push_back(SpreadOf(samples));
  INGOT_ASSIGN_OR_RETURN(report.work_, CountWork(context, inputs));
  const std::optional<CpuTarget> cpu = CpuTargetNamed(context.model().program().target);
  if (!cpu) return report;

  // Ranks that share a machine share its bandwidth, so all measure at once, as they run.
  INGOT_RETURN_IF_ERROR(context.group().Agree({}, "the start of the roofline"));
  Result<Roofline> roofline =
      MeasureRoofline(cpu->level, context.threads(), report.work_.footprint());
  INGOT_RETURN_IF_ERROR(context.group().Agree(roofline.status(), "the roofline"));
  report.roofline_ = *std::move(roofline);
  return report;
}

// A weight is read once in a call, so it comes from wherever all of the weights fit. Any other
// tensor may still be in the nearest cache that holds what the kernel touches.
std::optional<StepReport::Efficiency> StepReport::EfficiencyOf(size_t position) const {
  const StepWork& work = work_.steps[position];
  const double seconds = times_[position].median / 1e3;
  if (!roofline_ || work.bytes() == 0 || seconds == 0) return std::nullopt;
  const double compute = work.operations / roofline_->operations_per_second;
  const double memory = std::max(work.weight_bytes / roofline_->BandwidthAt(work_.weight_footprint),
                                 work.bytes() / roofline_->BandwidthAt(work.footprint));
  return Efficiency{std::max(compute, memory) / seconds, compute >= memory ? "compute" : "memory"};
}

Json StepReport::StepJson(size_t position) const {
  const manifest::Step& step = context_->entry_point().steps[position];
  const Spread& time = times_[position];
  const StepWork& work = work_.steps[position];
  Json json = {{"step", position},
               {"anchor", step.anchor},
               {"kernel", Performer(*context_, position)},
               {"median_ms", time.median},
               {"p10_ms", time.p10},
               {"p90_ms", time.p90},
               {"calls", work.calls},
               {"nodes", step.nodes}};
  if (work.bytes() > 0) {
    json.update({{"operations", work.operations},
                 {"bytes", work.bytes()},
                 {"gflops", Rate(work.operations, time.median)},
                 {"gb_per_s", Rate(work.bytes(), time.median)}});
  }
  if (const std::optional<Efficiency> efficiency = EfficiencyOf(position)) {
    json.update({{"roofline_share", efficiency->share}, {"bound", efficiency->bound}});
  }
  if (gains_ && gains_->steps[position]) json.update(GainJson(*gains_->steps[position]));
  if (const std::string refusal = Refusal(*context_, position); !refusal.empty()) {
    json["refusal"] = refusal;
  }
  return json;
}

Json StepReport::ToJson() const {
  Json json = {{"roofline", roofline_ ? RooflineJson(*roofline_) : Json()}};
  if (gains_) {
    json["unfused"] = GainJson(gains_->call);
    json["unfused"]["unmatched_ms"] = gains_->unmatched_ms;
  }
  Json& steps = json["kernels"] = Json::array();
  for (size_t position = 0; position < times_.size(); ++position)
    steps.push_back(StepJson(position));
  return json;
}

TableRow StepReport::StepRow(size_t position, double total_ms) const {
  const manifest::Step& step = context_->entry_point().steps[position];
  const Spread& time = times_[position];
  const StepWork& work = work_.steps[position];
  const auto rate = [&](double amount) {
    return amount > 0 ? std::format("{:.1f}", Rate(amount, time.median)) : "";
  };
  const std::optional<Efficiency> efficiency = EfficiencyOf(position);
  TableRow row = {std::to_string(position),
                  step.anchor,
                  Performer(*context_, position),
                  std::format("{:.1f}", 1000 * time.median),
                  std::format("{:.1f}..{:.1f}", 1000 * time.p10, 1000 * time.p90),
                  Percent(total_ms > 0 ? time.median / total_ms : 0),
                  rate(work.operations),
                  rate(work.bytes()),
                  efficiency ? Percent(efficiency->share) : "",
                  efficiency ? efficiency->bound : ""};
  if (gains_)
    row.push_back(gains_->steps[position] ? GainText(gains_->steps[position]->ratio) : "");
  row.push_back(NodesText(step.nodes));
  if (const std::string refusal = Refusal(*context_, position); !refusal.empty()) {
    row.back() += std::format(" ({})", refusal);
  }
  return row;
}

std::string StepReport::Table() const {
  std::vector<TableRow> rows = {{"step", "anchor", "kernel", "median us", "p10..p90", "share",
                                 "GFLOP/s", "GB/s", "roofline", "bound"}};
  if (gains_) rows.front().emplace_back("gain");
  rows.front().emplace_back("nodes");
  double total_ms = 0;
  for (const Spread& time : times_) total_ms += time.median;
  for (size_t position = 0; position < times_.size(); ++position) {
    rows.push_back(StepRow(position, total_ms));
  }
  return TableText(rows, "><<>>>>>><<<");
}

void StepReport::AddSummary(std::vector<TableRow>& rows) const {
  if (roofline_) {
    const auto text = [](const Roofline::Bandwidth& bandwidth) {
      return std::format("{:.0f} GB/s within {}", bandwidth.per_second / 1e9,
                         FormatSize(bandwidth.bytes));
    };
    const auto& bandwidths = roofline_->bandwidths;
    rows.push_back({"roofline", std::format("{:.0f} GFLOP/s; from {} to {}",
                                            roofline_->operations_per_second / 1e9,
                                            text(bandwidths.front()), text(bandwidths.back()))});
  } else {
    rows.push_back({"roofline", "none: it is measured on CPUs only"});
  }
  if (!gains_) return;
  rows.push_back(
      {"unfused",
       std::format("{:.4g} ms median, a gain of {}; {:.4g} ms of it matches no kernel",
                   gains_->call.unfused_ms, GainText(gains_->call.ratio), gains_->unmatched_ms)});
}

}  // namespace ingot
