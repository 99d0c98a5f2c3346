#include "runtime/checkpoint/manifest.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/hash.h"
#include "base/text/printable.h"
#include "base/version.h"

namespace ingot::checkpoint {
namespace {

using nlohmann::json;

constexpr std::string_view kFormat = "ingot-checkpoint";

// Keeps later sums of these from overflowing.
constexpr int64_t kMaxCount = int64_t{1} << 60;

std::string Text(const json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/false, json::error_handler_t::replace);
}

// Of the most compact text, with its keys in order, so that the file's own layout does not count.
std::string Checksum(const json& value) { return Hash(Text(value, /*indent=*/-1)).Hex(); }

Result<Shard> ToShard(const json& tensors) {
  Shard shard;
  for (const json& tensor : tensors) {
    const std::optional<ElementType> type = ElementTypeNamed(tensor.at("type").get<std::string>());
    if (!type) return Failed("its manifest has the unknown type {}", Text(tensor.at("type"), -1));
    shard.push_back({tensor.at("name"), *type, tensor.at("shape"), tensor.at("checksum")});
  }
  return shard;
}

Health ToHealth(const json& health) {
  Health result = {.first_losses = health.value("first_losses", std::vector<double>()),
                   .exploded_steps = health.value("exploded_steps", int64_t{0})};
  if (health.contains("last_healthy_step")) {
    result.last_healthy_step = health.at("last_healthy_step").get<int64_t>();
  }
  return result;
}

json ToJson(const Health& health) {
  json result = {{"first_losses", health.first_losses}, {"exploded_steps", health.exploded_steps}};
  if (health.last_healthy_step) result["last_healthy_step"] = *health.last_healthy_step;
  return result;
}

Best ToBest(const json& best) {
  return {best.at("basis"), best.at("step"), best.at("value"), best.at("evaluations_since"),
          best.at("last_evaluated_step")};
}

json ToJson(const Best& best) {
  return {{"basis", best.basis},
          {"step", best.step},
          {"value", best.value},
          {"evaluations_since", best.evaluations_since},
          {"last_evaluated_step", best.last_evaluated_step}};
}

Result<Manifest> ToManifest(const json& root) {
  Manifest manifest{{.step = root.at("step"),
                     .seed = root.at("seed"),
                     .epoch = root.at("position").at("epoch"),
                     .sample = root.at("position").at("sample"),
                     .loss = root.at("loss"),
                     .model = root.at("model"),
                     .order = root.at("order"),
                     .settings = root.at("settings"),
                     .graph = root.value("graph", Facts()),
                     .start = root.value("start", ""),
                     .health = ToHealth(root.value("health", json::object())),
                     .best = root.contains("best") ? ToBest(root.at("best")) : Best(),
                     .classes = root.value("classes", std::vector<std::string>())}};
  const Header& header = manifest.header;
  for (const int64_t count :
       {header.step, header.epoch, header.sample, header.health.exploded_steps,
        header.health.last_healthy_step.value_or(0), header.best.evaluations_since}) {
    if (count < 0 || count > kMaxCount)
      return Failed("its manifest has an impossible step or position");
  }
  for (const json& shard : root.at("shards")) {
    INGOT_ASSIGN_OR_RETURN(manifest.shards.emplace_back(), ToShard(shard.at("tensors")));
  }
  return manifest;
}

}  // namespace

std::string ShardName(size_t index, size_t count) {
  return std::format("shard-{:05}-of-{:05}.safetensors", index, count);
}

bool IsShardName(std::string_view name) {
  return std::ranges::equal(name, ShardName(0, 0), [](char given, char form) {
    return form == '0' ? given >= '0' && given <= '9' : given == form;
  });
}

std::string FormatManifest(const Manifest& manifest) {
  json shards = json::array();
  for (const Shard& shard : manifest.shards) {
    json tensors = json::array();
    for (const auto& [name, type, shape, checksum] : shard) {
      tensors.push_back(
          {{"name", name}, {"type", Name(type)}, {"shape", shape}, {"checksum", checksum}});
    }
    shards.push_back(
        {{"file", ShardName(shards.size(), manifest.shards.size())}, {"tensors", tensors}});
  }
  const Header& header = manifest.header;
  json root = {{"format", kFormat},
               {"version", kFormatVersion},
               {"producer", std::format("ingot {}", kVersion)},
               {"step", header.step},
               {"seed", header.seed},
               {"position", {{"epoch", header.epoch}, {"sample", header.sample}}},
               {"loss", header.loss},
               {"model", header.model},
               {"order", header.order},
               {"settings", header.settings},
               {"graph", header.graph},
               {"start", header.start},
               {"health", ToJson(header.health)},
               {"shards", shards}};
  if (!header.best.basis.empty()) root["best"] = ToJson(header.best);
  if (!header.classes.empty()) root["classes"] = header.classes;
  root["checksum"] = Checksum(root);
  return PrintableLines(Text(root, /*indent=*/1)) + '\n';
}

Result<Manifest> ParseManifest(std::string_view text) try {
  // Printing recurses, so what lies deeper than any manifest is dropped, and fails the checksum.
  constexpr int kMaxDepth = 16;
  json root =
      json::parse(text, [](int depth, json::parse_event_t, json&) { return depth < kMaxDepth; });
  if (root.at("format").get<std::string>() != kFormat) return Failed("its manifest is not Ingot's");
  if (const int64_t version = root.at("version"); version != kFormatVersion) {
    return BadInput("it has format version {}, and this Ingot reads version {}", version,
                    kFormatVersion);
  }
  const std::string checksum = root.at("checksum");
  root.erase("checksum");
  if (checksum != Checksum(root)) return Failed("the checksum of its manifest does not match");
  return ToManifest(root);
} catch (const json::exception&) {
  return Failed("its manifest is cut off or malformed");
}

}  // namespace ingot::checkpoint
