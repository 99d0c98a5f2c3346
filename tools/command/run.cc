// `ingot run`: calls of a model, from files to a file or a summary.

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/files/file_watch.h"
#include "base/shapes/element_values.h"
#include "base/text/join.h"
#include "formats/tensors/tensor_file.h"
#include "tools/command/files_read.h"
#include "tools/command/flags.h"
#include "tools/command/report.h"
#include "tools/command/subcommands.h"

namespace ingot {
namespace {

constexpr size_t kValuesShown = 6;

template <typename Element>
std::string ValueText(Element value) {
  if constexpr (std::is_integral_v<Element>) {
    return std::to_string(value);
  } else {
    return std::format("{:.5g}", static_cast<double>(value));
  }
}

template <typename Element>
std::string Summarize(std::span<const Element> values) {
  const auto shown = values.first(std::min(values.size(), kValuesShown));
  const std::string text = Join(shown, ", ", ValueText<Element>);
  if (shown.size() == values.size()) return std::format("[{}]", text);

  double min = std::numeric_limits<double>::quiet_NaN();
  double max = min;
  double sum = 0;
  size_t numbers = 0;
  for (const Element element : values) {
    const auto value = static_cast<double>(element);
    if (std::isnan(value)) continue;
    min = std::fmin(min, value);
    max = std::fmax(max, value);
    sum += value;
    ++numbers;
  }
  return std::format(
      "[{}, ...]  min {:.5g}  mean {:.5g}  max {:.5g}{}", text, min,
      sum / static_cast<double>(numbers), max,
      numbers < values.size() ? std::format("  {} NaN", values.size() - numbers) : "");
}

std::string SummaryText(std::span<const TensorView> outputs) {
  std::vector<TableRow> rows;
  for (const TensorView& output : outputs) {
    const std::string summary = VisitElementType(output.type, [&]<typename Element>(Element) {
      return Summarize(std::span(reinterpret_cast<const Element*>(output.data.data()),
                                 output.data.size() / sizeof(Element)));
    });
    rows.push_back({std::string(output.name), TypeText(output.type, output.shape), summary});
  }
  return TableText(rows, "<<<");
}

// Each -o but a lone one is a call of its own, on the --inputs in the same position.
Result<std::vector<RunFlags>> SplitCalls(const RunFlags& flags, size_t output_count) {
  if (output_count <= 1) return std::vector{flags};
  if (flags.input_archives.size() != output_count) {
    return BadInput("successive calls take --inputs and -o in pairs; given {} --inputs and {} -o",
                    flags.input_archives.size(), output_count);
  }
  std::vector<RunFlags> calls(output_count, flags);
  for (size_t i = 0; i < output_count; ++i) calls[i].input_archives = {flags.input_archives[i]};
  return calls;
}

Status CheckOutputPath(const std::string& path, const manifest::EntryPoint& entry) {
  if (!path.ends_with(".npy") || entry.outputs.size() == 1) return {};
  return BadInput("'{}' can hold one tensor, and the model has {} outputs ({}); name a .npz file",
                  path, entry.outputs.size(), Join(entry.outputs, ", ", &manifest::Port::name));
}

Result<std::string> RunCalls(const RunFlags& flags, std::span<const RunFlags> calls,
                             std::span<const std::string> output_paths, Context& context) {
  comm::Group& group = context.group();
  INGOT_RETURN_IF_ERROR(
      group.CheckSame("their flags", {{"the number of calls", std::to_string(calls.size())}}));
  const manifest::EntryPoint& entry = context.model().entry_point();
  for (const std::string& path : output_paths) INGOT_RETURN_IF_ERROR(CheckOutputPath(path, entry));

  std::vector<Tensor> inputs;
  std::span<const TensorView> outputs;
  for (size_t i = 0; i < calls.size(); ++i) {
    // The inputs stay in their files while the call runs.
    FileWatch input_files;
    for (const NamedPath& file : InputFilesRead(calls[i])) input_files.Add(*file.path);
    INGOT_ASSIGN_OR_RETURN(inputs, ReadInputs(calls[i], entry));
    const Result<std::span<const TensorView>> result = context.Run(Views(inputs));
    if (!result.ok()) {
      return calls.size() == 1 ? result.status()
                               : result.status().At(std::format("call {}", i + 1));
    }
    outputs = *result;
    Status unchanged = context.model().bundle().CheckUnchanged();
    if (unchanged.ok()) unchanged = input_files.CheckUnchanged();
    INGOT_RETURN_IF_ERROR(group.Agree(unchanged, "the end of a call"));
    const bool writes = group.is_leader() && !output_paths.empty();
    INGOT_RETURN_IF_ERROR(group.Agree(writes ? WriteTensors(output_paths[i], outputs) : Status(),
                                      "the writing of the outputs"));
  }
  if (!group.is_leader()) return "";
  if (flags.json) {
    return JsonText({{"outputs", TensorsJson(outputs)},
                     {"target", context.model().program().target},
                     {"device", context.model().loaded().device_name()},
                     {"notes", context.model().loaded().notes()},
                     {"devices", group.size()},
                     {"threads", context.threads()}});
  }
  return output_paths.empty() ? SummaryText(outputs) : "";
}

}  // namespace

Result<std::string> Run(const RunFlags& flags, const std::vector<std::string>& output_paths) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<RunFlags> calls, SplitCalls(flags, output_paths.size()));
  std::vector<NamedPath> outputs;
  outputs.reserve(output_paths.size());
  for (const std::string& path : output_paths) outputs.push_back({"-o", path});
  INGOT_RETURN_IF_ERROR(RefuseOverwriting(FilesRead(flags), outputs));
  return OnEachRank(flags, /*trains=*/false,
                    [&](Bundle bundle, const job::Rank& rank) -> Result<std::string> {
                      INGOT_ASSIGN_OR_RETURN(const std::unique_ptr<Context> context,
                                             OpenContext(flags, std::move(bundle), rank));
                      return RunCalls(flags, calls, output_paths, *context);
                    });
}

}  // namespace ingot
