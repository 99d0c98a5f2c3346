#include "runtime/module_loader.h"

#include "base/system/installation.h"
#include "base/version.h"

namespace ingot {

Result<SharedLibrary> OpenModule(std::string_view name, std::string_view need,
                                 std::vector<std::string> folders) {
  const std::string file = std::format("libingot_{}.so", name);
  INGOT_ASSIGN_OR_RETURN(const std::filesystem::path folder, OwnFolder());
  folders.insert(folders.end(), {folder.parent_path() / "lib", folder});

  Result<SharedLibrary> library = SharedLibrary::Open(std::span(&file, 1), folders);
  if (library.ok()) return library;
  return BadInput("{}, and {}; copy it from the lib folder of Ingot's full package", need,
                  library.status().message());
}

Status CheckModuleVersion(const SharedLibrary& library, std::string_view version) {
  if (version == kVersion) return {};
  return BadInput("'{}' is from Ingot {}, and this is Ingot {}; copy both from one build",
                  library.path(), version, kVersion);
}

}  // namespace ingot
