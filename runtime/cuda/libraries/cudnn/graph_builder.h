// Calls as graphs of cuDNN's operations, in the forms that its engines match.

#ifndef INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_GRAPH_BUILDER_H_
#define INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_GRAPH_BUILDER_H_

#include <optional>
#include <vector>

#include "runtime/cuda/libraries/cudnn/descriptors.h"
#include "runtime/cuda/libraries/library.h"

namespace ingot::cuda {

// A tensor of a graph, as far as the operations on it need to know.
struct CudnnTensor {
  Descriptor descriptor;
  Sizes sizes;
};

struct Layout {
  static Layout Dense(const Sizes& sizes);
  // A repeated axis becomes one of size 1, and each of those has the stride that it would if dense.
  static Layout Of(const View& view);
  // With the last two axes exchanged.
  Layout Transposed() const;

  Sizes sizes;
  Sizes strides;
};

// Where a tensor that is not virtual is when the graph runs.
struct TensorSource {
  enum class Kind : uint8_t { kOperand, kScale, kConstant, kWorkspace };

  int64_t id;
  Kind kind;
  Role role{};
  float constant = 0;
};

struct OperationGraph {
  std::vector<Descriptor> operations;  // In order.
  std::vector<TensorSource> sources;
  uint64_t own_workspace_bytes = 0;  // At the start of the workspace, before the engine's.
};

// Operations compute in f32 and give a virtual f32 tensor, unless told otherwise.
class CudnnGraphBuilder {
 public:
  using Tensor = CudnnTensor;
  // The lengths of a matmul's rows, columns and depth, for each sequence. Each may be null.
  struct Lengths {
    Descriptor rows;
    Descriptor columns;
    Descriptor depth;
  };

  CudnnGraphBuilder(const Call& call, Descriptors& descriptors)
      : call_(call), descriptors_(descriptors) {}

  Result<OperationGraph> Finish();

  const Call& call() const { return call_; }
  cudnnDataType_t operand_type() const;
  Descriptors& descriptors() const { return descriptors_; }

  Tensor Operand(Role role, const Layout& layout);
  Tensor Scale();
  Tensor Constant(float value);
  // In f32. A graph may have one.
  Tensor InWorkspace(const Layout& layout);
  Tensor Virtual(const Layout& layout, cudnnDataType_t type = CUDNN_DATA_FLOAT);
  Tensor VirtualLike(const Tensor& x, cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    return Virtual(Layout::Dense(x.sizes), type);
  }

  void Add(cudnnBackendDescriptorType_t type, std::initializer_list<Attribute> attributes);

  // These return `result`.
  Tensor Matmul(const Tensor& lhs, const Tensor& rhs, const Lengths& lengths, Tensor result);
  Tensor Reduce(cudnnReduceTensorOp_t mode, const Tensor& x, Tensor result);
  Tensor Reshape(const Tensor& x, Tensor result);
  // Of one to three operands. `axis` is for GEN_INDEX.
  Tensor Pointwise(cudnnPointwiseMode_t mode, const std::vector<Tensor>& operands, Tensor result,
                   cudnnDataType_t arithmetic = CUDNN_DATA_FLOAT, std::optional<int64_t> axis = {});
  Tensor Pointwise(cudnnPointwiseMode_t mode, const std::vector<Tensor>& operands) {
    return Pointwise(mode, operands, VirtualLike(operands[0]));
  }

 private:
  Tensor Real(TensorSource source, cudnnDataType_t type, const Layout& layout, int64_t alignment);
  Tensor Make(int64_t id, cudnnDataType_t type, const Layout& layout, int64_t alignment,
              bool is_virtual, bool is_by_value);

  const Call& call_;
  Descriptors& descriptors_;
  OperationGraph graph_;
  int64_t next_id_ = 1;
};

// An error of these says why cuDNN cannot take the call. With `adds_to_result`, a convolution that
// has no residual takes what the result holds as one.
Status AddConvolution(CudnnGraphBuilder& graph, bool adds_to_result);
Status AddAttention(CudnnGraphBuilder& graph, size_t cudnn_version);

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LIBRARIES_CUDNN_GRAPH_BUILDER_H_
