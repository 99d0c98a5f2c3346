// cuDNN's backend API, in which everything is a descriptor with typed attributes.

#ifndef INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_DESCRIPTORS_H_
#define INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_DESCRIPTORS_H_

#include <cudnn_graph.h>

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "base/status.h"
#include "runtime/cuda/driver/gpu.h"

#define INGOT_CUDNN_FUNCTIONS(X) \
  X(BackendCreateDescriptor)     \
  X(BackendDestroyDescriptor)    \
  X(BackendExecute)              \
  X(BackendFinalize)             \
  X(BackendGetAttribute)         \
  X(BackendSetAttribute)         \
  X(Create)                      \
  X(Destroy)                     \
  X(GetErrorString)              \
  X(GetLastErrorString)          \
  X(GetVersion)                  \
  X(SetStream)

namespace ingot::cuda {

struct CudnnApi {
  static Result<CudnnApi> Load();

  Status Check(cudnnStatus_t status) const;

#define INGOT_DECLARE(name) decltype(&cudnn##name) name = nullptr;
  INGOT_CUDNN_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE
};

// A type of its own, since cuDNN's is the same as that of a tensor's address.
struct Descriptor {
  explicit operator bool() const { return handle != nullptr; }

  cudnnBackendDescriptor_t handle = nullptr;
};

template <typename T>
extern const cudnnBackendAttributeType_t kAttributeType;
#define INGOT_TYPE(type, name) \
  template <>                  \
  inline constexpr cudnnBackendAttributeType_t kAttributeType<type> = CUDNN_TYPE_##name
INGOT_TYPE(bool, BOOLEAN);
INGOT_TYPE(int64_t, INT64);
INGOT_TYPE(char, CHAR);
INGOT_TYPE(float, FLOAT);
INGOT_TYPE(const void*, VOID_PTR);
INGOT_TYPE(Descriptor, BACKEND_DESCRIPTOR);
INGOT_TYPE(cudnnHandle_t, HANDLE);
INGOT_TYPE(cudnnDataType_t, DATA_TYPE);
INGOT_TYPE(cudnnConvolutionMode_t, CONVOLUTION_MODE);
INGOT_TYPE(cudnnPointwiseMode_t, POINTWISE_MODE);
INGOT_TYPE(cudnnReduceTensorOp_t, REDUCTION_OPERATOR_TYPE);
INGOT_TYPE(cudnnBackendHeurMode_t, HEUR_MODE);
INGOT_TYPE(cudnnBackendNumericalNote_t, NUMERICAL_NOTE);
#undef INGOT_TYPE

// Refers to its value, so it lasts only as an argument.
struct Attribute {
  template <typename T>
  Attribute(cudnnBackendAttributeName_t name, const T& value)
      : name(name), type(kAttributeType<T>), count(1), values(&value) {}
  template <typename T>
  Attribute(cudnnBackendAttributeName_t name, const std::vector<T>& list)
      : name(name), type(kAttributeType<T>), count(std::ssize(list)), values(list.data()) {}

  // An attribute that is left unset unless `is_set`.
  Attribute If(bool is_set) && {
    if (!is_set) count = 0;
    return *this;
  }

  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  int64_t count;
  const void* values;
};

// For a descriptor or a handle that may be null.
template <typename T>
Attribute Optional(cudnnBackendAttributeName_t name, const T& value) {
  return Attribute(name, value).If(static_cast<bool>(value));
}

// Makes descriptors and owns them. After an error it does nothing, so that a caller may build a
// whole graph and ask for the status once.
class Descriptors {
 public:
  // With no GPU, they are only for planning.
  Descriptors(const CudnnApi& api, const Gpu* gpu) : api_(api), gpu_(gpu) {}
  Descriptors(Descriptors&&) = default;
  // The latest goes first, since it may refer to those before it.
  ~Descriptors() {
    while (!owned_.empty()) owned_.pop_back();
  }

  const Status& status() const { return status_; }

  // Creates, fills and finalises one.
  Descriptor Make(cudnnBackendDescriptorType_t type, std::initializer_list<Attribute> attributes);

  // At most `most` values of an attribute.
  template <typename T>
  std::vector<T> Get(Descriptor from, cudnnBackendAttributeName_t name, int64_t most) {
    if (most == 0) return {};
    std::vector<T> values(most);
    values.resize(Read(from, name, kAttributeType<T>, most, values.data()));
    return values;
  }

  // The same for descriptors of `type`, which cuDNN fills in rather than creates.
  std::vector<Descriptor> GetDescriptors(Descriptor from, cudnnBackendAttributeName_t name,
                                         cudnnBackendDescriptorType_t type, int64_t most);

  // How many values an attribute has.
  template <typename T>
  int64_t Count(Descriptor from, cudnnBackendAttributeName_t name) {
    return Read(from, name, kAttributeType<T>, 0, nullptr);
  }

 private:
  Descriptor Create(cudnnBackendDescriptorType_t type);
  int64_t Read(Descriptor from, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
               int64_t most, void* values);

  const CudnnApi& api_;
  const Gpu* gpu_;
  Status status_;
  std::vector<Gpu::Owned<cudnnBackendDescriptor_t>> owned_;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_DESCRIPTORS_H_
