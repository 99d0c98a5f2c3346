#include "tools/compiler/compile_command.h"

#include <filesystem>

#include "compiler/driver/compile.h"
#include "compiler/pool/sizing.h"
#include "formats/npy.h"
#include "llvm/ADT/StringExtras.h"
#include "tools/command/program.h"
#include "tools/command/report.h"

namespace ingot {
namespace {

using llvm::StringRef;

Result<std::vector<CpuLevel>> ParseTargets(std::vector<std::string> names) {
  if (names.empty()) names = {"cpu"};
  std::vector<CpuLevel> levels;
  for (const std::string& name : names) {
    std::optional<CpuLevel> level = CpuLevelNamed(name);
    if (name == "cpu") {
      INGOT_ASSIGN_OR_RETURN(level, HostCpuLevel());
    }
    if (!level) {
      return BadInput("--target: there is no target '{}'; choose cpu, cpu:x86-64-v2, cpu:x86-64-v3 or cpu:x86-64-v4", name);
    }
    if (!llvm::is_contained(levels, *level)) levels.push_back(*level);
  }
  return levels;
}

Result<ImportOptions> ParseImportOptions(const CompileFlags& flags) {
  ImportOptions options;
  for (const std::string& text : flags.dims) {
    const auto [name, value] = StringRef(text).rsplit('=');
    const auto [min, max] = value.contains("..") ? value.split("..") : std::pair(value, value);
    Dim::Range& range = options.dims[name.str()];
    if (min.getAsInteger(10, range.min) || max.getAsInteger(10, range.max) || range.min < 0 || range.max < range.min) {
      return BadInput("--dim: '{}' is not NAME=SIZE or NAME=MIN..MAX, with 0 <= MIN <= MAX", text);
    }
  }
  for (const std::string& text : flags.shapes) {
    const auto [name, value] = StringRef(text).rsplit('=');
    Sizes& sizes = options.shapes[name.str()] = {};
    const auto is_size = [&](StringRef part) { return !part.getAsInteger(10, sizes.emplace_back()) && sizes.back() >= -1; };
    if (name == text || !(value.empty() || llvm::all_of(llvm::split(value, ','), is_size))) {
      return BadInput("--shape: '{}' is not NAME=SIZE,SIZE,...", text);
    }
  }
  for (const std::string& text : flags.bindings) {
    const auto [name, path] = StringRef(text).split('=');
    if (path.empty()) return BadInput("--bind: '{}' is not NAME=FILE.npy", text);
    INGOT_ASSIGN_OR_RETURN(const Tensor tensor, ReadNpy(path.str()));
    options.bound.insert_or_assign(name.str(), HostTensor(tensor.type, tensor.shape, tensor.data.bytes.data(), tensor.data.owner));
  }
  return options;
}

Result<PoolOptions> ParsePoolOptions(const CompileFlags& flags) {
  INGOT_ASSIGN_OR_RETURN(const PoolSize size, ChoosePoolSize(flags.jobs));
  PoolOptions options{.worker_command = {std::filesystem::read_symlink("/proc/self/exe").replace_filename("ingot-worker")},
                      .workers = size.workers};
  if (!flags.no_cache) {
    INGOT_ASSIGN_OR_RETURN(options.cache, ChooseCacheOptions(flags.cache_directory));
  }
  return options;
}

}  // namespace

CLI::App* AddCompileCommand(CLI::App& app, CompileFlags& flags) {
  CLI::App* command = app.add_subcommand("compile", "Compile an ONNX model into a bundle");
  command->add_option("MODEL", flags.model, "An ONNX file, or a .mlir file from --dump-ir")->required()->type_name("");
  command->add_option("-o,--output", flags.output, "The bundle")->required()->type_name("FILE");
  AddRepeatable(*command, "--target", flags.targets, "TARGET", "cpu (this machine; default), cpu:x86-64-v2, -v3 or -v4. Repeat for several");
  AddRepeatable(*command, "--dim", flags.dims, "NAME=SIZE|MIN..MAX", "Fix or bound a named dimension");
  AddRepeatable(*command, "--shape", flags.shapes, "NAME=SIZE,...", "Give an input's shape");
  AddRepeatable(*command, "--bind", flags.bindings, "NAME=FILE.npy", "Make an input a constant");
  command->add_option("-O", flags.level, "-O0 leaves one kernel per operation")->type_name("0|1")->check(CLI::Range(0, 1).description(""));
  command->add_option("--dump-ir", flags.dump_directory, "Write the graph after each pass")->type_name("DIR");
  command->add_option("-j,--jobs", flags.jobs, "Worker processes")->type_name("N");
  command->add_option("--cache-dir", flags.cache_directory, "Where compiled kernels are kept")->type_name("DIR");
  command->add_flag("--no-cache", flags.no_cache, "Neither read nor write the cache");
  command->add_flag("--strict", flags.strict, "Fail rather than compile a kernel in a simpler way");
  command->add_flag("--json", flags.json, "Print one JSON object");
  return command->footer(Example("  ingot compile model.onnx -o model.ingot --dim seq=1..512"));
}

Result<std::string> RunCompileCommand(const CompileFlags& flags) {
  CompileOptions options{.model = flags.model, .output = flags.output, .optimize = flags.level > 0, .dump_directory = flags.dump_directory};
  if (std::error_code ignored; std::filesystem::equivalent(flags.model, flags.output, ignored)) {
    return BadInput("-o: {} is the model itself", flags.output);
  }
  INGOT_ASSIGN_OR_RETURN(options.targets, ParseTargets(flags.targets));
  INGOT_ASSIGN_OR_RETURN(options.import, ParseImportOptions(flags));
  INGOT_ASSIGN_OR_RETURN(const PoolOptions pool_options, ParsePoolOptions(flags));
  Pool pool(pool_options);
  INGOT_ASSIGN_OR_RETURN(const CompileReport report, Compile(options, pool));

  Seconds total{};
  Json phases;
  for (const auto& [name, time] : report.phases) {
    phases[name] = time.count();
    total += time;
  }
  if (!flags.json) return std::format("{}: {} in {}\n", flags.output, FormatCount(report.kernels, "kernel"), FormatDuration(total));
  return JsonText({{"kernels", report.kernels}, {"unique_kernels", report.unique_kernels},
                   {"cache_hits", pool.statistics().cache_hits}, {"jobs", pool_options.workers},
                   {"retries", pool.statistics().retries}, {"fallbacks", 0}, {"seconds", total.count()}, {"phases", phases}});
}

}  // namespace ingot
