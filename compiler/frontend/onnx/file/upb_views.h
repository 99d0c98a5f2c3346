// upb's C accessors as standard views.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_FILE_UPB_VIEWS_H_
#define INGOT_COMPILER_FRONTEND_ONNX_FILE_UPB_VIEWS_H_

#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>

#include "compiler/frontend/onnx/onnx-ml.upb.h"

namespace ingot::frontend::onnx {

inline std::string_view View(upb_StringView text) { return {text.data, text.size}; }

// Repeated(onnx_GraphProto_node, graph)
template <typename Item, typename Message>
std::span<const Item> Repeated(const Item* (*field)(const Message*, size_t*),
                               const std::type_identity_t<Message>* message) {
  size_t size = 0;
  const Item* items = field(message, &size);
  return {items, size};
}

// Mutable(onnx_GraphProto_mutable_node, graph)
template <typename Item, typename Message>
std::span<Item> Mutable(Item* (*field)(Message*, size_t*), Message* message) {
  size_t size = 0;
  Item* items = field(message, &size);
  return {items, size};
}

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_FILE_UPB_VIEWS_H_
