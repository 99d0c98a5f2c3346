// `ingot bench`: the latency of a model, and of each of its steps.

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <functional>

#include "base/join.h"
#include "base/units.h"
#include "formats/collective.h"
#include "formats/cuda_abi.h"
#include "formats/expression.h"
#include "runtime/train/added_inputs.h"
#include "tools/command/flags.h"
#include "tools/command/report.h"
#include "tools/command/sample_inputs.h"
#include "tools/command/subcommands.h"

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;

// Without --runs, timing goes on for about this long, within these counts.
constexpr std::chrono::seconds kDefaultDuration(2);
constexpr size_t kDefaultMinRuns = 10;
constexpr size_t kDefaultMaxRuns = 1000;

// Times in milliseconds, one for each run.
using Samples = std::vector<double>;

struct Measurement {
  double load_ms = 0;
  Samples calls;
  std::vector<Samples> steps;  // Empty without --kernels.
};

double Milliseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

// Interpolates between neighbours, as NumPy does.
double Quantile(Samples samples, double fraction) {
  std::ranges::sort(samples);
  const double rank = fraction * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<size_t>(rank);
  const size_t above = std::min(below + 1, samples.size() - 1);
  return std::lerp(samples[below], samples[above], rank - std::floor(rank));
}

double Median(const Samples& samples) { return Quantile(samples, 0.5); }

Result<std::vector<Tensor>> ChooseInputs(const BenchFlags& flags,
                                         const manifest::EntryPoint& entry) {
  if (!flags.run.named_inputs.empty() || !flags.run.input_archives.empty()) {
    return ReadInputs(flags.run, entry);
  }
  std::vector<int64_t> symbols;
  for (const manifest::Symbol& symbol : entry.symbols) {
    symbols.push_back(std::clamp<int64_t>(1, symbol.min, symbol.max));
  }
  INGOT_ASSIGN_OR_RETURN(symbols, ApplyDimensions(flags.dimensions, entry, symbols));
  // Each run starts from a fresh state.
  for (manifest::SymbolId id = 0; id < symbols.size(); ++id) {
    if (!IsDimensionOf(entry, id, entry.inputs)) symbols[id] = entry.symbols[id].min;
  }
  INGOT_ASSIGN_OR_RETURN(std::vector<Tensor> inputs, MakeSampleInputs(entry, symbols));
  if (flags.entry)
    std::erase_if(inputs, [](const Tensor& input) { return train::IsAdded(input.name); });
  return inputs;
}

Result<Measurement> Measure(const BenchFlags& flags, Context& context,
                            std::span<const TensorView> inputs) {
  for (int run = 0; run < flags.warmup; ++run) {
    context.ResetState();
    INGOT_RETURN_IF_ERROR(context.Run(inputs).status());
  }

  Measurement measurement;
  if (flags.kernels) measurement.steps.resize(context.entry_point().steps.size());
  std::vector<std::chrono::nanoseconds> step_times(measurement.steps.size());
  const Clock::time_point deadline = Clock::now() + kDefaultDuration;
  const auto enough = [&](size_t runs) {
    if (flags.runs) return std::cmp_equal(runs, *flags.runs);
    return runs == kDefaultMaxRuns || (runs >= kDefaultMinRuns && Clock::now() > deadline);
  };
  while (true) {
    // Clocks differ, so the first rank to have enough decides for all.
    uint64_t stops = enough(measurement.calls.size()) ? 1 : 0;
    INGOT_RETURN_IF_ERROR(context.group().Agree({}, "the start of a run", {&stops, 1}));
    if (stops > 0) return measurement;
    context.ResetState();
    const Clock::time_point start = Clock::now();
    INGOT_RETURN_IF_ERROR(context.Run(inputs, step_times).status());
    measurement.calls.push_back(Milliseconds(Clock::now() - start));
    for (size_t step = 0; step < step_times.size(); ++step) {
      measurement.steps[step].push_back(Milliseconds(step_times[step]));
    }
  }
}

// What did a step's work: a kernel, a library or the host.
std::string Performer(const Context& context, size_t position) {
  constexpr std::array kHostSteps = {"", "copy", "read", "assign", "jump", "check"};
  const std::vector<manifest::Step>& steps = context.entry_point().steps;
  const manifest::Step& step = steps[position];
  if (step.kind == manifest::Step::Kind::kCollective)
    return std::string(Name(step.collective->kind));
  if (step.kind == manifest::Step::Kind::kAwait) {
    return std::format("await {} of step {}", Name(steps[step.target].collective->kind),
                       step.target);
  }
  if (step.kind != manifest::Step::Kind::kKernel) return kHostSteps[static_cast<size_t>(step.kind)];
  const LibraryUse use = context.UseOfLibrary(position);
  if (!use.library.empty() && use.refusal.empty()) return std::string(use.library);
  return context.model().program().kernels[step.kernel];
}

// Why a library left a step to its kernel, or nothing.
std::string Refusal(const Context& context, size_t position) {
  const LibraryUse use = context.UseOfLibrary(position);
  return use.refusal.empty() ? "" : std::format("{} declined: {}", use.library, use.refusal);
}

Json StepsJson(const Context& context, const Measurement& measurement) {
  Json list = Json::array();
  for (size_t position = 0; position < measurement.steps.size(); ++position) {
    const manifest::Step& step = context.entry_point().steps[position];
    list.push_back({{"step", position},
                    {"anchor", step.anchor},
                    {"kernel", Performer(context, position)},
                    {"median_ms", Median(measurement.steps[position])},
                    {"nodes", step.nodes}});
    if (const std::string refusal = Refusal(context, position); !refusal.empty()) {
      list.back()["refusal"] = refusal;
    }
  }
  return list;
}

std::string StepsText(const Context& context, const Measurement& measurement) {
  double total = 0;
  for (const Samples& samples : measurement.steps) total += Median(samples);
  std::vector<TableRow> rows = {{"step", "anchor", "kernel", "median us", "share", "nodes"}};
  for (size_t position = 0; position < measurement.steps.size(); ++position) {
    const manifest::Step& step = context.entry_point().steps[position];
    const double median = Median(measurement.steps[position]);
    rows.push_back({std::to_string(position), step.anchor, Performer(context, position),
                    std::format("{:.1f}", 1000 * median),
                    std::format("{:.1f}%", 100 * median / total), NodesText(step.nodes)});
    if (const std::string refusal = Refusal(context, position); !refusal.empty()) {
      rows.back().back() += std::format(" ({})", refusal);
    }
  }
  return TableText(rows, "><<>><");
}

std::string Report(const BenchFlags& flags, const Context& context,
                   std::span<const TensorView> inputs, const Measurement& measurement) {
  const uint64_t peak_rss = PeakResidentBytes();
  const Model& model = context.model();
  const int devices = context.group().size();
  const double median = Median(measurement.calls);
  const double min = Quantile(measurement.calls, 0);
  const double p99 = Quantile(measurement.calls, 0.99);
  if (flags.run.json) {
    Json json = {{"median_ms", median},
                 {"min_ms", min},
                 {"p99_ms", p99},
                 {"runs", measurement.calls.size()},
                 {"load_ms", measurement.load_ms},
                 {"devices", devices},
                 {"threads", context.threads()},
                 {"target", model.program().target},
                 {"device", model.loaded().device_name()},
                 {"notes", model.loaded().notes()},
                 {"arena_bytes", context.arena_bytes()},
                 {"peak_rss_bytes", peak_rss},
                 {"inputs", TensorsJson(inputs)}};
    if (flags.kernels) json["kernels"] = StepsJson(context, measurement);
    return JsonText(json);
  }
  const auto input_text = [](const TensorView& input) {
    return std::format("{} {}", input.name, TypeText(input.type, input.shape));
  };
  const std::vector<TableRow> rows = {
      {"inputs", inputs.empty() ? "none" : Join(inputs, ", ", input_text)},
      {"target",
       model.program().target + ", " +
           (CudaArchitecture(model.program().target) ? model.loaded().device_name()
                                                     : FormatCount(context.threads(), "thread")) +
           (devices > 1 ? std::format(", as rank 0 of {}", devices) : "")},
      {"load", std::format("{:.1f} ms", measurement.load_ms)},
      {"memory", std::format("{} resident at peak, {} arena", FormatSize(peak_rss),
                             FormatSize(context.arena_bytes()))},
      {"latency", std::format("{:.4g} ms median, {:.4g} ms min, {:.4g} ms p99, over {}", median,
                              min, p99, FormatCount(std::ssize(measurement.calls), "run"))},
  };
  return (flags.kernels ? StepsText(context, measurement) + '\n' : "") + TableText(rows, "<<");
}

Result<std::string> BenchRank(const BenchFlags& flags, Bundle bundle, const Rank& rank) {
  const Clock::time_point start = Clock::now();
  INGOT_ASSIGN_OR_RETURN(const std::unique_ptr<Context> context,
                         OpenContext(flags.run, std::move(bundle), rank, flags.entry));
  const double load_ms = Milliseconds(Clock::now() - start);
  INGOT_RETURN_IF_ERROR(context->group().CheckSame(
      "their flags",
      {{"--entry", context->entry_point().name}, {"--warmup", std::to_string(flags.warmup)}}));

  INGOT_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors,
                         ChooseInputs(flags, context->entry_point()));
  const std::vector<TensorView> inputs = Views(tensors);
  std::vector<TensorView> with_added = inputs;
  train::AddedInputs added;
  if (flags.entry) {
    // Small enough that no run of steps on one batch diverges.
    added.hyperparameters.learning_rate = 1e-5;
    added.AppendTo(with_added, context->entry_point(), context->model().bundle().manifest());
  }
  INGOT_ASSIGN_OR_RETURN(Measurement measurement, Measure(flags, *context, with_added));
  measurement.load_ms = load_ms;
  return Report(flags, *context, inputs, measurement);
}

}  // namespace

Result<std::string> Bench(const BenchFlags& flags) {
  return OnEachRank(flags.run, "bench", std::bind_front(BenchRank, std::cref(flags)));
}

}  // namespace ingot
