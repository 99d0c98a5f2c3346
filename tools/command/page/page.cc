#include "tools/command/page/page.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "tools/command/page/page_text.h"

namespace ingot {
namespace {

using manifest::Step;

constexpr std::string_view kFactsMarker = "{{facts}}";

Json StepJson(const Step& step, std::span<const int64_t> values) {
  Json json = {{"kind", KindName(step)},
               {"anchor", step.anchor},
               {"nodes", step.nodes},
               {"buffers", BuffersOf(step)}};
  if (const auto* jump = step.As<manifest::JumpStep>()) json["target"] = jump->target;
  if (const auto* await = step.As<manifest::AwaitStep>()) json["target"] = await->start;
  const auto* kernel = step.As<manifest::KernelStep>();
  if (kernel == nullptr) return json;
  double bytes = 0;
  for (const manifest::ExpressionId id : kernel->profile.traffic) bytes += values[id];
  json.update({{"result", kernel->profile.result},
               {"stop", kernel->profile.stop},
               {"operations", values[kernel->profile.operations]},
               {"bytes", bytes}});
  return json;
}

Json BuffersJson(const manifest::EntryPoint& entry, std::span<const int64_t> values) {
  constexpr std::array kKinds = {"input", "weight", "arena", "variable", "parameter"};
  Json list = Json::array();
  for (const manifest::Buffer& buffer : entry.buffers) {
    const bool in_arena = buffer.kind == manifest::Buffer::Kind::kArena;
    list.push_back({{"kind", kKinds[static_cast<size_t>(buffer.kind)]},
                    {"source", buffer.source},
                    {"offset", in_arena ? values[buffer.offset] : 0},
                    {"bytes", std::max<int64_t>(values[buffer.bytes], 0)}});
  }
  for (const manifest::Port& port : entry.outputs)
    list[port.buffer]["outputs"].push_back(port.name);
  return list;
}

// Only a '<' can end the element that holds the JSON, or start a comment in it.
std::string ScriptText(const Json& json) {
  std::string text;
  for (const char character :
       json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace)) {
    text += character == '<' ? "\\u003c" : std::string_view(&character, 1);
  }
  return text;
}

}  // namespace

std::string Page(const std::string& bundle_path, const Json& summary,
                 const manifest::EntryPoint& entry, std::span<const int64_t> values,
                 const Json& profile) {
  Json steps = Json::array();
  for (const Step& step : entry.steps) steps.push_back(StepJson(step, values));
  const Json facts = {{"name", bundle_path.substr(bundle_path.rfind('/') + 1)},
                      {"summary", summary},
                      {"steps", std::move(steps)},
                      {"buffers", BuffersJson(entry, values)},
                      {"profile", profile}};
  std::string page = kPageText;
  return page.replace(page.find(kFactsMarker), kFactsMarker.size(), ScriptText(facts));
}

}  // namespace ingot
