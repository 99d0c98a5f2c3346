// The part of manifest validation that concerns several ranks.

#ifndef INGOT_FORMATS_MANIFEST_MESH_VALIDATION_H_
#define INGOT_FORMATS_MANIFEST_MESH_VALIDATION_H_

#include <cstddef>

#include "base/shapes/mesh.h"
#include "base/status.h"
#include "formats/manifest/manifest.h"

namespace ingot::manifest {

// All else about these has been checked.
Status CheckOnMesh(const Parameter& parameter, const Mesh& mesh, size_t section_count);
Status CheckOnMesh(const EntryPoint& entry, const Mesh& mesh, size_t section_count);

}  // namespace ingot::manifest

#endif  // INGOT_FORMATS_MANIFEST_MESH_VALIDATION_H_
