// The driver's mock: modules and launches.
//
// It takes a kernel's name, architecture, parameters and limits from the real CUBIN. To run kernel
// NAME it calls `ingot_emulate_NAME` in one of the shared objects that INGOT_EMULATED_KERNELS
// lists.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <sstream>
#include <utility>

#include "tests/cuda/mocks/cubin.h"
#include "tests/cuda/mocks/machine.h"

using ingot::mocks::Machine;
using ingot::mocks::Require;

namespace {

// `buffer_bytes[i]` is how many bytes parameter i can address, if it points into an allocation.
// Returns null, or the rule that the kernel broke.
using Emulation = const char* (*)(const unsigned* grid, const unsigned* block,
                                  unsigned shared_bytes, void** parameters,
                                  const uint64_t* buffer_bytes);
using Extent = std::array<unsigned, 3>;

constexpr int kDefaultSharedBytes = 48 << 10;
constexpr Extent kMaxGrid = {2'147'483'647, 65'535, 65'535};
constexpr Extent kMaxBlock = {1024, 1024, 64};

Emulation FindEmulation(const std::string& kernel) {
  std::istringstream paths(ingot::mocks::Setting("INGOT_EMULATED_KERNELS", ""));
  void* address = nullptr;
  for (std::string path; address == nullptr && std::getline(paths, path, ':');) {
    void* object = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    Require(object != nullptr, "cannot load an emulation: {}", object == nullptr ? dlerror() : "");
    address = dlsym(object, ("ingot_emulate_" + kernel).c_str());
  }
  Require(address != nullptr, "INGOT_EMULATED_KERNELS has no emulation of '{}'", kernel);
  return reinterpret_cast<Emulation>(address);
}

bool Within(const Extent& extent, const Extent& limit) {
  return std::ranges::min(extent) > 0 && std::ranges::equal(extent, limit, std::less_equal());
}

void Emulate(Emulation emulation, const std::string& name, const Extent& grid, const Extent& block,
             unsigned shared_bytes, std::vector<uint64_t> words) {
  std::vector<void*> parameters;
  std::vector<uint64_t> buffer_bytes;
  for (uint64_t& word : words) {
    parameters.push_back(&word);
    buffer_bytes.push_back(Machine::Instance().device_memory.BytesFrom(std::bit_cast<void*>(word)));
  }
  const char* broken =
      emulation(grid.data(), block.data(), shared_bytes, parameters.data(), buffer_bytes.data());
  Require(broken == nullptr, "kernel '{}': {}", name, broken != nullptr ? broken : "");
}

}  // namespace

struct CUfunc_st {
  CUmodule module;
  std::string name;
  ingot::mocks::CubinKernel kernel;
  int max_dynamic_shared_bytes;
  Emulation emulation = nullptr;
};

struct CUmod_st {
  CUcontext context;
  std::map<std::string, CUfunc_st> functions;
};

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const Machine::Access machine;
  machine->RequireUncaptured("cuModuleLoadData");
  const std::optional<ingot::mocks::Cubin> cubin = ingot::mocks::ReadCubin(image);
  if (!cubin) return CUDA_ERROR_INVALID_IMAGE;
  const int present = Machine::current->architecture;
  if (cubin->architecture / 10 != present / 10 || cubin->architecture > present) {
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  *module = machine->Create(CUmod_st{Machine::current});
  for (const auto& [name, kernel] : cubin->kernels) {
    (*module)->functions[name] = {*module, name, kernel,
                                  kDefaultSharedBytes - kernel.static_shared_bytes};
  }
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  const Machine::Access machine;
  machine->Synchronize("cuModuleUnload");
  return machine->Destroy(module);
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const Machine::Access machine;
  if (!machine->Use(module).functions.contains(name)) return CUDA_ERROR_NOT_FOUND;
  *function = &module->functions.at(name);
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  Require(attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, "the mock lacks that attribute");
  *value = function->kernel.static_shared_bytes;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  Require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
          "the mock lacks that attribute");
  const int limit = ingot::mocks::MaxSharedBytes(function->module->context->architecture);
  Require(value + function->kernel.static_shared_bytes <= limit,
          "a block has only {} bytes of shared memory", limit);
  function->max_dynamic_shared_bytes = value;
  return CUDA_SUCCESS;
}

namespace {

CUgraphNode_st KernelNode(const CUDA_KERNEL_NODE_PARAMS& launch) {
  const auto [function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, parameters,
              extra, kernel, context] = launch;
  const Machine::Access machine;
  const std::string& name = function->name;
  const Extent grid = {grid_x, grid_y, grid_z};
  const Extent block = {block_x, block_y, block_z};
  Require(machine->Use(function->module).context == Machine::current, "'{}' is of another context",
          name);
  Require(Within(grid, kMaxGrid) && Within(block, kMaxBlock),
          "'{}': the grid or the block is out of range", name);
  Require(block_x * block_y * block_z <= function->kernel.max_threads,
          "'{}' allows only {} threads", name, function->kernel.max_threads);
  Require(std::cmp_less_equal(shared_bytes, function->max_dynamic_shared_bytes),
          "'{}' was not granted {} bytes of shared memory", name, shared_bytes);
  Require(extra == nullptr, "the mock takes parameters only one by one");

  std::vector<uint64_t> words(function->kernel.parameter_bytes / sizeof(uint64_t));
  for (size_t i = 0; i < words.size(); ++i) std::memcpy(&words[i], parameters[i], sizeof(uint64_t));
  if (function->emulation == nullptr) function->emulation = FindEmulation(name);
  return {ingot::mocks::Always([=, emulation = function->emulation] {
            Emulate(emulation, name, grid, block, shared_bytes, words);
          }),
          function};
}

}  // namespace

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* launch) {
  const Machine::Access machine;
  CUgraphNode_st& own = machine->NodeOf(executable, node);
  Require(own.function == launch->func, "the mock does not change a node's kernel");
  if (ingot::mocks::Fails("update")) return CUDA_ERROR_INVALID_VALUE;
  own = KernelNode(*launch);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  Machine::Instance().EnqueueNode(
      stream, KernelNode({function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                          parameters, extra}));
  ingot::mocks::Log("launch " + function->name);
  return CUDA_SUCCESS;
}
