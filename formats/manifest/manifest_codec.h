// Converts between a manifest and the protocol buffer that a bundle stores.

#ifndef INGOT_FORMATS_MANIFEST_MANIFEST_CODEC_H_
#define INGOT_FORMATS_MANIFEST_MANIFEST_CODEC_H_

#include <string>
#include <string_view>

#include "base/status.h"
#include "formats/manifest/manifest.h"

namespace ingot::manifest {

// Equal manifests give equal bytes.
Result<std::string> Encode(const Manifest& manifest);

// The result is not to be used before it passes Validate.
Result<Manifest> Decode(std::string_view bytes);

}  // namespace ingot::manifest

#endif  // INGOT_FORMATS_MANIFEST_MANIFEST_CODEC_H_
