// Saves the request of a kernel that failed, for `ingot replay`.

#ifndef INGOT_COMPILER_DRIVER_KERNELS_REPRODUCER_H_
#define INGOT_COMPILER_DRIVER_KERNELS_REPRODUCER_H_

#include <string>
#include <string_view>

#include "base/status.h"

namespace ingot {

// Returns the path of a new file in the temporary directory.
Result<std::string> WriteReproducer(std::string_view request);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_KERNELS_REPRODUCER_H_
