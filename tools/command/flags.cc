#include "tools/command/flags.h"

#include <algorithm>

#include "base/option.h"
#include "base/system/limits.h"
#include "base/text/events.h"
#include "base/text/integer.h"
#include "base/text/join.h"
#include "base/text/printable.h"
#include "base/text/units.h"
#include "formats/manifest/random_abi.h"
#include "formats/tensors/tensor_file.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/job/loader.h"

namespace ingot {
namespace {

Result<int> ThreadCount(const RunFlags& flags, const job::Rank& rank) {
  if (flags.threads)
    return ParseCount(*flags.threads, INGOT_OPTION("threads"), ThreadPool::kMaxThreads);
  return job::ChooseThreads(0, rank);
}

// Names and paths may both hold '=', so the model's own names decide where NAME=FILE splits.
size_t FindSeparator(const std::string& argument, const manifest::EntryPoint& entry) {
  size_t separator = argument.find('=');
  for (const manifest::Port& port : entry.inputs) {
    if (argument.starts_with(port.name + '=')) separator = std::max(separator, port.name.size());
  }
  return separator;
}

std::string DimensionsText(const manifest::EntryPoint& entry) {
  std::vector<std::string_view> names;
  for (const manifest::Symbol& symbol : entry.symbols) {
    if (!symbol.rank) names.push_back(symbol.name);
  }
  return names.empty() ? "none" : Join(names, ", ");
}

}  // namespace

Result<Bundle> OpenBundle(const RunFlags& flags, BundleFile::Access access) {
  INGOT_ASSIGN_OR_RETURN(job::OpenedBundle opened,
                         job::OpenBundle({flags.bundle, flags.bundle, flags.weights, access}));
  // A supervisor has shown them already.
  if (IsSupervised()) opened.notes.clear();
  for (const std::string& note : opened.notes) {
    if (!SendMessage("weights", note)) PrintNote(note);
  }
  return std::move(opened.bundle);
}

Result<std::string> OnEachRank(const RunFlags& flags, bool trains, const RankBody& body) {
  // Mapping starts sooner. If the file is then overwritten, a run fails and can be repeated, but
  // training would lose its work.
  using enum BundleFile::Access;
  INGOT_ASSIGN_OR_RETURN(Bundle bundle, OpenBundle(flags, trains ? kCopy : kMap));
  return OnEachRank(std::move(bundle), flags.cluster, trains, body);
}

Result<std::shared_ptr<Workspace>> OpenWorkspace(const RunFlags& flags, Bundle bundle,
                                                 const job::Rank& rank,
                                                 std::shared_ptr<comm::Group> group) {
  INGOT_ASSIGN_OR_RETURN(const int threads, ThreadCount(flags, rank));
  if (!group) {
    INGOT_ASSIGN_OR_RETURN(group, job::JoinGroup(rank, bundle.mesh()));
  }
  INGOT_ASSIGN_OR_RETURN(std::shared_ptr<const Model> model,
                         job::LoadModel(std::move(bundle), flags.device, rank));
  for (const std::string& note : model->loaded().notes()) {
    if (group->is_leader()) PrintNote(note);
  }
  return Workspace::Create(std::move(model), threads, std::move(group));
}

Result<std::unique_ptr<Context>> OpenContext(const RunFlags& flags, Bundle bundle,
                                             const job::Rank& rank) {
  INGOT_ASSIGN_OR_RETURN(const std::shared_ptr<Workspace> workspace,
                         OpenWorkspace(flags, std::move(bundle), rank));
  return OpenContext(flags, workspace, workspace->model().entry_point().name);
}

Result<std::unique_ptr<Context>> OpenContext(const RunFlags& flags,
                                             std::shared_ptr<Workspace> workspace,
                                             std::string_view entry_point) {
  INGOT_RETURN_IF_ERROR(workspace->group().CheckSame(
      "their flags", {{INGOT_OPTION("seed"), flags.seed.value_or("none")}}));
  INGOT_ASSIGN_OR_RETURN(std::unique_ptr<Context> context,
                         Context::Create(std::move(workspace), entry_point));
  if (!flags.seed) return context;
  const std::optional<uint64_t> seed = ParseInteger<uint64_t>(*flags.seed);
  if (!seed)
    return BadInput("{} takes a whole number from 0, not '{}'", Option("seed"), *flags.seed);
  context->random().Seed(*seed);
  return context;
}

Result<std::unique_ptr<Context>> OpenContext(const RunFlags& flags) {
  INGOT_ASSIGN_OR_RETURN(Bundle bundle, OpenBundle(flags));
  return OpenContext(flags, std::move(bundle), {.cpus = AvailableCpus()});
}

Result<std::vector<Tensor>> ReadInputs(const RunFlags& flags, const manifest::EntryPoint& entry) {
  std::vector<Tensor> inputs;
  for (const std::string& path : flags.input_archives) {
    INGOT_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, ReadTensors(path));
    if (tensors.size() == 1 && tensors[0].name.empty()) {
      return BadInput("'{}' holds one tensor with no name; give it as {}", path,
                      Option(std::format("input NAME={}", path)));
    }
    std::ranges::move(tensors, std::back_inserter(inputs));
  }
  for (const std::string& argument : flags.named_inputs) {
    const size_t separator = FindSeparator(argument, entry);
    if (separator == std::string::npos) {
      return BadInput("{} takes NAME=FILE.npy, not '{}'; the model's inputs are: {}",
                      Option("input"), argument,
                      Join(CallerInputs(entry), ", ", &manifest::Port::name));
    }
    INGOT_ASSIGN_OR_RETURN(inputs.emplace_back(), ReadTensor(argument.substr(separator + 1),
                                                             argument.substr(0, separator)));
  }
  return inputs;
}

Result<std::vector<int64_t>> ApplyDimensions(std::span<const std::string> dimensions,
                                             const manifest::EntryPoint& entry,
                                             std::vector<int64_t> sizes) {
  for (const std::string& argument : dimensions) {
    const size_t separator = argument.rfind('=');
    const std::optional<int64_t> size = ParseInteger<int64_t>(argument.substr(separator + 1));
    if (separator == std::string::npos || !size) {
      return BadInput("{} takes NAME=SIZE, not '{}'", Option("dim"), argument);
    }
    const std::string name = argument.substr(0, separator);
    const auto symbol = std::ranges::find(entry.symbols, name, &manifest::Symbol::name);
    if (symbol == entry.symbols.end() || symbol->rank) {
      return BadInput("{}: the bundle has no dynamic dimension '{}'; it has {}",
                      Option(std::format("dim {}", argument)), name, DimensionsText(entry));
    }
    if (*size < symbol->min || *size > symbol->max) {
      return BadInput("{}: the bundle is compiled for {}={}..{}",
                      Option(std::format("dim {}", argument)), name, symbol->min, symbol->max);
    }
    sizes[symbol - entry.symbols.begin()] = *size;
  }
  return sizes;
}

}  // namespace ingot
