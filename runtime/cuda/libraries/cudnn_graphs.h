// Convolution and attention as graphs of cuDNN's operations, in the forms that its engines match.

#ifndef INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_GRAPHS_H_
#define INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_GRAPHS_H_

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "runtime/cuda/libraries/cudnn_descriptors.h"
#include "runtime/cuda/libraries/library.h"

namespace ingot::cuda {

// The ids of the tensors that need an address when the graph runs. The scale's is on the host.
inline int64_t TensorId(Role role) { return 1 + static_cast<int64_t>(role); }
inline constexpr int64_t kScaleTensorId = 100;

// Returns the operations in order. An error says why cuDNN cannot take the call. With
// `adds_to_result`, a convolution that has no residual takes what the result holds as one.
Result<std::vector<Descriptor>> DescribeOperations(const Call& call, bool adds_to_result,
                                                   Descriptors& descriptors);

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_GRAPHS_H_
