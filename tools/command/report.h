// Results as text, for people and for programs.

#ifndef INGOT_TOOLS_COMMAND_REPORT_H_
#define INGOT_TOOLS_COMMAND_REPORT_H_

#include <cstdint>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tensors/tensor.h"

namespace ingot {

using Json = nlohmann::ordered_json;

// A name that is not UTF-8 gets replacement characters.
std::string JsonText(const Json& json);

// A list of {name, type, shape}.
Json TensorsJson(std::span<const TensorView> tensors);

// Of this process, or 0 if that is not known.
uint64_t PeakResidentBytes();

// "a, b, c and 4 more"
std::string NodesText(std::span<const std::string> nodes);

using TableRow = std::vector<std::string>;

// Lines up columns. `alignment` has '<' for each column on the left and '>' for each on the right.
std::string TableText(std::span<const TableRow> rows, std::string_view alignment);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_REPORT_H_
