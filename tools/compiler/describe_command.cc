// Shows what an ONNX file declares, without compiling it.

#include "tools/compiler/describe_command.h"

#include <format>
#include <vector>

#include "base/text/join.h"
#include "base/text/units.h"
#include "compiler/frontend/open_model.h"
#include "tools/command/program.h"
#include "tools/command/report.h"

namespace ingot {
namespace {

// A value may be a whole vocabulary.
constexpr size_t kMostShownBytes = 80;

// A size, a label, or else null.
Json AxisJson(const DeclaredAxis& axis) {
  if (axis.size >= 0) return axis.size;
  return axis.label.empty() ? Json() : Json(axis.label);
}

Json ValuesJson(const std::vector<DeclaredValue>& values) {
  Json list = Json::array();
  for (const DeclaredValue& value : values) {
    Json shape = value.shape ? Json::array() : Json();
    Json denotations = Json::array();
    for (const DeclaredAxis& axis : value.shape.value_or(std::vector<DeclaredAxis>())) {
      shape.push_back(AxisJson(axis));
      denotations.push_back(axis.denotation);
    }
    list.push_back({{"name", value.name},
                    {"type", value.type},
                    {"shape", shape},
                    {"denotations", denotations},
                    {"has_initializer", value.has_initializer}});
  }
  return list;
}

Json DeclarationJson(const Declaration& declared) {
  return {{"inputs", ValuesJson(declared.inputs)},
          {"outputs", ValuesJson(declared.outputs)},
          {"producer", declared.producer},
          {"domain", declared.domain},
          {"version", declared.version ? Json(*declared.version) : Json()},
          {"description", declared.description},
          {"graph_name", declared.graph_name},
          {"graph_description", declared.graph_description},
          {"metadata", declared.metadata},
          {"external_data", declared.external_data}};
}

std::string ValueText(const DeclaredValue& value) {
  const auto axis_text = [](const DeclaredAxis& axis) {
    if (axis.size >= 0) return std::to_string(axis.size);
    return axis.label.empty() ? "?" : axis.label;
  };
  return std::format("{} {}{}{}", value.name, value.type,
                     value.shape ? "[" + Join(*value.shape, ",", axis_text) + "]" : "",
                     value.has_initializer ? ", with an initializer" : "");
}

std::string Shortened(const std::string& text) {
  return text.size() <= kMostShownBytes ? text : FormatCount(std::ssize(text), "byte");
}

std::string DeclarationText(const Declaration& declared) {
  std::vector<TableRow> rows = {{"producer", declared.producer}, {"graph", declared.graph_name}};
  for (const DeclaredValue& input : declared.inputs) rows.push_back({"input", ValueText(input)});
  for (const DeclaredValue& each : declared.outputs) rows.push_back({"output", ValueText(each)});
  for (const auto& [key, value] : declared.metadata) {
    rows.push_back({"metadata", std::format("{}: {}", key, Shortened(value))});
  }
  for (const std::string& file : declared.external_data) rows.push_back({"data", file});
  return TableText(rows, "<<");
}

}  // namespace

CLI::App* AddDescribeCommand(CLI::App& app, DescribeFlags& flags) {
  CLI::App* command = app.add_subcommand("describe", "Show what an ONNX file declares");
  command->add_option("MODEL", flags.path, "An ONNX file")->required()->type_name("");
  command->add_flag("--json", flags.json, "Print one JSON object");
  return command->footer(Example("  ingot describe model.onnx"));
}

Result<std::string> RunDescribeCommand(const DescribeFlags& flags) {
  INGOT_ASSIGN_OR_RETURN(const auto model, OpenModel(flags.path, std::nullopt));
  const std::optional<Declaration> declared = model->Declared();
  if (!declared) return BadInput("'{}' is not an ONNX file", flags.path);
  return flags.json ? JsonText(DeclarationJson(*declared)) : DeclarationText(*declared);
}

}  // namespace ingot
