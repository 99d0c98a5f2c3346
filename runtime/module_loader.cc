#include "runtime/module_loader.h"

#include <filesystem>

#include "base/version.h"

namespace ingot {

Result<SharedLibrary> OpenModule(std::string_view name, std::string_view need,
                                 std::vector<std::string> folders) {
  const std::string file = std::format("libingot_{}.so", name);
  std::error_code error;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
  if (error) return Failed("cannot read /proc/self/exe to find {}: {}", file, error.message());
  folders.insert(folders.end(), {folder.parent_path() / "lib", folder});

  Result<SharedLibrary> library = SharedLibrary::Open(std::span(&file, 1), folders);
  if (library.ok()) return library;
  return BadInput("{}, and {}; copy it from dist/lib", need, library.status().message());
}

Status CheckModuleVersion(const SharedLibrary& library, std::string_view version) {
  if (version == kVersion) return {};
  return BadInput("'{}' is from Ingot {}, and this is Ingot {}; copy both from one build",
                  library.path(), version, kVersion);
}

}  // namespace ingot
