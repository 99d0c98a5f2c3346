#include "runtime/job/launch/rank_table.h"

#include <map>
#include <optional>

#include "base/files/file.h"
#include "base/text/integer.h"
#include "base/text/json.h"

namespace ingot::job {
namespace {

using json = nlohmann::ordered_json;

// Null if `object` lacks it, or is no object.
const json& Field(const json& object, const char* name) {
  static const json kAbsent;
  return object.contains(name) ? object[name] : kAbsent;
}

// The format has numbers in quotes. Tables that people write often have them without.
std::optional<int> WholeNumber(const json& value) {
  if (!value.is_primitive()) return std::nullopt;
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  const std::optional<int> number = ParseInteger<int>(text);
  return number && *number >= 0 ? number : std::nullopt;
}

Result<std::map<int, std::string>> HostsByRank(const json& servers) {
  std::map<int, std::string> hosts;
  for (size_t i = 0; i < servers.size(); ++i) {
    const json& host = Field(servers[i], "server_id");
    const json& devices = Field(servers[i], "device");
    if (!host.is_string() || !devices.is_array()) {
      return BadInput("server_list[{}] needs a server_id and a list called device", i);
    }
    for (size_t j = 0; j < devices.size(); ++j) {
      const std::optional<int> rank = WholeNumber(Field(devices[j], "rank_id"));
      if (!rank) return BadInput("server_list[{}].device[{}] needs a whole rank_id", i, j);
      if (!hosts.emplace(*rank, host.get<std::string>()).second) {
        return BadInput("it lists rank {} twice", *rank);
      }
    }
  }
  return hosts;
}

Result<RankTable> Parse(const std::string& text) {
  INGOT_ASSIGN_OR_RETURN(const json table, ParseJson(text));
  if (!table.is_object()) return BadInput("it is not a JSON object");
  if (const json& status = Field(table, "status"); status.is_string() && status != "completed") {
    return BadInput("its status is '{}', not 'completed'", status.get<std::string>());
  }
  const json& servers = Field(table, "server_list");
  if (!servers.is_array()) return BadInput("it has no server_list");
  const int count = static_cast<int>(servers.size());
  if (table.contains("server_count") && WholeNumber(table["server_count"]) != count) {
    return BadInput("its server_count is not {}, the length of its server_list", count);
  }

  INGOT_ASSIGN_OR_RETURN(const auto hosts, HostsByRank(servers));
  const int ranks = static_cast<int>(hosts.size());
  for (int rank = 0; rank < std::max(ranks, 1); ++rank) {
    if (!hosts.contains(rank)) return BadInput("it lacks rank {}", rank);
  }
  return RankTable{.ranks = ranks, .hosts = count, .first_host = hosts.at(0)};
}

}  // namespace

Result<RankTable> RankTable::Read(const std::string& path) {
  const Result<std::string> text = ReadFile(path);
  if (!text.ok()) return BadInput("RANK_TABLE_FILE: {}", text.status().message());
  Result<RankTable> table = Parse(*text);
  if (!table.ok()) return table.status().At(std::format("cannot use the rank table '{}'", path));
  return table;
}

}  // namespace ingot::job
