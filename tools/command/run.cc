// `ingot run`: one call of a model, from files to a file or a summary.

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/join.h"
#include "formats/npy.h"
#include "tools/command/element_values.h"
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

}  // namespace

Result<std::string> Run(const RunFlags& flags, const std::optional<std::string>& output_path) {
  INGOT_ASSIGN_OR_RETURN(const std::unique_ptr<Context> context, OpenContext(flags));
  const manifest::EntryPoint& entry = context->model().entry_point();
  const bool as_npy = output_path && output_path->ends_with(".npy");
  if (as_npy && entry.outputs.size() != 1) {
    return BadInput("'{}' can hold one tensor, and the model has {} outputs ({}); name a .npz file",
                    *output_path, entry.outputs.size(),
                    Join(entry.outputs, ", ", &manifest::Port::name));
  }
  INGOT_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs, ReadInputs(flags, entry));
  INGOT_ASSIGN_OR_RETURN(const auto outputs, context->Run(Views(inputs)));

  if (output_path) {
    INGOT_RETURN_IF_ERROR(as_npy ? WriteNpy(*output_path, outputs.front())
                                 : WriteNpz(*output_path, outputs));
  }
  if (flags.json) {
    return JsonText({{"outputs", TensorsJson(outputs)},
                     {"target", context->model().program().target},
                     {"threads", context->threads()}});
  }
  return output_path ? "" : SummaryText(outputs);
}

}  // namespace ingot
