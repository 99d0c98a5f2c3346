// Imports a model as several graphs, which between them take all the sizes that it does.
//
// 1. The usual graph assumes that sizes with one label, or that broadcast together, are equal.
// 2. A rank cannot depend on a size, as that of a `squeeze` does. The usual graph is for where such
//    a size is not 1, and further graphs have it fixed at 1.
// 3. The general graph assumes nothing of the first kind.
//
// Each graph checks what it assumes, and the runtime passes a refused call on to the next.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_ALTERNATIVES_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_ALTERNATIVES_H_

#include "compiler/frontend/import_options.h"
#include "compiler/frontend/imported_model.h"

namespace ingot::frontend {

// Gives the graphs, the findings and the warnings. `import` never gets SizeRule::kBoth.
ImportedModel ImportWithAlternatives(const ImportOptions& options,
                                     llvm::function_ref<StepGraph(const ImportOptions&)> import);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_ALTERNATIVES_H_
