// Structs that start with their own size, so that later releases can add fields.

#ifndef INGOT_RUNTIME_API_OPTIONS_H_
#define INGOT_RUNTIME_API_OPTIONS_H_

#include <cstddef>
#include <span>
#include <string_view>

#include "base/status.h"

namespace ingot::api {

// `least` is the size in the release that brought the struct `type`.
Status CheckSize(size_t size, std::string_view type, size_t least);

// Fills the start of `known` from the caller's struct. The caller may have been built with an older
// header, or a newer one.
Status CopyOptions(std::span<const std::byte> given, std::span<std::byte> known);

template <typename Options>
Result<Options> ReadOptions(const Options* given, std::string_view type, size_t least) {
  Options options{};
  if (given == nullptr) return options;
  INGOT_RETURN_IF_ERROR(CheckSize(given->size, type, least));
  INGOT_RETURN_IF_ERROR(CopyOptions({reinterpret_cast<const std::byte*>(given), given->size},
                                    std::as_writable_bytes(std::span(&options, 1))));
  return options;
}

}  // namespace ingot::api

#endif  // INGOT_RUNTIME_API_OPTIONS_H_
