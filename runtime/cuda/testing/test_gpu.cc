#include "runtime/cuda/testing/test_gpu.h"

#include <gtest/gtest.h>
#include <nvrtc.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "base/files/file.h"
#include "formats/abi/cuda_abi.h"
#include "runtime/testing/test_bundle.h"

namespace ingot {
namespace {

std::string LogPath() { return ::testing::TempDir() + "mocks.log"; }

std::string CompileKernels(int architecture) {
  const std::string source = *ReadFile("runtime/cuda/testing/test_kernels.cu");
  const std::string flag = std::format("--gpu-architecture=sm_{}", architecture);
  // With its cache, NVRTC looks for a driver.
  const std::array<const char*, 2> options = {flag.c_str(), "--no-cache"};
  nvrtcProgram program = nullptr;
  size_t size = 0;
  nvrtcCreateProgram(&program, source.c_str(), "test_kernels.cu", 0, nullptr, nullptr);
  EXPECT_EQ(nvrtcCompileProgram(program, options.size(), options.data()), NVRTC_SUCCESS);
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, '\0');
  nvrtcGetCUBIN(program, cubin.data());
  nvrtcDestroyProgram(&program);
  return cubin;
}

}  // namespace

void UseMocks() {
  setenv("INGOT_CUDA_PATH", "runtime/cuda:tests/cuda/mocks", 1);
  setenv("INGOT_EMULATED_KERNELS", "runtime/cuda/testing/test_emulation.so", 1);
  setenv("INGOT_MOCK_LOG", LogPath().c_str(), 1);
  for (const char* name : {"INGOT_CUDA_LIBRARIES", "INGOT_CUDA_TIMEOUT", "INGOT_MOCK_DRIVER",
                           "INGOT_MOCK_FAULT", "INGOT_MOCK_GPUS", "INGOT_MOCK_MEMORY"}) {
    unsetenv(name);
  }
  std::filesystem::remove(LogPath());
}

int CountEvents(std::string_view event) {
  std::ifstream log(LogPath());
  int count = 0;
  for (std::string line; std::getline(log, line);) count += line.starts_with(event) ? 1 : 0;
  return count;
}

manifest::Program OnGpu(manifest::Program program, int architecture) {
  program.target = std::format("{}{}", kCudaTargetPrefix, architecture);
  program.kernel_abi = kCudaAbiVersion;
  program.kernels.emplace_back("do_nothing");
  const manifest::ExpressionId one = Constant(program, 1);
  for (manifest::Step& step : program.entry_points[0].steps) {
    auto* kernel = step.As<manifest::KernelStep>();
    if (kernel == nullptr) continue;
    kernel->cuda.grid = {kernel->cpu.tasks, one, one};
    kernel->cuda.block = {4, 1, 1};
  }
  return program;
}

std::string WriteGpuBundle(std::vector<manifest::Program> programs,
                           const std::optional<manifest::Training>& training,
                           const std::vector<MeshAxis>& mesh) {
  static std::map<int, std::string> compiled;
  std::vector<std::string> sections;
  for (manifest::Program& program : programs) {
    const std::optional<int> architecture = CudaArchitecture(program.target);
    if (!architecture) continue;
    if (!compiled.contains(*architecture)) compiled[*architecture] = CompileKernels(*architecture);
    program.cubins.assign(program.kernels.size(), kTestSections + sections.size());
    sections.push_back(compiled[*architecture]);
  }
  return WriteTestBundle(programs, sections, training, mesh);
}

}  // namespace ingot
