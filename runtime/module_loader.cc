#include "runtime/module_loader.h"

#include <dlfcn.h>
#include <link.h>

#include "base/version.h"

namespace ingot {

Result<std::filesystem::path> RuntimeFolder() {
  // Found once, since the loader's path may be relative to the working directory.
  static const auto kFolder = []() -> Result<std::filesystem::path> {
    Dl_info ignored{};
    link_map* object = nullptr;
    dladdr1(reinterpret_cast<void*>(&RuntimeFolder), &ignored, reinterpret_cast<void**>(&object),
            RTLD_DL_LINKMAP);
    std::error_code error;
    const bool is_library = object != nullptr && *object->l_name != '\0';
    const auto file = is_library ? std::filesystem::canonical(object->l_name, error)
                                 : std::filesystem::read_symlink("/proc/self/exe", error);
    if (error) return Failed("cannot find where Ingot is installed: {}", error.message());
    return file.parent_path();
  }();
  return kFolder;
}

Result<SharedLibrary> OpenModule(std::string_view name, std::string_view need,
                                 std::vector<std::string> folders) {
  const std::string file = std::format("libingot_{}.so", name);
  INGOT_ASSIGN_OR_RETURN(const std::filesystem::path folder, RuntimeFolder());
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
