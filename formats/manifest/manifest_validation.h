// The checks after which code may follow any id in a manifest without looking.

#ifndef INGOT_FORMATS_MANIFEST_MANIFEST_VALIDATION_H_
#define INGOT_FORMATS_MANIFEST_MANIFEST_VALIDATION_H_

#include <cstddef>

#include "base/status.h"
#include "formats/manifest/manifest.h"

namespace ingot::manifest {

// Checks every id and enum, that each list that is needed is not empty, and that inputs and states
// bind every symbol that is not inner. Sizes depend on the symbols' values, so the runtime checks
// those.
Status Validate(const Manifest& manifest, size_t section_count);

}  // namespace ingot::manifest

#endif  // INGOT_FORMATS_MANIFEST_MANIFEST_VALIDATION_H_
