#include "runtime/execution/output_buffers.h"

#include <algorithm>

#include "base/text/join.h"
#include "runtime/device.h"

namespace ingot {

Status CheckOutputBuffers(std::span<const TensorView> buffers,
                          std::span<const manifest::Port> ports,
                          std::span<const TensorView> inputs) {
  for (const TensorView& buffer : buffers) {
    if (std::ranges::count(ports, buffer.name, &manifest::Port::name) == 0) {
      return BadInput("unknown output '{}': the model gives {}", buffer.name,
                      Join(ports, ", ", &manifest::Port::name));
    }
    if (FindBuffer(buffers, buffer.name) != &buffer)
      return BadInput("output '{}' has two buffers", buffer.name);
    for (const auto& [kind, others] :
         {std::pair("input", inputs), std::pair("that for output", buffers)}) {
      for (const TensorView& other : others) {
        if (&other == &buffer || !Overlap(buffer.data, other.data)) continue;
        return BadInput("the buffer for output '{}' overlaps {} '{}'; give it memory of its own",
                        buffer.name, kind, other.name);
      }
    }
  }
  return {};
}

const TensorView* FindBuffer(std::span<const TensorView> buffers, std::string_view name) {
  const auto found = std::ranges::find(buffers, name, &TensorView::name);
  return found == buffers.end() ? nullptr : &*found;
}

Status CheckFit(const TensorView& buffer, ElementType type, std::span<const int64_t> shape) {
  if (buffer.type == type && std::ranges::equal(buffer.shape, shape)) return {};
  return BadInput("output '{}' is {}, and its buffer {}", buffer.name, TypeText(type, shape),
                  TypeText(buffer.type, buffer.shape));
}

}  // namespace ingot
