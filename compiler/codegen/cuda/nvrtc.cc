#include "compiler/codegen/cuda/nvrtc.h"

#include <dlfcn.h>
#include <nvrtc.h>

#include "base/system/shared_library.h"
#include "compiler/codegen/cuda/embedded.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringRef.h"

// Every release of CUDA 12 and 13 has all that is called through this.
#define INGOT_NVRTC(function) reinterpret_cast<decltype(&function)>(dlsym(library_, #function))

namespace ingot::cuda {
namespace {

// The first with bf16, and with the tensor cores' 16 x 8 x 16 matmul.
constexpr int kOldestArchitecture = 80;

}  // namespace

// Version 12 comes first, since what it compiles runs on older drivers too.
Result<Nvrtc> Nvrtc::Load() {
  constexpr std::string_view kRemedy =
      "install NVRTC 12 or 13 (the CUDA toolkit, or `pip install nvidia-cuda-nvrtc-cu12`), and add "
      "its directory to INGOT_CUDA_PATH";
  const std::vector<std::string> names = {"libnvrtc.so.12", "libnvrtc.so.13"};
  std::vector<std::string> folders = FoldersOfCudaPath();
  folders.emplace_back(kBuildLibraryDirectory);
  folders.emplace_back();
  for (const std::string& candidate : LibraryCandidates(names, folders)) {
    void* library = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library != nullptr && dlsym(library, "nvrtcGetCUBIN") != nullptr) {
      // Version 13 looks for its built-ins on the system's path, and not beside itself.
      const Nvrtc nvrtc(library);
      const std::string folder = candidate.substr(0, candidate.rfind('/') + 1);
      dlopen(std::format("{}libnvrtc-builtins.so.{}", folder, nvrtc.version()).c_str(),
             RTLD_NOW | RTLD_LOCAL);
      return nvrtc;
    }
    if (candidate.find('/') != std::string::npos) {
      return Failed("cannot load NVRTC: {}; {}", dlerror(), kRemedy);
    }
  }
  return Failed("a CUDA target needs libnvrtc.so.12 or libnvrtc.so.13, and neither was found; {}",
                kRemedy);
}

Result<const Nvrtc*> Nvrtc::Get() {
  static const Result<Nvrtc> kLoaded = Load();
  INGOT_RETURN_IF_ERROR(kLoaded.status());
  return &*kLoaded;
}

std::string Nvrtc::version() const {
  int major = 0;
  int minor = 0;
  INGOT_NVRTC(nvrtcVersion)(&major, &minor);
  return std::format("{}.{}", major, minor);
}

std::vector<int> Nvrtc::architectures() const {
  int count = 0;
  INGOT_NVRTC(nvrtcGetNumSupportedArchs)(&count);
  std::vector<int> supported(count);
  INGOT_NVRTC(nvrtcGetSupportedArchs)(supported.data());
  std::erase_if(supported, [](int architecture) { return architecture < kOldestArchitecture; });
  return supported;
}

Result<std::string> Nvrtc::Compile(const std::string& source, const std::string& name,
                                   int architecture, bool optimize) const {
  const std::string target = std::format("--gpu-architecture=sm_{}", architecture);
  // Kernels say where they want an FMA. The warnings are of variables that a kernel does not use.
  std::vector<const char*> options = {target.c_str(), "--std=c++17", "--fmad=false",
                                      "--disable-warnings"};
  if (!optimize) options.push_back("--ptxas-options=-O0");

  nvrtcProgram program = nullptr;
  nvrtcResult result = INGOT_NVRTC(nvrtcCreateProgram)(&program, source.c_str(),
                                                       (name + ".cu").c_str(), 0, nullptr, nullptr);
  const auto destroy = llvm::make_scope_exit([&] { INGOT_NVRTC(nvrtcDestroyProgram)(&program); });
  if (result == NVRTC_SUCCESS) {
    result =
        INGOT_NVRTC(nvrtcCompileProgram)(program, static_cast<int>(options.size()), options.data());
  }
  size_t size = 0;
  if (result == NVRTC_SUCCESS) result = INGOT_NVRTC(nvrtcGetCUBINSize)(program, &size);
  std::string cubin(size, '\0');
  if (result == NVRTC_SUCCESS) result = INGOT_NVRTC(nvrtcGetCUBIN)(program, cubin.data());
  if (result == NVRTC_SUCCESS) return cubin;

  INGOT_NVRTC(nvrtcGetProgramLogSize)(program, &size);
  std::string log(size + 1, '\0');
  INGOT_NVRTC(nvrtcGetProgramLog)(program, log.data());
  return Failed("NVRTC {} gave {} for sm_{}:\n{}", version(),
                INGOT_NVRTC(nvrtcGetErrorString)(result), architecture,
                llvm::StringRef(log.c_str()).trim().str());
}

}  // namespace ingot::cuda
