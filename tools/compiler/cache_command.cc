// Shows or empties the kernel cache.

#include "tools/compiler/cache_command.h"

#include <format>
#include <vector>

#include "base/text/printable.h"
#include "base/text/units.h"
#include "compiler/pool/cache.h"
#include "tools/command/report.h"

namespace ingot {
namespace {

Result<std::string> Info(const CacheOptions& cache, bool json) {
  INGOT_ASSIGN_OR_RETURN(const CacheUsage usage, MeasureCache(cache.directory));
  const Status writable = CheckCacheWritable(cache.directory);
  if (json) {
    return JsonText({{"directory", cache.directory},
                     {"entries", usage.entries},
                     {"bytes", usage.bytes},
                     {"capacity_bytes", cache.capacity},
                     {"writable", writable.ok()}});
  }
  const std::vector<TableRow> rows = {
      {"directory", cache.directory},
      {"kernels", std::to_string(usage.entries)},
      {"size", std::format("{} of {}", FormatSize(usage.bytes), FormatSize(cache.capacity))},
      {"writable", writable.ok() ? "yes" : "no: " + writable.message()}};
  return TableText(rows, "<<");
}

Result<std::string> Clear(const CacheOptions& cache, bool json) {
  INGOT_ASSIGN_OR_RETURN(const CacheUsage removed, ClearCache(cache.directory));
  if (json) {
    return JsonText({{"directory", cache.directory},
                     {"removed_entries", removed.entries},
                     {"removed_bytes", removed.bytes}});
  }
  return std::format("removed {} ({}) from {}\n", FormatCount(removed.entries, "kernel"),
                     FormatSize(removed.bytes), Printable(cache.directory));
}

}  // namespace

CLI::App* AddCacheCommand(CLI::App& app, CacheFlags& flags) {
  CLI::App* command = app.add_subcommand("cache", "Show or clear the kernel cache");
  command->add_option("ACTION", flags.action, "`clear` removes cached kernels, and no other file")
      ->required()
      ->type_name("")
      ->check(CLI::IsMember({"info", "clear"}));
  command
      ->add_option("--cache-dir", flags.directory,
                   "Default: INGOT_CACHE_DIR, else ingot/kernels in XDG_CACHE_HOME or ~/.cache")
      ->type_name("DIR");
  command->add_flag("--json", flags.json, "Print one JSON object");
  return command->footer("Example:\n  ingot cache info\n  ingot cache clear --cache-dir kernels");
}

Result<std::string> RunCacheCommand(const CacheFlags& flags) {
  INGOT_ASSIGN_OR_RETURN(const CacheOptions cache, ChooseCacheOptions(flags.directory));
  return flags.action == "clear" ? Clear(cache, flags.json) : Info(cache, flags.json);
}

}  // namespace ingot
