#include "tools/command/report.h"

#include <algorithm>
#include <cstdlib>

#include "base/files/file.h"
#include "base/text/join.h"
#include "base/text/printable.h"

namespace ingot {

std::string JsonText(const Json& json) {
  return PrintableLines(
             json.dump(/*indent=*/2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace)) +
         '\n';
}

Json TensorsJson(std::span<const TensorView> tensors) {
  Json list = Json::array();
  for (const TensorView& tensor : tensors) {
    list.push_back({{"name", tensor.name}, {"type", Name(tensor.type)}, {"shape", tensor.shape}});
  }
  return list;
}

// getrusage would also count the peak of the process that this one was forked from.
uint64_t PeakResidentBytes() {
  constexpr std::string_view kKey = "VmHWM:";
  const Result<std::string> status = ReadFile("/proc/self/status");
  const size_t position = status.ok() ? status->find(kKey) : std::string::npos;
  if (position == std::string::npos) return 0;
  return std::strtoull(&(*status)[position + kKey.size()], nullptr, 10) * 1024;
}

std::string NodesText(std::span<const std::string> nodes) {
  constexpr size_t kShown = 3;
  if (nodes.size() <= kShown) return Join(nodes, ", ");
  return std::format("{} and {} more", Join(nodes.first(kShown), ", "), nodes.size() - kShown);
}

std::string TableText(std::span<const TableRow> rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const TableRow& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], Printable(row[column]).size());
    }
  }
  std::string text;
  for (const TableRow& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = Printable(row[column]);
      const std::string padding(widths[column] - cell.size(), ' ');
      text += alignment[column] == '<' ? cell + padding : padding + cell;
      text += "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace ingot
