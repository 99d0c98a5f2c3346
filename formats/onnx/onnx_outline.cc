#include "formats/onnx/onnx_outline.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/files/file.h"
#include "base/text/join.h"
#include "formats/onnx/onnx_outline.upb.h"

namespace ingot {
namespace {

using Node = ingot_outline_Node;

std::string_view View(upb_StringView text) { return {text.data, text.size}; }

template <typename Getter, typename Message>
auto Repeated(Getter get, const Message* message) {
  size_t count = 0;
  const auto* items = get(message, &count);
  return std::span(items, count);
}

Digest HashInAnyOrder(std::vector<Digest> digests) {
  std::ranges::sort(digests);
  return Hash(Join(digests, "", &Digest::Hex));
}

Digest HashInAnyOrder(std::span<const upb_StringView> messages) {
  std::vector<Digest> digests;
  for (const upb_StringView message : messages) digests.push_back(Hash(View(message)));
  return HashInAnyOrder(std::move(digests));
}

// The data of a Constant node, if that is a tensor of i64.
std::optional<std::string_view> IntegersOf(const Node* node, upb_Arena* arena) {
  const auto attributes = Repeated(ingot_outline_Node_attribute, node);
  if (View(ingot_outline_Node_op_type(node)) != "Constant" || attributes.size() != 1) return {};
  const auto* attribute = ingot_outline_Attribute_parse_ex(
      attributes[0].data, attributes[0].size, nullptr, kUpb_DecodeOption_AliasString, arena);
  const auto* tensor = attribute != nullptr ? ingot_outline_Attribute_t(attribute) : nullptr;
  if (tensor == nullptr ||
      ingot_outline_Tensor_data_type(tensor) != static_cast<int>(ElementType::kI64)) {
    return {};
  }
  const auto listed = Repeated(ingot_outline_Tensor_int64_data, tensor);
  return listed.empty() ? View(ingot_outline_Tensor_raw_data(tensor))
                        : AsText(std::as_bytes(listed));
}

// Knows each value by a digest of how it is computed.
class Wiring {
 public:
  void AddIntegers(std::string_view name, std::string_view data) { integers_[name] = data; }

  void AddNode(const Node* node, Digest attributes) {
    const std::string_view type = View(ingot_outline_Node_op_type(node));
    std::string text =
        std::format("{}.{} {}", View(ingot_outline_Node_domain(node)), type, attributes.Hex());
    const auto inputs = Repeated(ingot_outline_Node_input, node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_shape = i == 1 && (type == "Reshape" || type == "Expand");
      text += DigestOf(View(inputs[i]), is_shape).Hex();
    }
    parts_.push_back(Hash(text));
    for (const upb_StringView output : Repeated(ingot_outline_Node_output, node)) {
      text += '+';
      if (output.size > 0) results_[View(output)] = Hash(text);
    }
  }

  void AddOutputs(std::span<const ingot_outline_ValueInfo* const> outputs) {
    parts_.push_back(Hash(Join(outputs, "", [&](const ingot_outline_ValueInfo* output) {
      return DigestOf(View(ingot_outline_ValueInfo_name(output)), /*is_shape=*/false).Hex();
    })));
  }

  void AddOpaque(std::span<const upb_StringView> messages) {
    parts_.push_back(HashInAnyOrder(messages));
  }

  Digest digest() const { return HashInAnyOrder(parts_); }

 private:
  Digest DigestOf(std::string_view name, bool is_shape) const {
    if (const auto result = results_.find(name); result != results_.end()) return result->second;
    const auto constant = integers_.find(name);
    if (constant == integers_.end()) return Hash(name);
    const std::string_view data = constant->second;
    return Hash(is_shape ? data.substr(std::min(data.size(), sizeof(int64_t))) : data);
  }

  std::map<std::string_view, std::string_view> integers_;
  std::map<std::string_view, Digest> results_;
  std::vector<Digest> parts_;
};

int64_t DefaultOpset(const ingot_outline_Model* model) {
  for (const auto* opset : Repeated(ingot_outline_Model_opset_import, model)) {
    const std::string_view domain = View(ingot_outline_Opset_domain(opset));
    if (domain.empty() || domain == "ai.onnx") return ingot_outline_Opset_version(opset);
  }
  return 0;
}

}  // namespace

Result<OnnxOutline> OutlineOnnx(std::span<const std::byte> model,
                                std::span<const TensorView> integers) {
  const std::unique_ptr<upb_Arena, decltype(&upb_Arena_Free)> arena(upb_Arena_New(),
                                                                    upb_Arena_Free);
  const std::string_view bytes = AsText(model);
  const ingot_outline_Model* proto = ingot_outline_Model_parse_ex(
      bytes.data(), bytes.size(), nullptr, kUpb_DecodeOption_AliasString, arena.get());
  if (proto == nullptr || !ingot_outline_Model_has_graph(proto)) {
    return BadInput("the bundle's copy of the ONNX model is invalid");
  }
  const ingot_outline_Graph* graph = ingot_outline_Model_graph(proto);

  Wiring wiring;
  for (const TensorView& tensor : integers) wiring.AddIntegers(tensor.name, AsText(tensor.data));
  std::map<std::string, std::vector<Digest>> attributes_by_type;
  for (const Node* node : Repeated(ingot_outline_Graph_node, graph)) {
    Digest& attributes =
        attributes_by_type[std::string(View(ingot_outline_Node_op_type(node)))].emplace_back();
    const auto outputs = Repeated(ingot_outline_Node_output, node);
    if (const auto data = IntegersOf(node, arena.get()); data && outputs.size() == 1) {
      wiring.AddIntegers(View(outputs[0]), *data);
    } else {
      attributes = HashInAnyOrder(Repeated(ingot_outline_Node_attribute, node));
      wiring.AddNode(node, attributes);
    }
  }
  wiring.AddOutputs(Repeated(ingot_outline_Graph_output, graph));
  wiring.AddOpaque(Repeated(ingot_outline_Graph_initializer, graph));
  wiring.AddOpaque(Repeated(ingot_outline_Model_functions, proto));

  OnnxOutline outline = {.opset = DefaultOpset(proto), .wiring = wiring.digest()};
  for (const auto& [type, attributes] : attributes_by_type) {
    outline.operators[type] = {std::ssize(attributes), HashInAnyOrder(attributes)};
  }
  return outline;
}

}  // namespace ingot
