// What `ingot inspect` says of how an entry point is divided among devices.

#ifndef INGOT_TOOLS_COMMAND_MESH_REPORT_H_
#define INGOT_TOOLS_COMMAND_MESH_REPORT_H_

#include <cstdint>
#include <span>
#include <string>

#include "base/shapes/mesh.h"
#include "formats/manifest/manifest.h"
#include "tools/command/report.h"

namespace ingot {

// `values` are those of the entry point's expressions on rank 0.
Json CollectivesJson(const manifest::EntryPoint& entry, const Mesh& mesh,
                     std::span<const int64_t> values);
Json LayoutsJson(const manifest::EntryPoint& entry);
Json MeshJson(const Mesh& mesh);

// Tables of the layouts and the collectives, each after an empty line. Nothing on one device.
std::string DivisionText(const manifest::EntryPoint& entry, const Mesh& mesh,
                         std::span<const int64_t> values);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_MESH_REPORT_H_
