#include "runtime/job/launch/tf_config.h"

#include <algorithm>
#include <map>

#include "base/text/integer.h"
#include "base/text/json.h"

namespace ingot::job {
namespace {

using Json = nlohmann::ordered_json;
using Addresses = std::vector<comm::Address>;

Result<std::map<std::string, Addresses>> ReadCluster(const Json& cluster) {
  std::map<std::string, Addresses> tasks;
  for (const auto& [type, list] : cluster.items()) {
    if (type != "chief" && type != "master" && type != "ps" && type != "worker" &&
        type != "evaluator") {
      return BadInput(
          "its cluster has tasks of type '{}', and Ingot knows chief, ps, worker and evaluator",
          type);
    }
    if (!list.is_array() || !std::ranges::all_of(list, &Json::is_string)) {
      return BadInput("its cluster's '{}' is not a list of HOST:PORT", type);
    }
    for (const Json& address : list) {
      INGOT_ASSIGN_OR_RETURN(tasks[type == "master" ? "chief" : type].emplace_back(),
                             comm::Address::Parse(address.get<std::string>(), "its cluster"));
    }
  }
  if (tasks["chief"].size() > 1) return BadInput("its cluster has more than one chief");
  return tasks;
}

Result<std::optional<TfConfig>> Read(std::string_view text) {
  INGOT_ASSIGN_OR_RETURN(const Json root, ParseJson(text));
  if (!root.is_object()) return BadInput("it is not a JSON object");
  const Json cluster = root.value("cluster", Json());
  if (cluster.empty()) return std::optional<TfConfig>();
  const Json task = root.value("task", Json());
  if (!cluster.is_object() || !task.contains("type") || !task["type"].is_string()) {
    return BadInput(
        R"(it needs a "cluster" with a list for each type of task, and a "task" with a "type")");
  }
  INGOT_ASSIGN_OR_RETURN(auto tasks, ReadCluster(cluster));
  const std::string type = task["type"] == "master" ? "chief" : task["type"].get<std::string>();
  if (type == "evaluator") return std::optional(TfConfig{.role = TfConfig::Role::kEvaluator});
  const Json given = task.value("index", Json(0));
  const auto index =
      ParseInteger<int64_t>(given.is_string() ? given.get<std::string>() : given.dump());
  if (!index || *index < 0 || *index >= std::ssize(tasks[type])) {
    return BadInput("its task is {} {}, and its cluster has {} of that type", type, given.dump(),
                    tasks[type].size());
  }

  const bool has_servers = !tasks["ps"].empty();
  TfConfig config{.servers = tasks["ps"], .workers = tasks["worker"], .index = *index};
  Addresses& led = has_servers ? config.servers : config.workers;
  led.insert(led.begin(), tasks["chief"].begin(), tasks["chief"].end());
  if (has_servers && type != "worker") config.role = TfConfig::Role::kServer;
  if (type == (has_servers ? "ps" : "worker")) config.index += std::ssize(tasks["chief"]);
  if (config.workers.empty())
    return BadInput("its cluster has no worker, so nothing would compute the gradients");
  return std::optional(config);
}

}  // namespace

Result<std::optional<TfConfig>> TfConfig::Parse(std::string_view text) {
  Result<std::optional<TfConfig>> config = Read(text);
  return config.ok() ? config : config.status().At("cannot use TF_CONFIG");
}

}  // namespace ingot::job
