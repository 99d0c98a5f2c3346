// What follows from the kind of a collective.

#ifndef INGOT_FORMATS_MANIFEST_COLLECTIVE_H_
#define INGOT_FORMATS_MANIFEST_COLLECTIVE_H_

#include <array>
#include <string_view>

#include "formats/manifest/manifest.h"

namespace ingot::manifest {

inline std::string_view Name(Collective::Kind kind) {
  constexpr std::array kNames = {"all_reduce", "reduce_scatter", "all_gather", "all_to_all",
                                 "permute"};
  return kNames[static_cast<size_t>(kind)];
}

inline bool IsSum(Collective::Kind kind) {
  return kind == Collective::Kind::kAllReduce || kind == Collective::Kind::kReduceScatter;
}

}  // namespace ingot::manifest

#endif  // INGOT_FORMATS_MANIFEST_COLLECTIVE_H_
