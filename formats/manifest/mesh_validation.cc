#include "formats/manifest/mesh_validation.h"

#include <algorithm>
#include <set>
#include <vector>

#include "formats/manifest/collective.h"
#include "formats/manifest/expression.h"
#include "formats/manifest/list_checks.h"
#include "formats/manifest/shard.h"

namespace ingot::manifest {
namespace {

Status CheckShards(const std::vector<SectionId>& shards, bool allowed, const Mesh& mesh,
                   size_t section_count) {
  if (shards.empty()) return {};
  INGOT_RETURN_IF_ERROR(CheckCount("shards", shards.size(), allowed ? mesh.ranks() : 0));
  return CheckId("section", std::ranges::max(shards), section_count);
}

Status CheckCollective(const Collective& collective, const Mesh& mesh) {
  using enum Collective::Kind;
  if (collective.kind > kPermute) return BadInput("the kind of its collective is unknown");
  for (const SubAxisId sub_axis : collective.sub_axes) {
    INGOT_RETURN_IF_ERROR(CheckId("sub-axis", sub_axis, mesh.sub_axes().size()));
    if (std::ranges::count(collective.sub_axes, sub_axis) > 1) {
      return BadInput("it names sub-axis {} twice", sub_axis);
    }
  }
  if (IsSum(collective.kind) && ByteSize(collective.type) < 4 && !IsFloat(collective.type)) {
    return BadInput("it cannot sum {}", Name(collective.type));
  }
  const auto radix = [&](SubAxisId sub_axis) { return mesh.sub_axes()[sub_axis].radix; };
  if (collective.kind == kPermute &&
      !(std::ranges::is_permutation(collective.sources, collective.sub_axes) &&
        std::ranges::equal(collective.sources, collective.sub_axes, {}, radix, radix))) {
    return BadInput("its sources are not its sub-axes in an order that keeps their radices");
  }
  return {};
}

// Each collective is awaited once, and control flows straight from its start to there.
Status CheckAwaits(const std::vector<Step>& steps) {
  std::set<size_t> targets;
  for (const Step& step : steps) {
    if (const auto* jump = step.As<JumpStep>()) targets.insert(jump->target);
  }
  std::set<size_t> running;
  INGOT_RETURN_IF_ERROR(CheckEach("step", steps, [&](const Step& step) {
    const size_t position = &step - steps.data();
    if (!running.empty() &&
        (step.Is<JumpStep>() || !SymbolsBoundBy(step).empty() || targets.contains(position))) {
      return BadInput("the collective of step {} must be awaited first", *running.begin());
    }
    if (step.Is<CollectiveStep>()) running.insert(position);
    if (const auto* await = step.As<AwaitStep>(); await && running.erase(await->start) == 0) {
      return BadInput("step {} is no running collective", await->start);
    }
    return Status();
  }));
  if (running.empty()) return {};
  return BadInput("the collective of step {} is never awaited", *running.begin());
}

// Returns the expressions that differ among the ranks.
Result<std::vector<ExpressionId>> CheckRankSymbol(const EntryPoint& entry, const Mesh& mesh) {
  const std::optional<SymbolId> id = RankSymbol(entry);
  if (!id) return std::vector<ExpressionId>();
  const Symbol& symbol = entry.symbols[*id];
  if (std::ranges::count(entry.symbols, true, &Symbol::rank) > 1 || symbol.inner ||
      symbol.max < mesh.ranks() - 1) {
    return BadInput("'{}' is not the one symbol for {} ranks", symbol.name, mesh.ranks());
  }
  return Dependents(entry, {&*id, 1});
}

}  // namespace

Status CheckOnMesh(const Parameter& parameter, const Mesh& mesh, size_t section_count) {
  INGOT_RETURN_IF_ERROR(CheckSplits(parameter.splits, parameter.shape.size(), mesh));
  INGOT_RETURN_IF_ERROR(
      Shard::Of(parameter.type, parameter.shape, parameter.splits, mesh, 0).status());
  if (parameter.role == Parameter::Role::kConstant && !parameter.splits.empty()) {
    return BadInput("it is a constant, and is split");
  }
  const bool has_shards = parameter.in_model() && !parameter.splits.empty();
  if (has_shards && parameter.shards.empty()) return BadInput("it is split, and has no shards");
  return CheckShards(parameter.shards, has_shards, mesh, section_count);
}

Status CheckOnMesh(const EntryPoint& entry, const Mesh& mesh, size_t section_count) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<ExpressionId> local, CheckRankSymbol(entry, mesh));
  const auto check_whole = [&](const std::vector<ExpressionId>& shape) {
    const auto is_local = [&](ExpressionId id) { return std::ranges::binary_search(local, id); };
    return std::ranges::any_of(shape, is_local) ? BadInput("its shape depends on the rank")
                                                : Status();
  };
  const auto check_tensor = [&](const auto& tensor) {
    INGOT_RETURN_IF_ERROR(check_whole(tensor.shape));
    return CheckSplits(tensor.splits, tensor.shape.size(), mesh);
  };
  INGOT_RETURN_IF_ERROR(CheckEach("input", entry.inputs, check_tensor));
  INGOT_RETURN_IF_ERROR(CheckEach("output", entry.outputs, check_tensor));
  INGOT_RETURN_IF_ERROR(CheckEach("state", entry.states, [&](const State& state) {
    INGOT_RETURN_IF_ERROR(check_whole(state.next_shape));
    return check_tensor(state);
  }));
  INGOT_RETURN_IF_ERROR(CheckEach("buffer", entry.buffers, [&](const Buffer& buffer) {
    return CheckShards(buffer.shards, buffer.kind == Buffer::Kind::kWeight, mesh, section_count);
  }));
  INGOT_RETURN_IF_ERROR(CheckEach("step", entry.steps, [&](const Step& step) {
    const auto* start = step.As<CollectiveStep>();
    if (start == nullptr) return Status();
    if (mesh.ranks() == 1) return BadInput("it is a collective, and there is one device");
    return CheckCollective(start->collective, mesh);
  }));
  return CheckAwaits(entry.steps);
}

}  // namespace ingot::manifest
