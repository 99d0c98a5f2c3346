// What cuDNN's operations require of their tensors, and what they compute.

#ifndef INGOT_TESTS_CUDA_MOCKS_CUDNN_OPERATIONS_H_
#define INGOT_TESTS_CUDA_MOCKS_CUDNN_OPERATIONS_H_

#include <cstdint>
#include <map>

#include "tests/cuda/mocks/cudnn_descriptor.h"

namespace ingot::mocks {

// Checks a tensor or an operation, as finalising it does.
void RequireConsistent(const Descriptor& descriptor);

// Whether any engine takes the graph: a convolution with an epilogue, or attention in a half type.
bool HasEngines(const Descriptor& graph);
// A bias with no residual matches no precompiled engine, and the others all use tensor cores.
bool NeedsTensorCores(const Descriptor& graph);

// Each tensor that is not virtual, by its id.
std::map<int64_t, const Descriptor*> RealTensors(const Descriptor& graph);

// `addresses` has an entry for each real tensor.
void Compute(const Descriptor& graph, const std::map<int64_t, void*>& addresses, bool tf32);

}  // namespace ingot::mocks

#endif  // INGOT_TESTS_CUDA_MOCKS_CUDNN_OPERATIONS_H_
