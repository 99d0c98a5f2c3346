// The front end for the graph dialect as text. docs/ir.md describes the input.
//
// The weights come from a safetensors file, or, for what --dump-ir wrote, from the model that the
// graph was imported from.

#ifndef INGOT_COMPILER_FRONTEND_TEXT_TEXT_FILE_H_
#define INGOT_COMPILER_FRONTEND_TEXT_TEXT_FILE_H_

#include "compiler/frontend/model_file.h"

namespace ingot::frontend {

using OpenOriginal =
    llvm::function_ref<Result<std::unique_ptr<ModelFile>>(const std::string& path)>;

// `weights` takes the place of the file that the text names.
Result<std::unique_ptr<ModelFile>> OpenText(const std::string& path,
                                            const std::optional<std::string>& weights,
                                            OpenOriginal open_original);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_TEXT_TEXT_FILE_H_
