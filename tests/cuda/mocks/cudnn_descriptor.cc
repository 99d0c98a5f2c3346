#include "tests/cuda/mocks/cudnn_descriptor.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "tests/cuda/mocks/rules.h"

namespace ingot::mocks {
namespace {

enum class Need : uint8_t { kOne, kOptional, kList };

struct Rule {
  cudnnBackendDescriptorType_t owner;
  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  Need need;
};

#define INGOT_RULE(owner, name, type, need) \
  {CUDNN_BACKEND_##owner##_DESCRIPTOR, CUDNN_ATTR_##owner##_##name, CUDNN_TYPE_##type, Need::need}

#define INGOT_GRADIENT_RULE(of, name, type)                        \
  {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_##of##_DESCRIPTOR, \
   CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_##of##_##name, CUDNN_TYPE_##type, Need::kOne}
constexpr Rule kRules[] = {
    INGOT_RULE(TENSOR, BYTE_ALIGNMENT, INT64, kOne),
    INGOT_RULE(TENSOR, DATA_TYPE, DATA_TYPE, kOne),
    INGOT_RULE(TENSOR, DIMENSIONS, INT64, kList),
    INGOT_RULE(TENSOR, STRIDES, INT64, kList),
    INGOT_RULE(TENSOR, UNIQUE_ID, INT64, kOne),
    INGOT_RULE(TENSOR, IS_VIRTUAL, BOOLEAN, kOptional),
    INGOT_RULE(TENSOR, IS_BY_VALUE, BOOLEAN, kOptional),
    INGOT_RULE(CONVOLUTION, COMP_TYPE, DATA_TYPE, kOne),
    INGOT_RULE(CONVOLUTION, CONV_MODE, CONVOLUTION_MODE, kOne),
    INGOT_RULE(CONVOLUTION, SPATIAL_DIMS, INT64, kOne),
    INGOT_RULE(CONVOLUTION, DILATIONS, INT64, kList),
    INGOT_RULE(CONVOLUTION, FILTER_STRIDES, INT64, kList),
    INGOT_RULE(CONVOLUTION, PRE_PADDINGS, INT64, kList),
    INGOT_RULE(CONVOLUTION, POST_PADDINGS, INT64, kList),
    INGOT_RULE(POINTWISE, MODE, POINTWISE_MODE, kOne),
    INGOT_RULE(POINTWISE, MATH_PREC, DATA_TYPE, kOne),
    INGOT_RULE(MATMUL, COMP_TYPE, DATA_TYPE, kOne),
    INGOT_RULE(REDUCTION, OPERATOR, REDUCTION_OPERATOR_TYPE, kOne),
    INGOT_RULE(REDUCTION, COMP_TYPE, DATA_TYPE, kOne),
    INGOT_RULE(OPERATION_CONVOLUTION_FORWARD, ALPHA, FLOAT, kOne),
    INGOT_RULE(OPERATION_CONVOLUTION_FORWARD, BETA, FLOAT, kOne),
    INGOT_RULE(OPERATION_CONVOLUTION_FORWARD, CONV_DESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_CONVOLUTION_FORWARD, W, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_CONVOLUTION_FORWARD, X, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_CONVOLUTION_FORWARD, Y, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_POINTWISE, PW_DESCRIPTOR, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_POINTWISE, XDESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_POINTWISE, BDESC, BACKEND_DESCRIPTOR, kOptional),
    INGOT_RULE(OPERATION_POINTWISE, YDESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_POINTWISE, ALPHA1, FLOAT, kOptional),
    INGOT_RULE(OPERATION_POINTWISE, ALPHA2, FLOAT, kOptional),
    INGOT_RULE(OPERATION_MATMUL, ADESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_MATMUL, BDESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_MATMUL, CDESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_MATMUL, DESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_REDUCTION, XDESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_REDUCTION, YDESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_REDUCTION, DESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(POINTWISE, AXIS, INT64, kOptional),
    INGOT_RULE(OPERATION_POINTWISE, TDESC, BACKEND_DESCRIPTOR, kOptional),
    INGOT_RULE(OPERATION_MATMUL, GEMM_M_OVERRIDE_DESC, BACKEND_DESCRIPTOR, kOptional),
    INGOT_RULE(OPERATION_MATMUL, GEMM_N_OVERRIDE_DESC, BACKEND_DESCRIPTOR, kOptional),
    INGOT_RULE(OPERATION_MATMUL, GEMM_K_OVERRIDE_DESC, BACKEND_DESCRIPTOR, kOptional),
    INGOT_RULE(OPERATION_RESHAPE, XDESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_RESHAPE, YDESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_PAGED_CACHE_LOAD, CONTAINER_DESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_PAGED_CACHE_LOAD, PAGE_TABLE_DESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_PAGED_CACHE_LOAD, SEQUENCE_DESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATION_PAGED_CACHE_LOAD, YDESC, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(OPERATIONGRAPH, IS_DYNAMIC_SHAPE_ENABLED, BOOLEAN, kOptional),
    INGOT_RULE(KERNEL_CACHE, OPERATION_GRAPH, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(EXECUTION_PLAN, KERNEL_CACHE, BACKEND_DESCRIPTOR, kOptional),
    INGOT_GRADIENT_RULE(DATA, ALPHA, FLOAT),
    INGOT_GRADIENT_RULE(DATA, BETA, FLOAT),
    INGOT_GRADIENT_RULE(DATA, CONV_DESC, BACKEND_DESCRIPTOR),
    INGOT_GRADIENT_RULE(DATA, W, BACKEND_DESCRIPTOR),
    INGOT_GRADIENT_RULE(DATA, DX, BACKEND_DESCRIPTOR),
    INGOT_GRADIENT_RULE(DATA, DY, BACKEND_DESCRIPTOR),
    INGOT_GRADIENT_RULE(FILTER, ALPHA, FLOAT),
    INGOT_GRADIENT_RULE(FILTER, BETA, FLOAT),
    INGOT_GRADIENT_RULE(FILTER, CONV_DESC, BACKEND_DESCRIPTOR),
    INGOT_GRADIENT_RULE(FILTER, DW, BACKEND_DESCRIPTOR),
    INGOT_GRADIENT_RULE(FILTER, X, BACKEND_DESCRIPTOR),
    INGOT_GRADIENT_RULE(FILTER, DY, BACKEND_DESCRIPTOR),
    INGOT_RULE(OPERATIONGRAPH, HANDLE, HANDLE, kOne),
    INGOT_RULE(OPERATIONGRAPH, OPS, BACKEND_DESCRIPTOR, kList),
    INGOT_RULE(ENGINEHEUR, MODE, HEUR_MODE, kOne),
    INGOT_RULE(ENGINEHEUR, OPERATION_GRAPH, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(EXECUTION_PLAN, HANDLE, HANDLE, kOne),
    INGOT_RULE(EXECUTION_PLAN, ENGINE_CONFIG, BACKEND_DESCRIPTOR, kOne),
    INGOT_RULE(VARIANT_PACK, UNIQUE_IDS, INT64, kList),
    INGOT_RULE(VARIANT_PACK, DATA_POINTERS, VOID_PTR, kList),
    INGOT_RULE(VARIANT_PACK, WORKSPACE, VOID_PTR, kOne),
};

#undef INGOT_GRADIENT_RULE
#undef INGOT_RULE

size_t SizeOf(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN) return sizeof(bool);
  const bool wide =
      type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE;
  return wide ? 8 : 4;
}

}  // namespace

void Descriptor::Set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t value_type,
                     int64_t count, const void* elements) {
  const int number = name;
  const Rule* rule = std::ranges::find(kRules, name, &Rule::name);
  Require(!finalized, "attribute {} is set on a finalised descriptor", number);
  Require(rule != std::end(kRules) && rule->owner == type, "attribute {} is not of this descriptor",
          number);
  Require(rule->type == value_type, "attribute {} has another type", number);
  Require(count == 1 || (count > 1 && rule->need == Need::kList),
          "attribute {} cannot have {} elements", number, count);
  words.erase(name);
  children.erase(name);
  for (int64_t i = 0; i < count; ++i) {
    if (value_type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      const Descriptor* given = static_cast<const Descriptor* const*>(elements)[i];
      Require(given != nullptr && given->finalized, "attribute {} takes a finalised descriptor",
              number);
      children[name].push_back(*given);
    } else {
      const size_t size = SizeOf(value_type);
      std::memcpy(&words[name].emplace_back(), static_cast<const char*>(elements) + i * size, size);
    }
  }
}

void Descriptor::RequireComplete() const {
  for (const Rule& rule : kRules) {
    Require(rule.owner != type || rule.need == Need::kOptional || has(rule.name),
            "attribute {} is required", int{rule.name});
  }
}

float Descriptor::factor(cudnnBackendAttributeName_t name) const {
  return has(name) ? std::bit_cast<float>(static_cast<uint32_t>(word(name))) : 1;
}

}  // namespace ingot::mocks
