#include "base/system/installation.h"

#include <dlfcn.h>
#include <link.h>

namespace ingot {

Result<std::filesystem::path> OwnFolder() {
  // Found once, since the loader's path may be relative to the working directory.
  static const auto kFolder = []() -> Result<std::filesystem::path> {
    Dl_info ignored{};
    link_map* object = nullptr;
    dladdr1(reinterpret_cast<void*>(&OwnFolder), &ignored, reinterpret_cast<void**>(&object),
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

Result<std::string> FindProgram(const std::filesystem::path& installed) {
  INGOT_ASSIGN_OR_RETURN(const std::filesystem::path folder, OwnFolder());
  const std::filesystem::path usual = folder.parent_path() / installed;
  for (const std::filesystem::path& path : {usual, folder / installed.filename()}) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path.string();
  }
  return Failed("'{}' is missing; install Ingot's full package", usual.string());
}

}  // namespace ingot
