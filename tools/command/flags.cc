#include "tools/command/flags.h"

#include <algorithm>

#include "base/system/limits.h"
#include "base/text/integer.h"
#include "base/text/join.h"
#include "base/text/printable.h"
#include "base/text/units.h"
#include "formats/manifest/random_abi.h"
#include "formats/tensors/tensor_file.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/other_weights.h"
#include "runtime/settings.h"
#include "tools/command/supervisor.h"

namespace ingot {
namespace {

Result<int> ThreadCount(const RunFlags& flags, const Rank& rank) {
  if (flags.threads) return ParseCount(*flags.threads, "--threads", ThreadPool::kMaxThreads);
  return DefaultThreads(rank.cpus);
}

// The GPU to use if the bundle has code for one and the user names no device.
Result<int> DefaultGpu(const Rank& rank) {
  if (!rank.membership) return 0;
  const std::optional<std::string> variable = EnvironmentVariable("DEVICE_ID");
  if (!variable) return rank.membership->local_rank();
  if (const std::optional<int> gpu = ParseGpu(*variable)) return *gpu;
  return BadInput("DEVICE_ID takes a GPU's number, not '{}'", *variable);
}

Result<DeviceChoice> ChooseDevice(const RunFlags& flags, const Rank& rank) {
  INGOT_ASSIGN_OR_RETURN(const auto named, NamedDevice(flags.device, "--device"));
  if (named) return *named;
  INGOT_ASSIGN_OR_RETURN(const int gpu, DefaultGpu(rank));
  return DeviceChoice{.gpu = gpu};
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
  std::vector<std::string> notes;
  INGOT_ASSIGN_OR_RETURN(BundleFile file, flags.weights
                                              ? OpenWithWeights(flags.bundle, *flags.weights, notes)
                                              : BundleFile::Open(flags.bundle, access));
  // A supervisor has printed them already.
  if (!IsSupervised()) std::ranges::for_each(notes, PrintNote);
  return Bundle::OpenIndex(flags.bundle, std::move(file));
}

Result<std::shared_ptr<Workspace>> OpenWorkspace(const RunFlags& flags, Bundle bundle,
                                                 const Rank& rank,
                                                 std::shared_ptr<comm::Group> group) {
  INGOT_ASSIGN_OR_RETURN(const int threads, ThreadCount(flags, rank));
  INGOT_ASSIGN_OR_RETURN(const DeviceChoice device, ChooseDevice(flags, rank));
  if (!group && rank.membership) {
    INGOT_ASSIGN_OR_RETURN(group, comm::Group::Join(rank.membership, bundle.mesh()));
  }
  if (!group) group = std::make_shared<comm::Group>();
  INGOT_RETURN_IF_ERROR(bundle.SelectRank(group->rank(), Bundle::Purpose::kRun));
  INGOT_ASSIGN_OR_RETURN(std::shared_ptr<const Model> model,
                         Model::Load(std::move(bundle), device));
  for (const std::string& note : model->loaded().notes()) {
    if (group->is_leader()) PrintNote(note);
  }
  return Workspace::Create(std::move(model), threads, std::move(group));
}

Result<std::unique_ptr<Context>> OpenContext(const RunFlags& flags, Bundle bundle,
                                             const Rank& rank) {
  INGOT_ASSIGN_OR_RETURN(const std::shared_ptr<Workspace> workspace,
                         OpenWorkspace(flags, std::move(bundle), rank));
  return OpenContext(flags, workspace, workspace->model().entry_point().name);
}

Result<std::unique_ptr<Context>> OpenContext(const RunFlags& flags,
                                             std::shared_ptr<Workspace> workspace,
                                             std::string_view entry_point) {
  INGOT_RETURN_IF_ERROR(
      workspace->group().CheckSame("their flags", {{"--seed", flags.seed.value_or("none")}}));
  INGOT_ASSIGN_OR_RETURN(std::unique_ptr<Context> context,
                         Context::Create(std::move(workspace), entry_point));
  if (!flags.seed) return context;
  const std::optional<uint64_t> seed = ParseInteger<uint64_t>(*flags.seed);
  if (!seed) return BadInput("--seed takes a whole number from 0, not '{}'", *flags.seed);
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
      return BadInput("'{0}' holds one tensor with no name; give it as --input NAME={0}", path);
    }
    std::ranges::move(tensors, std::back_inserter(inputs));
  }
  for (const std::string& argument : flags.named_inputs) {
    const size_t separator = FindSeparator(argument, entry);
    if (separator == std::string::npos) {
      return BadInput("--input takes NAME=FILE.npy, not '{}'; the model's inputs are: {}", argument,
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
      return BadInput("--dim takes NAME=SIZE, not '{}'", argument);
    }
    const std::string name = argument.substr(0, separator);
    const auto symbol = std::ranges::find(entry.symbols, name, &manifest::Symbol::name);
    if (symbol == entry.symbols.end() || symbol->rank) {
      return BadInput("--dim {}: the bundle has no dynamic dimension '{}'; it has {}", argument,
                      name, DimensionsText(entry));
    }
    if (*size < symbol->min || *size > symbol->max) {
      return BadInput("--dim {}: the bundle is compiled for {}={}..{}", argument, name, symbol->min,
                      symbol->max);
    }
    sizes[symbol - entry.symbols.begin()] = *size;
  }
  return sizes;
}

}  // namespace ingot
