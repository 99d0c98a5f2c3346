// Keeps a compile from writing over the files that it reads.

#ifndef INGOT_TOOLS_COMPILER_COMPILE_FILES_H_
#define INGOT_TOOLS_COMPILER_COMPILE_FILES_H_

#include <vector>

#include "base/files/overwrite.h"
#include "tools/compiler/compile_command.h"

namespace ingot {

class ModelFile;

// `inputs` are those that the command reads besides what `flags` name.
Status CheckCompileOutputs(const CompileFlags& flags, const ModelFile& model,
                           std::vector<NamedPath> inputs = {});

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_COMPILE_FILES_H_
