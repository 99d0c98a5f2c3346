// How much memory a graph will take on each device, known before any kernel is compiled.

#ifndef INGOT_COMPILER_DRIVER_DEVICE_MEMORY_H_
#define INGOT_COMPILER_DRIVER_DEVICE_MEMORY_H_

#include <optional>

#include "compiler/driver/backend.h"
#include "compiler/passes/sharding/cost_model.h"
#include "formats/manifest/memory_use.h"

namespace ingot {

struct DeviceMemory {
  // "612M: 498M of weights and 114M of arena at batch=1"
  std::string Describe() const;

  MemoryUse use;
  std::string sizes;
};

// `module` has been through all passes.
DeviceMemory MeasureMemory(mlir::ModuleOp module, const std::optional<manifest::Training>& training,
                           const Mesh& mesh, const sharding::Workload& workload,
                           const Backend& backend);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_DEVICE_MEMORY_H_
