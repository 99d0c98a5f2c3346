#include "compiler/frontend/onnx/schemas.h"

#include <algorithm>
#include <ranges>

#include "compiler/frontend/builder/rejection.h"

namespace ingot::frontend::onnx {
namespace {

struct Schema {
  std::string_view domain;
  std::string_view type;
  int64_t version;
  bool implemented;
};

// Sorted by domain, type and version.
constexpr Schema kSchemas[] = {
#include "compiler/frontend/onnx/schemas.inc"
};

// ONNX Runtime's own domain has one opset, and its operators grow by new attributes and inputs.
int64_t NewestOpset(std::string_view domain) {
  int64_t newest = 1;
  for (const Schema& schema : std::ranges::equal_range(kSchemas, domain, {}, &Schema::domain)) {
    newest = std::max(newest, schema.version);
  }
  return newest;
}

}  // namespace

void CheckSchema(const NodeDef& node, const Opsets& opsets) {
  const std::string_view domain = node.domain.empty() ? "ai.onnx" : node.domain;
  const auto imported = opsets.find(node.domain);
  // Converters often leave out the other domains, in which no supported operator has two versions.
  if (imported == opsets.end() && !node.domain.empty()) return;
  if (imported == opsets.end()) Reject("the model imports no opset of the default domain");
  const int64_t opset = imported->second;
  if (const int64_t newest = NewestOpset(node.domain); opset > newest) {
    Reject(
        "opset {} of {} is newer than {}, the newest that Ingot knows, so the operator may have "
        "changed; export the model at that opset, or update Ingot",
        opset, domain, newest);
  }
  const auto versions = std::ranges::equal_range(
      kSchemas, std::pair(node.domain, node.type), {},
      [](const Schema& schema) { return std::pair(schema.domain, schema.type); });
  if (versions.empty()) return;
  // Some converters write an operator into an opset from before its first version.
  const Schema* meant = std::ranges::upper_bound(versions, opset, {}, &Schema::version);
  if (meant != versions.begin()) --meant;
  if (meant->implemented) return;
  const Schema* nearest = std::ranges::min_element(versions, {}, [&](const Schema& schema) {
    return std::pair(!schema.implemented, std::abs(schema.version - opset));
  });
  Reject(
      "opset {} of {} has version {} of the operator, which is not supported; export or convert "
      "the model to opset {}",
      opset, domain, meant->version, nearest->version);
}

}  // namespace ingot::frontend::onnx
