// Shows, trims or empties the cache.

#include "tools/compiler/cache_command.h"

#include <format>
#include <vector>

#include "base/text/printable.h"
#include "base/text/units.h"
#include "compiler/pool/cache.h"
#include "tools/command/report.h"

namespace ingot {
namespace {

// Notes are small, and save only a reading of the model.
constexpr uint64_t kNotesCapacity = uint64_t{32} << 20;

struct Usage {
  CacheUsage kernels;
  CacheUsage bundles;
};

// `action` measures or removes the entries of one kind, which has a capacity.
template <typename Action>
Result<Usage> ForEachKind(const CacheOptions& cache, const Action& action) {
  Usage usage;
  INGOT_ASSIGN_OR_RETURN(usage.kernels, action(EntryKind::kKernel, cache.capacity));
  INGOT_ASSIGN_OR_RETURN(usage.bundles, action(EntryKind::kBundle, cache.bundle_capacity));
  INGOT_RETURN_IF_ERROR(action(EntryKind::kNote, kNotesCapacity).status());
  return usage;
}

std::string UsageText(const CacheUsage& usage, uint64_t capacity) {
  return std::format("{} ({} of {})", usage.entries, FormatSize(usage.bytes), FormatSize(capacity));
}

Result<std::string> Info(const CacheOptions& cache, bool json) {
  const auto measure = [&](EntryKind kind, uint64_t) {
    return MeasureCache(cache.directory, kind);
  };
  INGOT_ASSIGN_OR_RETURN(const Usage usage, ForEachKind(cache, measure));
  const Status writable = CheckCacheWritable(cache.directory);
  if (json) {
    return JsonText({{"directory", cache.directory},
                     {"entries", usage.kernels.entries},
                     {"bytes", usage.kernels.bytes},
                     {"capacity_bytes", cache.capacity},
                     {"bundles", usage.bundles.entries},
                     {"bundle_bytes", usage.bundles.bytes},
                     {"bundle_capacity_bytes", cache.bundle_capacity},
                     {"writable", writable.ok()}});
  }
  const std::vector<TableRow> rows = {
      {"directory", cache.directory},
      {"kernels", UsageText(usage.kernels, cache.capacity)},
      {"bundles", UsageText(usage.bundles, cache.bundle_capacity)},
      {"writable", writable.ok() ? "yes" : "no: " + writable.message()}};
  return TableText(rows, "<<");
}

Result<std::string> Remove(const CacheOptions& cache, bool all, bool json) {
  const auto remove = [&](EntryKind kind, uint64_t capacity) {
    return all ? ClearCache(cache.directory, kind) : TrimCache(cache.directory, kind, capacity);
  };
  INGOT_ASSIGN_OR_RETURN(const Usage removed, ForEachKind(cache, remove));
  const auto& [kernels, bundles] = removed;
  if (json) {
    return JsonText({{"directory", cache.directory},
                     {"removed_entries", kernels.entries},
                     {"removed_bytes", kernels.bytes},
                     {"removed_bundles", bundles.entries},
                     {"removed_bundle_bytes", bundles.bytes}});
  }
  return std::format("removed {} ({}) and {} ({}) from {}\n",
                     FormatCount(kernels.entries, "kernel"), FormatSize(kernels.bytes),
                     FormatCount(bundles.entries, "bundle"), FormatSize(bundles.bytes),
                     Printable(cache.directory));
}

}  // namespace

CLI::App* AddCacheCommand(CLI::App& app, CacheFlags& flags) {
  CLI::App* command = app.add_subcommand("cache", "Show, trim or clear the cache");
  command
      ->add_option(
          "ACTION", flags.action,
          "`clear` removes cached kernels and bundles, and `trim` those that exceed the sizes")
      ->required()
      ->type_name("")
      ->check(CLI::IsMember({"info", "trim", "clear"}));
  command
      ->add_option("--cache-dir", flags.directory,
                   "Default: INGOT_CACHE_DIR, else ingot/kernels in XDG_CACHE_HOME or ~/.cache")
      ->type_name("DIR");
  command->add_flag("--json", flags.json, "Print one JSON object");
  return command->footer("Example:\n  ingot cache info\n  ingot cache clear --cache-dir kernels");
}

Result<std::string> RunCacheCommand(const CacheFlags& flags) {
  INGOT_ASSIGN_OR_RETURN(const CacheOptions cache, ChooseCacheOptions(flags.directory));
  return flags.action == "info" ? Info(cache, flags.json)
                                : Remove(cache, flags.action == "clear", flags.json);
}

}  // namespace ingot
