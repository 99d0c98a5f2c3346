#include "runtime/api/options.h"

#include <algorithm>

#include "runtime/api/include/ingot.h"

namespace ingot::api {
namespace {

constexpr size_t kMostSize = 4096;

}  // namespace

Status CheckSize(size_t size, std::string_view type, size_t least) {
  if (size >= least && size <= kMostSize) return {};
  return BadInput("the options' size is {}; set it to sizeof({})", size, type);
}

Status CopyOptions(std::span<const std::byte> given, std::span<std::byte> known) {
  const size_t shared = std::min(given.size(), known.size());
  if (std::ranges::any_of(given.subspan(shared),
                          [](std::byte byte) { return byte != std::byte{}; })) {
    return BadInput("the options set a field that Ingot {} does not have", ingot_version());
  }
  std::ranges::copy(given.first(shared), known.begin());
  return {};
}

}  // namespace ingot::api
