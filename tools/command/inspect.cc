// `ingot inspect`: what a bundle takes, gives and needs. It loads no code, so it works on any
// machine.

#include <algorithm>
#include <array>
#include <utility>

#include "base/files/file.h"
#include "base/files/overwrite.h"
#include "base/option.h"
#include "base/text/join.h"
#include "base/text/units.h"
#include "formats/bundle/bundle.h"
#include "formats/manifest/expression.h"
#include "formats/manifest/memory_use.h"
#include "formats/manifest/random_abi.h"
#include "formats/manifest/training_abi.h"
#include "runtime/model.h"
#include "tools/command/flags.h"
#include "tools/command/mesh_report.h"
#include "tools/command/page/page.h"
#include "tools/command/page/saved_profile.h"
#include "tools/command/report.h"
#include "tools/command/step_list.h"
#include "tools/command/subcommands.h"

namespace ingot {
namespace {

// One program of a bundle, at one size of each symbol.
struct Subject {
  const Bundle& bundle;
  const manifest::Program& program;
  const manifest::EntryPoint& entry;
  std::vector<int64_t> symbols;
  std::vector<int64_t> values;  // Of the expressions, on rank 0.
  MemoryUse memory;

  int64_t arena_bytes() const { return values[entry.arena_bytes]; }
  int64_t peak_live_bytes() const { return values[entry.peak_live_bytes]; }
};

using Role = manifest::Parameter::Role;

struct RoleName {
  Role role;
  const char* name;
};

constexpr auto kRoles = std::to_array<RoleName>({{Role::kWeight, "trained"},
                                                 {Role::kConstant, "frozen"},
                                                 {Role::kStatistic, "statistics"},
                                                 {Role::kOptimizer, "optimizer_state"}});

struct ParameterCount {
  int64_t tensors = 0;
  uint64_t elements = 0;
  uint64_t bytes = 0;
};

ParameterCount Count(const manifest::Training& training, Role role) {
  ParameterCount count;
  for (const manifest::Parameter& parameter : training.parameters) {
    if (parameter.role != role) continue;
    const int64_t bytes = *TensorBytes(parameter.type, parameter.shape);
    ++count.tensors;
    count.elements += bytes / ByteSize(parameter.type);
    count.bytes += bytes;
  }
  return count;
}

Json TrainingJson(const manifest::Training& training) {
  Json json = {{"loss", training.loss}, {"optimizer", training.optimizer}};
  for (const auto& [role, name] : kRoles) {
    const auto [tensors, elements, bytes] = Count(training, role);
    json[name] = {{"tensors", tensors}, {"elements", elements}, {"bytes", bytes}};
  }
  Json& parameters = json["parameters"] = Json::array();
  for (const manifest::Parameter& parameter : training.parameters) {
    if (!parameter.in_model()) continue;
    parameters.push_back(
        {{"name", parameter.name},
         {"role", std::ranges::find(kRoles, parameter.role, &RoleName::role)->name},
         {"type", Name(parameter.type)},
         {"shape", parameter.shape}});
    if (parameter.momentum) parameters.back()["momentum"] = *parameter.momentum;
  }
  return json;
}

void AddTrainingRows(const manifest::Training& training, std::vector<TableRow>& rows) {
  rows.push_back({"loss", training.loss});
  rows.push_back({"optimizer", training.optimizer});
  for (const auto& [role, name] : kRoles) {
    const auto [tensors, elements, bytes] = Count(training, role);
    if (tensors == 0) continue;
    rows.push_back({name, std::format("{} in {}, {}", FormatCount(elements, "value"),
                                      FormatCount(tensors, "tensor"), FormatSize(bytes))});
  }
}

// A fixed dimension is a number, and any other is text.
Json ShapeJson(const manifest::EntryPoint& entry, std::span<const manifest::ExpressionId> sizes) {
  Json shape = Json::array();
  for (const manifest::ExpressionId id : sizes) {
    const manifest::Expression& size = entry.expressions[id];
    const bool fixed = size.kind == manifest::Expression::Kind::kConstant;
    shape.push_back(fixed ? Json(size.value) : Json(ExpressionText(entry, id)));
  }
  return shape;
}

Json PortsJson(const manifest::EntryPoint& entry, std::span<const manifest::Port> ports) {
  Json list = Json::array();
  for (const manifest::Port& port : ports) {
    list.push_back(
        {{"name", port.name}, {"type", Name(port.type)}, {"shape", ShapeJson(entry, port.shape)}});
  }
  return list;
}

Json StatesJson(const manifest::EntryPoint& entry) {
  Json list = Json::array();
  for (const manifest::State& state : entry.states) {
    list.push_back({{"name", state.name},
                    {"type", Name(state.type)},
                    {"shape", ShapeJson(entry, state.shape)},
                    {"next_shape", ShapeJson(entry, state.next_shape)}});
  }
  return list;
}

// By output.
Json GenerationJson(const manifest::Generation& generation) {
  return {{"context", generation.context},
          {"vocabulary", generation.vocabulary},
          {"end_tokens", generation.end_tokens},
          {"cache_type", Name(generation.cache_type)},
          {"block_tokens", generation.block_tokens},
          {"block_bytes", generation.block_bytes},
          {"table_alignment", generation.table_alignment}};
}

void AddGenerationRows(const manifest::Generation& generation, std::vector<TableRow>& rows) {
  rows.push_back(
      {"generates", std::format("up to {}, from a vocabulary of {}",
                                FormatCount(generation.context, "token"), generation.vocabulary)});
  rows.push_back(
      {"end tokens", generation.end_tokens.empty() ? "none" : Join(generation.end_tokens, ", ")});
  rows.push_back(
      {"KV cache", std::format("{}, {} for each token", Name(generation.cache_type),
                               FormatSize(generation.block_bytes / generation.block_tokens))});
}

Json LabelsJson(const manifest::Manifest& manifest) {
  Json json = Json::object();
  for (const auto& [output, strings, integers] : manifest.labels) {
    json[output] = strings.empty() ? Json(integers) : Json(strings);
  }
  return json;
}

std::string LabelsText(const manifest::Labels& labels) {
  std::vector<std::string> names = labels.strings;
  for (const int64_t integer : labels.integers) names.push_back(std::to_string(integer));
  return std::format("{}: {}", labels.output, QuoteFirstFew(names));
}

Json SubjectJson(const Subject& subject) {
  const manifest::EntryPoint& entry = subject.entry;
  Json targets = Json::array();
  Json fallbacks = Json::array();
  for (const manifest::Program& program : subject.bundle.manifest().programs) {
    targets.push_back(program.target);
    for (const manifest::Fallback& fallback : program.fallbacks) {
      fallbacks.push_back({{"target", program.target},
                           {"nodes", fallback.nodes},
                           {"cause", fallback.cause},
                           {"remedy", fallback.remedy}});
    }
  }
  Json symbols = Json::array();
  for (size_t id = 0; id < entry.symbols.size(); ++id) {
    const manifest::Symbol& symbol = entry.symbols[id];
    if (symbol.rank) continue;
    symbols.push_back({{"name", symbol.name},
                       {"min", symbol.min},
                       {"max", symbol.max},
                       {"inner", symbol.inner},
                       {"size", subject.symbols[id]}});
  }
  Json entry_points = Json::array();
  for (const manifest::EntryPoint& each : subject.program.entry_points)
    entry_points.push_back(each.name);
  const auto& training = subject.bundle.manifest().training;
  const Mesh& mesh = subject.bundle.mesh();
  Json metadata = Json::object();
  for (const manifest::Property& each : subject.bundle.manifest().metadata) {
    metadata[each.key] = each.value;
  }
  const auto& generation = subject.bundle.manifest().generation;
  Json files = Json::array();
  for (const manifest::Property& file : subject.bundle.manifest().files) files.push_back(file.key);
  return {{"producer", subject.bundle.manifest().producer},
          {"metadata", metadata},
          {"targets", targets},
          {"target", subject.program.target},
          {"devices", mesh.ranks()},
          {"mesh", MeshJson(mesh)},
          {"entry_points", entry_points},
          {"entry_point", entry.name},
          {"training", training ? TrainingJson(*training) : Json()},
          {"generation", generation ? GenerationJson(*generation) : Json()},
          {"files", files},
          {"inputs", PortsJson(entry, CallerInputs(entry))},
          {"outputs", PortsJson(entry, entry.outputs)},
          {"labels", LabelsJson(subject.bundle.manifest())},
          {"has_independent_samples", subject.bundle.manifest().has_independent_samples},
          {"states", StatesJson(entry)},
          {"frozen_inputs", entry.frozen_inputs},
          {"symbols", symbols},
          {"steps", entry.steps.size()},
          {"kernels", subject.program.kernels.size()},
          {"file_bytes", subject.bundle.file_bytes()},
          {"weight_bytes_per_device", subject.memory.weights},
          {"optimizer_bytes_per_device", subject.memory.optimizer},
          {"memory_bytes_per_device", subject.memory.total()},
          {"arena_bytes", subject.arena_bytes()},
          {"peak_live_bytes", subject.peak_live_bytes()},
          {"layouts", LayoutsJson(entry)},
          {"collectives", CollectivesJson(entry, mesh, subject.values)},
          {"fallbacks", fallbacks}};
}

std::string ArenaText(const Subject& subject) {
  const auto size_text = [](int64_t bytes) {
    return bytes == manifest::kSaturated ? "over 2^63 bytes" : FormatSize(bytes);
  };
  std::string text = std::format("{} ({} alive at the peak)", size_text(subject.arena_bytes()),
                                 size_text(subject.peak_live_bytes()));
  bool at_a_bound = false;
  std::string_view before = " at ";
  for (size_t id = 0; id < subject.symbols.size(); ++id) {
    const manifest::Symbol& symbol = subject.entry.symbols[id];
    if (symbol.rank) continue;
    text += std::format("{}{}={}", std::exchange(before, ", "), symbol.name, subject.symbols[id]);
    at_a_bound = at_a_bound || subject.symbols[id] == symbol.max;
  }
  return text + (at_a_bound ? "; sizes are upper bounds unless set with --dim NAME=SIZE" : "");
}

std::string SubjectText(const Subject& subject) {
  const manifest::Manifest& manifest = subject.bundle.manifest();
  const manifest::EntryPoint& entry = subject.entry;
  std::vector<TableRow> rows = {
      {"producer", manifest.producer},
      {"targets", Join(manifest.programs, ", ", &manifest::Program::target)}};
  if (manifest.programs.size() > 1) rows.push_back({"shown", subject.program.target});
  const Mesh& mesh = subject.bundle.mesh();
  if (mesh.ranks() > 1)
    rows.push_back({"devices", std::format("{}, as {}", mesh.ranks(), mesh.ToString())});
  if (manifest.training) AddTrainingRows(*manifest.training, rows);
  if (manifest.generation) AddGenerationRows(*manifest.generation, rows);
  if (!manifest.files.empty())
    rows.push_back({"files", Join(manifest.files, ", ", &manifest::Property::key)});
  if (subject.program.entry_points.size() > 1) {
    rows.push_back({"entry points", std::format("{}; {} is shown",
                                                Join(subject.program.entry_points, ", ",
                                                     &manifest::EntryPoint::name),
                                                entry.name)});
  }
  for (const manifest::Port& port : CallerInputs(entry)) {
    rows.push_back({"input", port.name + " " + TypeText(entry, port)});
  }
  for (const manifest::Port& port : entry.outputs) {
    rows.push_back({"output", port.name + " " + TypeText(entry, port)});
  }
  for (const manifest::Labels& labels : manifest.labels)
    rows.push_back({"labels", LabelsText(labels)});
  for (const manifest::State& state : entry.states) {
    if (manifest.generation) break;
    rows.push_back({"state", std::format("{} {}, then {}", state.name,
                                         TypeText(entry, state.type, state.shape),
                                         TypeText(entry, state.type, state.next_shape))});
  }
  if (manifest.has_independent_samples) {
    rows.push_back({"samples", "independent, so calls may be joined along axis 0"});
  }
  if (!entry.frozen_inputs.empty()) {
    rows.push_back({"frozen", FormatCount(std::ssize(entry.frozen_inputs), "input")});
  }
  for (const manifest::Symbol& symbol : entry.symbols) {
    if (symbol.rank) continue;
    rows.push_back({"dimension", std::format("{}={}..{}{}", symbol.name, symbol.min, symbol.max,
                                             symbol.inner ? ", set as the model runs" : "")});
  }
  rows.push_back({"code", FormatCount(std::ssize(entry.steps), "step") + ", " +
                              FormatCount(std::ssize(subject.program.kernels), "kernel")});
  rows.push_back({"weights", FormatSize(subject.memory.weights)});
  rows.push_back({"arena", ArenaText(subject)});
  if (mesh.ranks() > 1) {
    rows.push_back(
        {"per device",
         std::format("{} in all: those weights, that arena, {} of state and {} for the optimiser",
                     FormatSize(subject.memory.total()), FormatSize(subject.memory.variables),
                     FormatSize(subject.memory.optimizer))});
  }
  for (const manifest::Program& program : manifest.programs) {
    for (const manifest::Fallback& fallback : program.fallbacks) {
      rows.push_back({"fallback", std::format("{} on {}: {}; {}", QuoteFirstFew(fallback.nodes),
                                              program.target, fallback.cause, fallback.remedy)});
    }
  }
  return TableText(rows, "<<") + DivisionText(entry, mesh, subject.values);
}

Result<const manifest::Program*> ProgramToShow(const InspectFlags& flags,
                                               const manifest::Manifest& manifest) {
  if (!flags.target) {
    const Result<const manifest::Program*> for_cpu = ChooseProgram(manifest);
    return for_cpu.ok() ? *for_cpu : &manifest.programs.front();
  }
  const auto named =
      std::ranges::find(manifest.programs, *flags.target, &manifest::Program::target);
  if (named != manifest.programs.end()) return &*named;
  return BadInput("--target {}: the bundle is compiled for {}", *flags.target,
                  Join(manifest.programs, " and ", &manifest::Program::target));
}

// Times hold only for what was timed, so a profile decides what is shown.
Result<InspectFlags> FollowProfile(InspectFlags flags, const SavedProfile& profile) {
  if (!flags.dimensions.empty() || flags.target || flags.entry) {
    return BadInput(
        "--profile shows the target, entry point and dimensions that it timed; leave out --target, "
        "--entry and --dim");
  }
  flags.target = profile.target;
  flags.entry = profile.entry_point;
  flags.dimensions = profile.dimensions;
  return flags;
}

// A dimension that the user left out stands at its bound, which need not fit the model. So the
// sizes are checked only if all of them are given.
Status CheckGivenSizes(const InspectFlags& flags, const manifest::EntryPoint& entry,
                       std::span<const int64_t> values) {
  const auto is_given = [&](const manifest::Symbol& symbol) {
    return symbol.rank || symbol.inner ||
           std::ranges::any_of(flags.dimensions, [&](const std::string& argument) {
             return argument.starts_with(symbol.name + "=");
           });
  };
  if (!std::ranges::all_of(entry.symbols, is_given)) return {};
  for (const manifest::Requirement& requirement : entry.requirements) {
    if (values[requirement.zero] == 0) continue;
    return BadInput("--dim: these sizes do not fit the model: {}", requirement.description);
  }
  return {};
}

Result<std::string> Show(const InspectFlags& flags, const Bundle& bundle, const Json& profile) {
  INGOT_ASSIGN_OR_RETURN(const manifest::Program* chosen, ProgramToShow(flags, bundle.manifest()));
  const manifest::Program& program = *chosen;
  // What a job on several devices needs, in traffic and in memory, is what its steps need.
  const bool shows_step = bundle.manifest().training && bundle.mesh().ranks() > 1;
  const std::string main(shows_step ? training::kStep : DescribingEntryPoint(program).name);
  INGOT_ASSIGN_OR_RETURN(const manifest::EntryPoint* named,
                         FindEntryPoint(program, flags.entry.value_or(main)));
  const manifest::EntryPoint& entry = *named;

  std::vector<int64_t> symbols;
  for (const manifest::Symbol& symbol : entry.symbols) {
    // The sizes of a generation bundle have no useful bounds, so it shows a call for one token.
    symbols.push_back(symbol.rank ? 0 : bundle.manifest().generation ? 1 : symbol.max);
  }
  INGOT_ASSIGN_OR_RETURN(symbols, ApplyDimensions(flags.dimensions, entry, symbols));
  std::vector<int64_t> values(entry.expressions.size());
  manifest::Evaluate(entry.expressions, symbols, values);
  if (flags.steps) INGOT_RETURN_IF_ERROR(CheckGivenSizes(flags, entry, values));

  const Subject subject{
      bundle,  program, entry,
      symbols, values,  MemoryOf(entry, bundle.manifest().training, bundle.mesh(), symbols)};
  if (flags.html) {
    const std::string page = Page(bundle.path(), SubjectJson(subject), entry, values, profile);
    INGOT_RETURN_IF_ERROR(WriteFile(*flags.html, AsBytes(SpellOptions(page))));
  }
  if (!flags.json)
    return SubjectText(subject) + (flags.steps ? StepsText(StepsJson(program, entry, values)) : "");
  Json json = SubjectJson(subject);
  if (flags.steps) json["steps"] = StepsJson(program, entry, values);
  return JsonText(json);
}

}  // namespace

Result<std::string> Inspect(const InspectFlags& flags) {
  INGOT_RETURN_IF_ERROR(RefuseOverwriting(
      {{"the bundle", flags.bundle}, {"--profile", flags.profile}}, {{"--html", flags.html}}));
  INGOT_ASSIGN_OR_RETURN(const Bundle bundle, Bundle::Open(flags.bundle));
  if (!flags.profile) return Show(flags, bundle, Json());
  INGOT_ASSIGN_OR_RETURN(const SavedProfile profile, ReadProfile(*flags.profile, bundle));
  INGOT_ASSIGN_OR_RETURN(const InspectFlags as_timed, FollowProfile(flags, profile));
  return Show(as_timed, bundle, profile.figures);
}

}  // namespace ingot
