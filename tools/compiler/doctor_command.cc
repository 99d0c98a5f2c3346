// Reports what Ingot finds on this machine, and what it would therefore do.

#include "tools/compiler/doctor_command.h"

#include <format>
#include <vector>

#include "base/system/cpu_target.h"
#include "base/system/limits.h"
#include "base/text/join.h"
#include "base/text/units.h"
#include "compiler/pool/cache.h"
#include "compiler/pool/sizing.h"
#include "tools/command/report.h"
#include "tools/compiler/optional_libraries.h"

namespace ingot {
namespace {

// Each finding is stated twice, side by side: for programs and for people.
struct Findings {
  Json json;
  std::vector<TableRow> rows;
};

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Status ExamineLimits(Findings& findings) {
  const Limits limits = FindLimits();
  INGOT_ASSIGN_OR_RETURN(const PoolSize size, ChoosePoolSize(std::nullopt, limits));
  findings.json["limits"] = {{"cpus", limits.cpus()},
                             {"affinity_cpus", limits.affinity_cpus},
                             {"cpu_quota", OrNull(limits.cpu_quota)},
                             {"memory_limit_bytes", OrNull(limits.memory_limit)},
                             {"memory_available_bytes", OrNull(limits.memory_available)}};
  findings.json["workers"] = size.workers;
  findings.json["workers_reason"] = size.reason;

  std::vector<TableRow>& rows = findings.rows;
  rows.push_back({"affinity", FormatCount(limits.affinity_cpus, "CPU")});
  rows.push_back({"CPU quota", limits.cpu_quota
                                   ? std::format("{:.4g} (cgroup v{})", *limits.cpu_quota,
                                                 limits.cpu_quota_version)
                                   : "none"});
  rows.push_back(
      {"memory limit", limits.memory_limit
                           ? std::format("{} (cgroup v{})", FormatSize(*limits.memory_limit),
                                         limits.memory_limit_version)
                           : "none"});
  rows.push_back({"memory available",
                  limits.memory_available ? FormatSize(*limits.memory_available) : "unknown"});
  rows.push_back({"a compile uses", size.Describe()});
  return {};
}

Status ExamineInstructionSets(Findings& findings) {
  INGOT_ASSIGN_OR_RETURN(const CpuTarget host, HostCpuTarget());
  findings.json["cpu_target"] = Name(host);
  findings.rows.push_back({"--target cpu", Name(host)});
  for (const CpuLevel level : kCpuLevels) {
    INGOT_ASSIGN_OR_RETURN(const std::vector<std::string_view> missing, MissingCpuFeatures(level));
    findings.json["instruction_sets"].push_back(
        {{"target", Name(level)}, {"supported", missing.empty()}, {"missing_features", missing}});
    findings.rows.push_back(
        {Name(level), missing.empty() ? "runs here" : "needs " + Join(missing, ", ")});
  }
  return {};
}

Status ExamineCache(const std::optional<std::string>& directory, Findings& findings) {
  INGOT_ASSIGN_OR_RETURN(const CacheOptions cache, ChooseCacheOptions(directory));
  const Result<CacheUsage> measured = MeasureCache(cache.directory);
  const CacheUsage usage = measured.ok() ? *measured : CacheUsage();
  const Status writable = CheckCacheWritable(cache.directory);
  findings.json["cache"] = {{"directory", cache.directory},
                            {"entries", usage.entries},
                            {"bytes", usage.bytes},
                            {"capacity_bytes", cache.capacity},
                            {"writable", writable.ok()}};
  findings.rows.push_back(
      {"kernel cache",
       std::format("{}: {}, {} of {}", cache.directory, FormatCount(usage.entries, "kernel"),
                   FormatSize(usage.bytes), FormatSize(cache.capacity))});
  if (const Status& trouble = writable.ok() ? measured.status() : writable; !trouble.ok()) {
    findings.rows.push_back({"", trouble.message() + "; set INGOT_CACHE_DIR to another directory"});
  }
  return {};
}

void ExamineLibraries(Findings& findings) {
  findings.rows.push_back({"libraries", "optional: only GPUs and JPEG images need any"});
  for (const OptionalLibrary& library : FindOptionalLibraries()) {
    findings.json["libraries"].push_back({{"name", library.name},
                                          {"purpose", library.purpose},
                                          {"found", library.found()},
                                          {"path", library.path},
                                          {"remedy", library.remedy}});
    findings.rows.push_back(
        {std::format("  {}", library.name),
         library.found() ? "found: " + library.path : "missing: " + library.remedy});
  }
}

}  // namespace

CLI::App* AddDoctorCommand(CLI::App& app, DoctorFlags& flags) {
  CLI::App* command =
      app.add_subcommand("doctor", "Show the limits, instruction sets and libraries found here");
  command->add_option("--cache-dir", flags.cache_directory, "The kernel cache to examine")
      ->type_name("DIR");
  command->add_flag("--json", flags.json, "Print one JSON object");
  return command->footer("Example:\n  ingot doctor");
}

Result<std::string> RunDoctorCommand(const DoctorFlags& flags) {
  Findings findings;
  INGOT_RETURN_IF_ERROR(ExamineLimits(findings));
  INGOT_RETURN_IF_ERROR(ExamineInstructionSets(findings));
  INGOT_RETURN_IF_ERROR(ExamineCache(flags.cache_directory, findings));
  ExamineLibraries(findings);
  return flags.json ? JsonText(findings.json) : TableText(findings.rows, "<<");
}

}  // namespace ingot
