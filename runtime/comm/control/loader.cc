#include "runtime/comm/control/loader.h"

#include <filesystem>

#include "base/shared_library.h"
#include "base/version.h"

namespace ingot::comm {

Result<const GrpcModule*> LoadGrpcModule() {
  const std::string name = "libingot_grpc.so";
  std::error_code error;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
  if (error) return Failed("cannot read /proc/self/exe to find {}: {}", name, error.message());

  const Result<SharedLibrary> library =
      SharedLibrary::Open(std::span(&name, 1), {folder.parent_path() / "lib", folder, ""});
  if (!library.ok()) {
    return BadInput("several ranks need Ingot's gRPC module, and {}; copy it from dist/lib",
                    library.status().message());
  }
  decltype(&ingot_grpc_module) module = nullptr;
  INGOT_RETURN_IF_ERROR(library->Find("ingot_grpc_module", module));
  if (module()->version != kVersion) {
    return BadInput("'{}' is from Ingot {}, and this is Ingot {}; copy both from one build",
                    library->path(), module()->version, kVersion);
  }
  return module();
}

}  // namespace ingot::comm
