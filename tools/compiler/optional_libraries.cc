// The table of optional libraries, and the search for each.

#include "tools/compiler/optional_libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <format>

#include "base/system/shared_library.h"
#include "compiler/codegen/cuda/embedded.h"
#include "runtime/data/images/jpeg.h"

namespace ingot {
namespace {

struct KnownLibrary {
  std::string_view name;
  std::string_view purpose;
  std::vector<std::string> files;  // In the order in which their user tries them.
  std::string_view package;
  std::string_view folder;  // Where Ingot looks too.
};

std::vector<KnownLibrary> KnownLibraries() {
  return {
      {"CUDA driver", "running on NVIDIA GPUs", {"libcuda.so.1"}, "NVIDIA's GPU driver"},
      {"NVRTC",
       "compiling GPU kernels",
       {"libnvrtc.so.12", "libnvrtc.so.13"},
       "CUDA 12 or 13",
       kBuildLibraryDirectory},
      {"cuBLASLt", "matmuls on GPUs", {"libcublasLt.so.13", "libcublasLt.so.12"}, "CUDA 12 or 13"},
      {"cuDNN", "convolution and attention on GPUs", {"libcudnn.so.9"}, "cuDNN 9"},
      {"NCCL", "communication between GPUs", {"libnccl.so.2"}, "NCCL 2"},
      {"UCC", "communication between CPU ranks", {"libucc.so.1"}, "UCC and UCX"},
  };
}

OptionalLibrary Find(const KnownLibrary& known) {
  OptionalLibrary library{.name = known.name, .purpose = known.purpose};
  std::vector<std::string> folders = FoldersOfCudaPath();
  if (!known.folder.empty()) folders.emplace_back(known.folder);
  folders.emplace_back();
  std::string obstacle;
  for (const std::string& candidate : LibraryCandidates(known.files, folders)) {
    // Never closed: these libraries register exit handlers and signal handlers as they load.
    if (void* const handle = dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
      link_map* loaded = nullptr;
      dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
      library.path = loaded->l_name;
      return library;
    }
    // The loader's complaint starts with a bare name only if it found no such file.
    const std::string_view complaint = dlerror();
    const bool absent =
        candidate.find('/') == std::string::npos && complaint.starts_with(candidate);
    if (!absent && obstacle.empty()) obstacle = complaint;
  }
  library.remedy =
      obstacle.empty()
          ? std::format("install {}, or add its directory to LD_LIBRARY_PATH", known.package)
          : std::format("it does not load ({}); reinstall {}", obstacle, known.package);
  return library;
}

OptionalLibrary FindJpeg() {
  const Result<std::string> path = data::FindJpegLibrary();
  return {"TurboJPEG", "training on JPEG images", path.ok() ? *path : "", path.status().message()};
}

}  // namespace

std::vector<OptionalLibrary> FindOptionalLibraries() {
  std::vector<OptionalLibrary> libraries;
  for (const KnownLibrary& known : KnownLibraries()) libraries.push_back(Find(known));
  libraries.push_back(FindJpeg());
  return libraries;
}

}  // namespace ingot
