// safetensors files: the length of a JSON header, the header, and the tensors' data.

#ifndef INGOT_FORMATS_TENSORS_SAFETENSORS_H_
#define INGOT_FORMATS_TENSORS_SAFETENSORS_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"

namespace ingot {

using SafetensorsMetadata = std::map<std::string, std::string>;

struct Safetensors {
  std::vector<Tensor> tensors;  // In the header's order.
  SafetensorsMetadata metadata;
};

// Refuses names that repeat, and data that overlaps or that no tensor claims. A tensor's data stays
// in `file` if it is aligned there.
Result<Safetensors> ParseSafetensors(const SharedBytes& file);

// The same, but all data stays in `file`, unread, at whatever alignment it has.
Result<Safetensors> ListSafetensors(const SharedBytes& file);

// Writes straight from the tensors' memory, each aligned to its elements. Equal arguments give
// equal files, which appear whole or not at all.
Status WriteSafetensors(const std::string& path, std::span<const TensorView> tensors,
                        const SafetensorsMetadata& metadata = {});

}  // namespace ingot

#endif  // INGOT_FORMATS_TENSORS_SAFETENSORS_H_
