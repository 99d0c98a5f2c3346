// A descriptor of cuDNN's backend API, with the types and needs that its documentation gives.

#ifndef INGOT_TESTS_CUDA_MOCKS_CUDNN_DESCRIPTOR_H_
#define INGOT_TESTS_CUDA_MOCKS_CUDNN_DESCRIPTOR_H_

#include <cudnn_graph.h>

#include <cstdint>
#include <map>
#include <vector>

namespace ingot::mocks {

using Sizes = std::vector<int64_t>;

// It holds copies of the descriptors that it was given.
struct Descriptor {
  void Set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
           const void* elements);
  void RequireComplete() const;

  bool has(cudnnBackendAttributeName_t name) const {
    return words.contains(name) || children.contains(name);
  }
  const Descriptor& child(cudnnBackendAttributeName_t name) const {
    return children.at(name).front();
  }
  int64_t word(cudnnBackendAttributeName_t name) const {
    return has(name) ? words.at(name).front() : 0;
  }
  float factor(cudnnBackendAttributeName_t name) const;  // 1 by default.

  const Sizes& sizes() const { return words.at(CUDNN_ATTR_TENSOR_DIMENSIONS); }
  const Sizes& strides() const { return words.at(CUDNN_ATTR_TENSOR_STRIDES); }

  cudnnBackendDescriptorType_t type;
  bool finalized = false;
  std::map<cudnnBackendAttributeName_t, Sizes> words;  // Each element's bits.
  std::map<cudnnBackendAttributeName_t, std::vector<Descriptor>> children;
};

}  // namespace ingot::mocks

#endif  // INGOT_TESTS_CUDA_MOCKS_CUDNN_DESCRIPTOR_H_
