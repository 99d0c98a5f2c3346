// Takes a graph through the pipeline, to kernels over a planned arena.

#ifndef INGOT_COMPILER_DRIVER_RUN_PASSES_H_
#define INGOT_COMPILER_DRIVER_RUN_PASSES_H_

#include <optional>
#include <string>

#include "compiler/passes/passes.h"

namespace ingot {

Status CreateDumpDirectory(const std::string& directory);

// Stops where the graph is ready to be divided among ranks.
void RunPassesBeforeSharding(mlir::ModuleOp module, const PassOptions& options);

// `dump_directory` gets the graph as it is at the start and after each pass.
Status RunPasses(mlir::ModuleOp module, const PassOptions& options,
                 const std::optional<std::string>& dump_directory = {});

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_RUN_PASSES_H_
