// Carries out --dump-ir.

#ifndef INGOT_COMPILER_DRIVER_IR_DUMP_H_
#define INGOT_COMPILER_DRIVER_IR_DUMP_H_

#include <string>

#include "compiler/passes/pipeline.h"

namespace ingot {

Status CreateDumpDirectory(const std::string& directory);

// As RunPipeline. `directory` gets the graph as it is at the start, and after each pass.
Status RunPipelineWithDumps(mlir::ModuleOp module, const PipelineOptions& options,
                            const std::string& directory);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_IR_DUMP_H_
