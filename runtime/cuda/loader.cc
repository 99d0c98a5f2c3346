#include "runtime/cuda/loader.h"

#include <filesystem>

#include "base/version.h"
#include "runtime/cuda/module.h"
#include "runtime/cuda/shared_library.h"

namespace ingot::cuda {

Result<std::unique_ptr<LoadedProgram>> LoadOnGpu(const Bundle& bundle, int ordinal) {
  const std::string name = "libingot_cuda.so";
  std::error_code error;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
  if (error) return Failed("cannot read /proc/self/exe to find {}: {}", name, error.message());

  const Result<SharedLibrary> library =
      OpenSharedLibrary(std::span(&name, 1), {folder.parent_path() / "lib", folder});
  if (!library.ok()) {
    return BadInput("running on a GPU needs Ingot's CUDA module, and {}; copy it from dist/lib",
                    library.status().message());
  }
  decltype(&ingot_cuda_module) module = nullptr;
  INGOT_RETURN_IF_ERROR(library->Find("ingot_cuda_module", module));
  if (std::string_view(module()->version) != kVersion) {
    return BadInput("'{}' is from Ingot {}, and this is Ingot {}; copy both from one build",
                    library->path(), module()->version, kVersion);
  }
  return module()->load(bundle, ordinal);
}

}  // namespace ingot::cuda
