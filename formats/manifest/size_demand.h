// The part of the manifest that lets an error about a size name the node behind it.

#ifndef INGOT_FORMATS_MANIFEST_SIZE_DEMAND_H_
#define INGOT_FORMATS_MANIFEST_SIZE_DEMAND_H_

#include <string>

#include "formats/protobuf/field.h"

namespace ingot::manifest {

// The nodes that restrict a dynamic axis of an input. A name is empty where no node does.
struct SizeDemand {
  INGOT_FIELD(1, std::string, equal);  // Needs it to be a number, or to follow from other sizes.
  INGOT_FIELD(2, std::string, least);  // Has raised the lower bound of its symbol.
  INGOT_FIELD(3, std::string, most);
  INGOT_FIELD(4, std::string, label);  // What --dim calls its symbol, if that has another name.

  bool operator==(const SizeDemand&) const = default;
};

}  // namespace ingot::manifest

#endif  // INGOT_FORMATS_MANIFEST_SIZE_DEMAND_H_
