// The mocks of tests/cuda/mocks, and programs to run on them.

#ifndef INGOT_RUNTIME_CUDA_TESTING_TEST_GPU_H_
#define INGOT_RUNTIME_CUDA_TESTING_TEST_GPU_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/manifest/manifest.h"

namespace ingot {

// Points the environment at the module and the mocks, as they are by default, and empties their
// log.
void UseMocks();

// How many lines of the mocks' log start with `event`.
int CountEvents(std::string_view event);

// A program of test_bundle.h, for a GPU. It gains a third kernel, do_nothing(result).
manifest::Program OnGpu(manifest::Program program, int architecture = 90);

// As WriteTestBundle, with a real CUBIN for each program for a GPU.
std::string WriteGpuBundle(std::vector<manifest::Program> programs,
                           const std::optional<manifest::Training>& training = {},
                           const std::vector<MeshAxis>& mesh = {});

}  // namespace ingot

#endif  // INGOT_RUNTIME_CUDA_TESTING_TEST_GPU_H_
