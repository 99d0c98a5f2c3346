#include "tools/compiler/model_flags.h"

#include <set>

#include "base/option.h"
#include "base/system/cpu_level.h"
#include "base/text/join.h"
#include "compiler/driver/compile.h"
#include "formats/abi/cuda_abi.h"
#include "formats/tensors/tensor_file.h"
#include "llvm/ADT/StringExtras.h"
#include "tools/command/program.h"

namespace ingot {
namespace {

using llvm::StringRef;

// The target's full name.
Result<std::string> ParseTarget(const std::string& name) {
  if (name == "cpu") {
    INGOT_ASSIGN_OR_RETURN(const CpuTarget host, HostCpuTarget());
    return Name(host);
  }
  if (const std::optional<CpuTarget> cpu = CpuTargetNamed(name)) return Name(*cpu);
  if (const std::optional<int> architecture = CudaArchitecture(name)) {
    return std::format("{}{}", kCudaTargetPrefix, *architecture);
  }
  return BadInput(
      "{}: there is no target '{}'; choose cpu, cpu:x86-64-v2, cpu:x86-64-v3, cpu:x86-64-v4 (which "
      "may end in +vnni, +bf16 and +amx), cpu:aarch64, or a GPU such as cuda:sm_80 or cuda:sm_90",
      Option("target"), name);
}

Result<std::vector<std::string>> ParseTargets(std::vector<std::string> names) {
  if (names.empty()) names = {"cpu"};
  std::vector<std::string> targets;
  for (const std::string& name : names) {
    INGOT_ASSIGN_OR_RETURN(const std::string target, ParseTarget(name));
    if (!llvm::is_contained(targets, target)) targets.push_back(target);
  }
  return targets;
}

Result<Precision> ParsePrecision(const std::string& name) {
  if (name == "f32") return Precision::kF32;
  if (name == "tf32") return Precision::kTf32;
  if (name == "bf16") return Precision::kBF16;
  if (name == "f16") return Precision::kF16;
  return BadInput("{}: '{}' is not one of f32, tf32, bf16 and f16", Option("precision"), name);
}

Result<int64_t> ParseNchwcBlock(const std::string& text) {
  if (text == "8" || text == "16") return std::stoll(text);
  if (text != "host") return BadInput("{}: '{}' is not 8, 16 or host", Option("nchwc-block"), text);
  INGOT_ASSIGN_OR_RETURN(const CpuLevel level, HostCpuLevel());
  return level == CpuLevel::kV4 || level == CpuLevel::kAarch64 ? 16 : 8;
}

Result<ImportOptions> ParseImportOptions(const ModelFlags& flags) {
  ImportOptions options;
  if (flags.nchwc_block) {
    INGOT_ASSIGN_OR_RETURN(options.nchwc_block, ParseNchwcBlock(*flags.nchwc_block));
  }
  std::map<StringRef, StringRef> bounds;
  for (const std::string& text : flags.dims) {
    const auto [name, all] = StringRef(text).rsplit('=');
    const StringRef value = all.split('@').first;
    if (all.contains('@')) options.kept_dims.insert(name.str());
    if (value.empty() && all.contains('@')) {
      options.dims.try_emplace(name.str(), Dim::Range{0, kDefaultDimBound});
      continue;
    }
    if (const StringRef first = bounds.emplace(name, value).first->second; first != value) {
      return BadInput("{}: '{}' is given as both {} and {}; keep one", Option("dim"), name.str(),
                      first.str(), value.str());
    }
    const auto [min, max] = value.contains("..") ? value.split("..") : std::pair(value, value);
    Dim::Range& range = options.dims[name.str()];
    if (min.getAsInteger(10, range.min) || max.getAsInteger(10, range.max) || range.min < 0 ||
        range.max < range.min) {
      return BadInput("{}: '{}' is not NAME=SIZE or NAME=MIN..MAX, with 0 <= MIN <= MAX",
                      Option("dim"), text);
    }
  }
  for (const std::string& text : flags.shapes) {
    const auto [name, value] = StringRef(text).rsplit('=');
    Sizes& sizes = options.shapes[name.str()] = {};
    const auto is_size = [&](StringRef part) {
      return !part.getAsInteger(10, sizes.emplace_back()) && sizes.back() >= -1;
    };
    if (name == text || !(value.empty() || llvm::all_of(llvm::split(value, ','), is_size))) {
      return BadInput("{}: '{}' is not NAME=SIZE,SIZE,...", Option("shape"), text);
    }
  }
  for (const std::string& text : flags.bindings) {
    const auto [name, path] = StringRef(text).split('=');
    if (path.empty()) return BadInput("{}: '{}' is not NAME=FILE.npy", Option("bind"), text);
    INGOT_ASSIGN_OR_RETURN(const Tensor tensor, ReadTensor(path.str(), name));
    options.bound.insert_or_assign(
        name.str(),
        HostTensor(tensor.type, tensor.shape, tensor.data.bytes.data(), tensor.data.owner));
  }
  options.fed.insert(flags.fed.begin(), flags.fed.end());
  for (const std::string& text : flags.states) {
    const auto [input, output] = StringRef(text).split('=');
    if (input.empty() || output.empty())
      return BadInput("{}: '{}' is not INPUT=OUTPUT", Option("state"), text);
    options.states.push_back({input.str(), output.str()});
  }
  return options;
}

// What follows the first "@" of each --dim, as PipelineOptions has it.
Result<llvm::SmallVector<std::string>> ParseTypicalSizes(const ModelFlags& flags,
                                                         const ImportOptions& options) {
  // Each combination of sizes is a copy of the model's kernels.
  constexpr size_t kMostCombinations = 16;
  std::map<std::string, std::set<int64_t>> by_name;
  for (const std::string& text : flags.dims) {
    const auto [name, value] = StringRef(text).rsplit('=');
    std::set<int64_t>& sizes = by_name[name.str()];
    const auto [min, max] = options.dims.at(name.str());
    for (const StringRef part : llvm::drop_begin(llvm::to_vector(llvm::split(value, '@')))) {
      int64_t size = 0;
      if (part.getAsInteger(10, size) || size < std::max<int64_t>(min, 1) || size > max) {
        return BadInput("{}: in '{}', each '@' must be followed by a size from {} to {}",
                        Option("dim"), text, std::max<int64_t>(min, 1), max);
      }
      sizes.insert(size);
    }
  }
  llvm::SmallVector<std::string> lists;
  size_t combinations = 1;
  for (const auto& [name, sizes] : by_name) {
    if (sizes.empty()) continue;
    lists.push_back(name + "=" +
                    Join(sizes, "@", [](int64_t size) { return std::to_string(size); }));
    combinations *= sizes.size();
    if (combinations > kMostCombinations) {
      return BadInput("{}: the sizes after '@' make more than {} combinations; name fewer",
                      Option("dim"), kMostCombinations);
    }
  }
  return lists;
}

}  // namespace

void AddModelFlags(CLI::App& command, ModelFlags& flags) {
  command
      .add_option("MODEL", flags.path,
                  "An ONNX file, an exporter's folder, or Ingot's IR as a .mlir file")
      ->required()
      ->type_name("");
  command.add_option("--weights", flags.weights, "The weights of a .mlir file")
      ->type_name("FILE.safetensors");
  AddRepeatable(command, "--op-library", flags.op_libraries, "FILE",
                "Defines unknown operators: ONNX functions, or a shared library of kernels");
  AddRepeatable(command, "--target", flags.targets, "TARGET",
                "cpu (this machine; default), cpu:x86-64-v2, -v3, -v4, cpu:aarch64, cuda:sm_80, "
                "cuda:sm_90, ... Repeat for several");
  command
      .add_option("--precision", flags.precision,
                  "Compute f32 matmuls and convolutions, and what follows them, in this type")
      ->type_name("f32|tf32|bf16|f16");
  command.add_option("--quantize", flags.quantization, "Round the weights of matmuls to this type")
      ->type_name("int8|int4");
  command
      .add_option("--activations", flags.activations,
                  "What meets quantised weights on a CPU (default: what the model asks for)")
      ->type_name("int8|float");
  command.add_flag("--no-winograd", flags.no_winograd,
                   "Compute every convolution directly, without Winograd's method");
  AddRepeatable(command, "--dim", flags.dims, "NAME=SIZE|MIN..MAX[@SIZE...]",
                "Fix or bound a named dimension. Each @SIZE is a size to optimise for, as in "
                "seq=1..4096@1@512");
  command.add_flag("--assume-equal-dims", flags.assumes_equal_dims,
                   "Refuse calls in which dynamic sizes differ that have one label, or that "
                   "broadcast together. This shortens the compile");
  AddRepeatable(command, "--shape", flags.shapes, "NAME=SIZE,...", "Give an input's shape");
  AddRepeatable(command, "--bind", flags.bindings, "NAME=FILE.npy",
                "Make an input a constant, or replace an initializer");
  AddRepeatable(command, "--feed", flags.fed, "NAME",
                "Keep an input that has an initializer as an input");
  AddRepeatable(command, "--state", flags.states, "INPUT=OUTPUT",
                "Keep an output in the context as the next call's input. Names pair by *");
  command
      .add_option("--nchwc-block", flags.nchwc_block,
                  "The channels in a block, for a model that ONNX Runtime saved in that layout")
      ->type_name("8|16|host");
  command.add_option("-O", flags.level, "-O0 leaves one kernel per operation")
      ->type_name("0|1")
      ->check(CLI::Range(0, 1).description(""));
}

Result<CompileOptions> ParseModelFlags(const ModelFlags& flags) {
  CompileOptions options{.winograd = !flags.no_winograd, .optimize = flags.level > 0};
  INGOT_ASSIGN_OR_RETURN(options.targets, ParseTargets(flags.targets));
  INGOT_ASSIGN_OR_RETURN(options.precision, ParsePrecision(flags.precision));
  if (flags.quantization) {
    if (flags.quantization != "int8" && flags.quantization != "int4") {
      return BadInput("{}: '{}' is not int8 or int4", Option("quantize"), *flags.quantization);
    }
    options.weight_bits = flags.quantization == "int8" ? 8 : 4;
  }
  if (flags.activations && flags.activations != "int8" && flags.activations != "float") {
    return BadInput("{}: '{}' is not int8 or float", Option("activations"), *flags.activations);
  }
  options.activations = flags.activations.value_or("");
  INGOT_ASSIGN_OR_RETURN(options.import, ParseImportOptions(flags));
  if (!flags.assumes_equal_dims) options.import.size_rule = SizeRule::kBoth;
  INGOT_ASSIGN_OR_RETURN(options.typical_sizes, ParseTypicalSizes(flags, options.import));
  return options;
}

}  // namespace ingot
