// `ingot bench`: the latency of a model, and of each of its steps.

#include <algorithm>
#include <chrono>
#include <functional>

#include "base/files/file.h"
#include "base/text/join.h"
#include "base/text/units.h"
#include "formats/abi/cuda_abi.h"
#include "formats/manifest/expression.h"
#include "runtime/train/added_inputs.h"
#include "tools/command/files_read.h"
#include "tools/command/flags.h"
#include "tools/command/profile/step_report.h"
#include "tools/command/profile/timings.h"
#include "tools/command/profile/trace.h"
#include "tools/command/profile/unfused.h"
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

struct Measurement {
  double load_ms = 0;
  uint64_t peak_rss_bytes = 0;
  Timings timings;
  std::optional<StepReport> steps;
};

Result<std::vector<Tensor>> ChooseInputs(const BenchFlags& flags, const manifest::EntryPoint& entry,
                                         bool generates) {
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
  // Random positions and blocks would contradict each other. Zeros are a sequence's first token.
  for (Tensor& input : std::span(inputs).first(generates ? inputs.size() : 0)) {
    const auto clear = [](std::span<std::byte> data) { std::ranges::fill(data, std::byte{0}); };
    INGOT_ASSIGN_OR_RETURN(input.data, SharedBytes::Make(input.data.bytes.size(), clear));
  }
  if (flags.entry)
    std::erase_if(inputs, [](const Tensor& input) { return train::IsAdded(input.name); });
  return inputs;
}

// The size of each symbol at the start of a run on `inputs`, which the entry point has accepted.
Json DimensionsJson(const manifest::EntryPoint& entry, std::span<const TensorView> inputs) {
  Json sizes = Json::object();
  for (const manifest::Symbol& symbol : entry.symbols) {
    if (!symbol.inner && !symbol.rank) sizes[symbol.name] = symbol.min;
  }
  for (const TensorView& input : inputs) {
    const auto port = std::ranges::find(entry.inputs, input.name, &manifest::Port::name);
    for (size_t axis = 0; port != entry.inputs.end() && axis < port->shape.size(); ++axis) {
      const manifest::Expression& size = entry.expressions[port->shape[axis]];
      if (size.kind != manifest::Expression::Kind::kSymbol) continue;
      sizes[entry.symbols[size.value].name] = input.shape[axis];
    }
  }
  return sizes;
}

// Gives the timings of each context. They take turns, so that a slow spell of the machine falls on
// all alike.
Result<std::vector<Timings>> Time(const BenchFlags& flags, std::span<Context* const> contexts,
                                  std::span<const TensorView> inputs) {
  for (int run = 0; run < flags.warmup; ++run) {
    for (Context* context : contexts) {
      context->ResetState();
      INGOT_RETURN_IF_ERROR(context->Run(inputs).status());
    }
  }

  std::vector<Timings> timings(contexts.size());
  const Clock::time_point deadline = Clock::now() + kDefaultDuration;
  const auto enough = [&](size_t runs) {
    if (flags.runs) return std::cmp_equal(runs, *flags.runs);
    return runs == kDefaultMaxRuns || (runs >= kDefaultMinRuns && Clock::now() > deadline);
  };
  for (size_t runs = 0;; ++runs) {
    // Clocks differ, so the first rank to have enough decides for all.
    uint64_t stops = enough(runs) ? 1 : 0;
    INGOT_RETURN_IF_ERROR(contexts.front()->group().Agree({}, "the start of a run", {&stops, 1}));
    if (stops > 0) return timings;
    for (size_t i = 0; i < contexts.size(); ++i) {
      INGOT_RETURN_IF_ERROR(timings[i].AddRun(*contexts[i], inputs, flags.kernels));
    }
  }
}

// `unfused` may be null.
Result<Measurement> Measure(const BenchFlags& flags, Context& context, Context* unfused,
                            std::span<const TensorView> inputs) {
  std::vector contexts = {&context};
  if (unfused != nullptr) contexts.push_back(unfused);
  INGOT_ASSIGN_OR_RETURN(const std::vector<Timings> timings, Time(flags, contexts, inputs));
  Measurement measurement{.peak_rss_bytes = PeakResidentBytes(), .timings = timings.front()};
  if (!flags.kernels) return measurement;

  INGOT_ASSIGN_OR_RETURN(measurement.steps, StepReport::Create(context, inputs, timings.front()));
  if (unfused != nullptr) {
    measurement.steps->set_gains(MatchUnfused(context.entry_point(), timings.front(),
                                              unfused->entry_point(), timings.back()));
  }
  return measurement;
}

std::string Report(const BenchFlags& flags, const Context& context,
                   std::span<const TensorView> inputs, const Measurement& measurement) {
  const Model& model = context.model();
  const int devices = context.group().size();
  const Samples& calls = measurement.timings.calls;
  const Spread spread = SpreadOf(calls);
  const double min = Quantile(calls, 0);
  const double p99 = Quantile(calls, 0.99);
  if (flags.run.json) {
    Json json = {{"median_ms", spread.median},
                 {"min_ms", min},
                 {"p10_ms", spread.p10},
                 {"p90_ms", spread.p90},
                 {"p99_ms", p99},
                 {"runs", calls.size()},
                 {"load_ms", measurement.load_ms},
                 {"bundle_digest", model.bundle().digest().Hex()},
                 {"entry_point", context.entry_point().name},
                 {"devices", devices},
                 {"threads", context.threads()},
                 {"target", model.program().target},
                 {"device", model.loaded().device_name()},
                 {"notes", model.loaded().notes()},
                 {"arena_bytes", context.arena_bytes()},
                 {"peak_rss_bytes", measurement.peak_rss_bytes},
                 {"inputs", TensorsJson(inputs)},
                 {"dimensions", DimensionsJson(context.entry_point(), inputs)}};
    if (measurement.steps) json.update(measurement.steps->ToJson());
    return JsonText(json);
  }
  const auto input_text = [](const TensorView& input) {
    return std::format("{} {}", input.name, TypeText(input.type, input.shape));
  };
  std::vector<TableRow> rows = {
      {"inputs", inputs.empty() ? "none" : Join(inputs, ", ", input_text)},
      {"target",
       model.program().target + ", " +
           (CudaArchitecture(model.program().target) ? model.loaded().device_name()
                                                     : FormatCount(context.threads(), "thread")) +
           (devices > 1 ? std::format(", as rank 0 of {}", devices) : "")},
      {"load", std::format("{:.1f} ms", measurement.load_ms)},
      {"memory",
       std::format("{} resident at peak, {} arena", FormatSize(measurement.peak_rss_bytes),
                   FormatSize(context.arena_bytes()))},
      {"latency", std::format("{:.4g} ms median, {:.4g} ms min, {:.4g} ms p99, over {}",
                              spread.median, min, p99, FormatCount(std::ssize(calls), "run"))},
  };
  if (!measurement.steps) return TableText(rows, "<<");
  measurement.steps->AddSummary(rows);
  return measurement.steps->Table() + '\n' + TableText(rows, "<<");
}

// Null without --unfused.
Result<std::unique_ptr<Context>> OpenUnfused(const BenchFlags& flags, const job::Rank& rank,
                                             const std::shared_ptr<Workspace>& fused,
                                             std::string_view entry) {
  if (!flags.unfused) return nullptr;
  Result<Bundle> bundle = Bundle::OpenIndex(*flags.unfused);
  INGOT_RETURN_IF_ERROR(fused->group().Agree(
      bundle.ok() ? CheckComparable(fused->model(), *bundle) : bundle.status(), "--unfused"));
  INGOT_RETURN_IF_ERROR(
      fused->group().CheckSame("--unfused", {{"its digest", bundle->digest().Hex()}}));
  INGOT_ASSIGN_OR_RETURN(
      const std::shared_ptr<Workspace> workspace,
      OpenWorkspace(flags.run, *std::move(bundle), rank, {fused, &fused->group()}));
  return OpenContext(flags.run, workspace, entry);
}

Result<std::string> BenchRank(const BenchFlags& flags, Bundle bundle, const job::Rank& rank) {
  const Clock::time_point start = Clock::now();
  INGOT_ASSIGN_OR_RETURN(const std::shared_ptr<Workspace> workspace,
                         OpenWorkspace(flags.run, std::move(bundle), rank));
  const std::string entry = flags.entry.value_or(workspace->model().entry_point().name);
  INGOT_ASSIGN_OR_RETURN(const std::unique_ptr<Context> context,
                         OpenContext(flags.run, workspace, entry));
  const double load_ms = Milliseconds(Clock::now() - start);

  const auto given = [](bool flag) { return flag ? "given" : "none"; };
  INGOT_RETURN_IF_ERROR(
      context->group().CheckSame("their flags", {{"--entry", entry},
                                                 {"--warmup", std::to_string(flags.warmup)},
                                                 {"--kernels", given(flags.kernels)},
                                                 {"--trace", given(flags.trace.has_value())},
                                                 {"--unfused", given(flags.unfused.has_value())}}));
  INGOT_ASSIGN_OR_RETURN(const std::unique_ptr<Context> unfused,
                         OpenUnfused(flags, rank, workspace, entry));
  // A path that cannot be written is better refused before the runs than after them.
  const bool writes_trace = flags.trace && context->group().is_leader();
  INGOT_RETURN_IF_ERROR(context->group().Agree(
      writes_trace ? AtomicFile::Create(*flags.trace).status() : Status(), "--trace"));

  INGOT_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors,
                         ChooseInputs(flags, context->entry_point(),
                                      context->model().bundle().manifest().generation.has_value()));
  const std::vector<TensorView> inputs = Views(tensors);
  std::vector<TensorView> with_added = inputs;
  train::AddedInputs added;
  if (flags.entry) {
    // Small enough that no run of steps on one batch diverges.
    added.hyperparameters.learning_rate = 1e-5;
    added.AppendTo(with_added, context->entry_point(), context->model().bundle().manifest());
  }
  // The steps to profile are those of whichever entry point takes these inputs.
  const auto& entry_points = context->model().program().entry_points;
  if (!flags.entry && entry_points.back().name.starts_with(manifest::kAlternativePrefix)) {
    INGOT_RETURN_IF_ERROR(context->Run(inputs).status());
  }
  Context& serving = context->serving();
  INGOT_ASSIGN_OR_RETURN(
      Measurement measurement,
      Measure(flags, serving, &serving == context.get() ? unfused.get() : nullptr, with_added));
  measurement.load_ms = load_ms;
  INGOT_RETURN_IF_ERROR(
      context->group().Agree(context->model().bundle().CheckUnchanged(), "the end of the runs"));
  if (flags.trace) {
    INGOT_ASSIGN_OR_RETURN(const std::string trace, Trace(serving, with_added));
    if (writes_trace) INGOT_RETURN_IF_ERROR(WriteFile(*flags.trace, AsBytes(trace)));
  }
  return Report(flags, serving, inputs, measurement);
}

}  // namespace

Result<std::string> Bench(const BenchFlags& flags) {
  std::vector<NamedPath> inputs = FilesRead(flags.run);
  inputs.push_back({"--unfused", flags.unfused});
  INGOT_RETURN_IF_ERROR(RefuseOverwriting(inputs, {{"--trace", flags.trace}}));
  return OnEachRank(flags.run, /*trains=*/false, std::bind_front(BenchRank, std::cref(flags)));
}

}  // namespace ingot
