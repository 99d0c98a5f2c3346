#include "tools/command/profile/unfused.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "base/text/join.h"

namespace ingot {
namespace {

using manifest::Step;

// Stands in for a time that is below the clock's resolution.
constexpr double kShortestMs = 1e-6;

using StepsByNode = std::map<std::string_view, std::vector<size_t>>;

std::vector<size_t> BestMatches(const Step& step, const StepsByNode& steps_by_node) {
  std::map<size_t, int> shared;
  int most = 0;
  for (const std::string& node : step.nodes) {
    const auto found = steps_by_node.find(node);
    if (found == steps_by_node.end()) continue;
    for (const size_t position : found->second) most = std::max(most, ++shared[position]);
  }
  std::vector<size_t> best;
  for (const auto [position, count] : shared) {
    if (count == most) best.push_back(position);
  }
  return best;
}

Gain GainOf(const Samples& fused, const Samples& unfused) {
  Samples ratios;
  for (size_t run = 0; run < fused.size(); ++run) {
    ratios.push_back(unfused[run] / std::max(fused[run], kShortestMs));
  }
  return {Quantile(unfused, 0.5), SpreadOf(ratios)};
}

std::string TargetsOf(const Bundle& bundle) {
  return Join(bundle.manifest().programs, " and ", &manifest::Program::target);
}

}  // namespace

Status CheckComparable(const Model& fused, const Bundle& unfused) {
  const Bundle& bundle = fused.bundle();
  const auto refuse = [&](std::string_view difference) {
    return BadInput("--unfused: '{}' {}; compile the model as for '{}', and add -O0",
                    unfused.path(), difference, bundle.path());
  };
  if (unfused.manifest().mesh != bundle.manifest().mesh) return refuse("is for other devices");
  if (unfused.manifest().model != bundle.manifest().model) {
    return refuse("is of another model, or has other dimensions");
  }
  if (TargetsOf(unfused) == TargetsOf(bundle)) return {};
  return refuse(std::format("is for {}, not {}", TargetsOf(unfused), TargetsOf(bundle)));
}

Gains MatchUnfused(const manifest::EntryPoint& fused, const Timings& fused_timings,
                   const manifest::EntryPoint& unfused, const Timings& unfused_timings) {
  StepsByNode steps_by_node;
  std::vector<double> medians;
  for (size_t position = 0; position < fused.steps.size(); ++position) {
    medians.push_back(Quantile(fused_timings.steps[position], 0.5));
    if (!fused.steps[position].Is<manifest::KernelStep>() || medians.back() == 0) continue;
    for (const std::string& node : fused.steps[position].nodes)
      steps_by_node[node].push_back(position);
  }

  Gains gains{.call = GainOf(fused_timings.calls, unfused_timings.calls)};
  std::map<size_t, Samples> matched;
  for (size_t position = 0; position < unfused.steps.size(); ++position) {
    if (!unfused.steps[position].Is<manifest::KernelStep>()) continue;
    const Samples& samples = unfused_timings.steps[position];
    const std::vector<size_t> matches = BestMatches(unfused.steps[position], steps_by_node);
    if (matches.empty()) gains.unmatched_ms += Quantile(samples, 0.5);
    double total = 0;
    for (const size_t match : matches) total += medians[match];
    for (const size_t match : matches) {
      Samples& sums = matched.try_emplace(match, samples.size()).first->second;
      for (size_t run = 0; run < sums.size(); ++run)
        sums[run] += samples[run] * medians[match] / total;
    }
  }
  gains.steps.resize(fused.steps.size());
  for (const auto& [position, samples] : matched) {
    gains.steps[position] = GainOf(fused_timings.steps[position], samples);
  }
  return gains;
}

}  // namespace ingot
