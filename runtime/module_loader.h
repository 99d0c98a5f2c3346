// Loads the parts of the runtime that are shared libraries of their own.

#ifndef INGOT_RUNTIME_MODULE_LOADER_H_
#define INGOT_RUNTIME_MODULE_LOADER_H_

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/system/shared_library.h"

namespace ingot {

// Finds libingot_NAME.so in `folders`, in ../lib from the runtime, or beside it. `need` reads
// "running on a GPU needs Ingot's CUDA module".
Result<SharedLibrary> OpenModule(std::string_view name, std::string_view need,
                                 std::vector<std::string> folders);
Status CheckModuleVersion(const SharedLibrary& library, std::string_view version);

// Returns what the module's function ingot_NAME_module does, whose `version` must be this build's.
template <typename Module>
Result<const Module*> LoadModule(std::string_view name, std::string_view need,
                                 const std::vector<std::string>& folders = {}) {
  INGOT_ASSIGN_OR_RETURN(const SharedLibrary library, OpenModule(name, need, folders));
  const Module* (*module)() = nullptr;
  INGOT_RETURN_IF_ERROR(library.Find(std::format("ingot_{}_module", name).c_str(), module));
  INGOT_RETURN_IF_ERROR(CheckModuleVersion(library, module()->version));
  return module();
}

}  // namespace ingot

#endif  // INGOT_RUNTIME_MODULE_LOADER_H_
