// Which states can forget their last positions.

#ifndef INGOT_RUNTIME_EXECUTION_TRUNCATION_H_
#define INGOT_RUNTIME_EXECUTION_TRUNCATION_H_

#include <cstddef>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"

namespace ingot {

// The positions of the states that calls append to. Each grows along axis 0, so its first bytes are
// what it was earlier. It is an error if there is none, or if a call changes a state in another
// way.
Result<std::vector<size_t>> FindTruncatableStates(const manifest::EntryPoint& entry);

}  // namespace ingot

#endif  // INGOT_RUNTIME_EXECUTION_TRUNCATION_H_
