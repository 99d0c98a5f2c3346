#include "tools/command/mesh_report.h"

#include <algorithm>
#include <vector>

#include "base/text/units.h"
#include "formats/manifest/collective.h"

namespace ingot {
namespace {

using manifest::Collective;

struct Traffic {
  const manifest::Step& step;
  const Collective& collective;
  int64_t group_size;
  uint64_t bytes;       // Of the source.
  uint64_t sent_bytes;  // By one member of a ring.
};

uint64_t SentBytes(Collective::Kind kind, uint64_t source, uint64_t result, uint64_t members) {
  const uint64_t others_blocks = source - source / members;
  switch (kind) {
    case Collective::Kind::kAllReduce:
      return 2 * others_blocks;
    case Collective::Kind::kAllGather:
      return result - result / members;
    case Collective::Kind::kPermute:
      return source;
    default:
      return others_blocks;
  }
}

std::vector<Traffic> ListTraffic(const manifest::EntryPoint& entry, const Mesh& mesh,
                                 std::span<const int64_t> values) {
  std::vector<Traffic> list;
  for (const manifest::Step& step : entry.steps) {
    const auto* start = step.As<manifest::CollectiveStep>();
    if (start == nullptr) continue;
    const auto bytes = [&](manifest::BufferId id) -> uint64_t {
      return std::max<int64_t>(values[entry.buffers[id].bytes], 0);
    };
    const int64_t members = mesh.GroupSize(start->collective.sub_axes);
    list.push_back(
        {step, start->collective, members, bytes(start->source),
         SentBytes(start->collective.kind, bytes(start->source), bytes(start->result), members)});
  }
  return list;
}

std::string LayoutsText(const manifest::EntryPoint& entry) {
  if (entry.layouts.empty()) return "";
  std::vector<TableRow> rows = {{"tensor", "name", "layout"}};
  for (const auto& [kind, name, layout] : entry.layouts) rows.push_back({kind, name, layout});
  return '\n' + TableText(rows, "<<<");
}

std::string TrafficText(std::span<const Traffic> list, const Mesh& mesh) {
  if (list.empty()) return "\nno collectives\n";
  std::vector<TableRow> rows = {
      {"collective", "along", "group", "bytes", "sent", "nodes", "cause"}};
  uint64_t total = 0;
  for (const auto& [step, collective, group_size, bytes, sent_bytes] : list) {
    rows.push_back({std::string(Name(collective.kind)), mesh.NameOf(collective.sub_axes),
                    std::to_string(group_size), FormatSize(bytes), FormatSize(sent_bytes),
                    NodesText(step.nodes), collective.cause});
    total += std::min(sent_bytes, UINT64_MAX - total);
  }
  return std::format("\n{}{}, in which each device sends about {}\n", TableText(rows, "<<>>><<"),
                     FormatCount(std::ssize(list), "collective"), FormatSize(total));
}

}  // namespace

Json CollectivesJson(const manifest::EntryPoint& entry, const Mesh& mesh,
                     std::span<const int64_t> values) {
  Json list = Json::array();
  for (const Traffic& traffic : ListTraffic(entry, mesh, values)) {
    list.push_back({{"kind", Name(traffic.collective.kind)},
                    {"bytes", traffic.bytes},
                    {"sent_bytes", traffic.sent_bytes},
                    {"group_size", traffic.group_size},
                    {"axes", mesh.NameOf(traffic.collective.sub_axes)},
                    {"nodes", traffic.step.nodes},
                    {"cause", traffic.collective.cause}});
  }
  return list;
}

Json LayoutsJson(const manifest::EntryPoint& entry) {
  Json list = Json::array();
  for (const auto& [kind, name, layout] : entry.layouts) {
    list.push_back({{"kind", kind}, {"name", name}, {"layout", layout}});
  }
  return list;
}

Json MeshJson(const Mesh& mesh) {
  Json axes = Json::object();
  for (const auto& [name, size] : mesh.axes()) axes[name] = size;
  return axes;
}

std::string DivisionText(const manifest::EntryPoint& entry, const Mesh& mesh,
                         std::span<const int64_t> values) {
  if (mesh.ranks() == 1) return "";
  return LayoutsText(entry) + TrafficText(ListTraffic(entry, mesh, values), mesh);
}

}  // namespace ingot
