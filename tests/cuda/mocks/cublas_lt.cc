// The mock of cuBLASLt. It has column-major matrices, which is all that epilogues allow.

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <numbers>
#include <vector>

#include "tests/cuda/mocks/elements.h"
#include "tests/cuda/mocks/rules.h"

namespace ingot::mocks {
namespace {

constexpr uint64_t kWorkspaceAlignment = 256;

// Its algorithms use this much, if the preference allows it.
constexpr uint64_t kWorkspaceWanted = 1 << 16;

// A descriptor: attributes that each have a size and a default.
class Attributes {
 public:
  template <typename T>
  Attributes& With(int name, T value) {
    values_[name] = {sizeof(T), 0};
    Set(name, &value, sizeof(T));
    return *this;
  }

  cublasStatus_t Set(int name, const void* value, size_t bytes) {
    Require(values_.contains(name), "the mock of cuBLASLt lacks attribute {}", name);
    Require(bytes == values_[name].first, "attribute {} of cuBLASLt does not have {} bytes", name,
            bytes);
    std::memcpy(&values_[name].second, value, bytes);
    return CUBLAS_STATUS_SUCCESS;
  }

  int64_t operator[](int name) const { return values_.at(name).second; }

  template <typename Handle>
  cublasStatus_t Publish(Handle* handle) const {
    *handle = reinterpret_cast<Handle>(new Attributes(*this));
    return CUBLAS_STATUS_SUCCESS;
  }

 private:
  std::map<int, std::pair<size_t, int64_t>> values_;
};

Attributes& Of(void* handle) {
  Require(handle != nullptr, "a descriptor of cuBLASLt is null");
  return *static_cast<Attributes*>(handle);
}

cublasStatus_t Destroy(void* handle) {
  delete &Of(handle);
  return CUBLAS_STATUS_SUCCESS;
}

// A batch of matrices, after any transposition.
struct Matrix {
  Matrix(cublasLtMatrixLayout_t handle, int64_t operation) {
    const Attributes& layout = Of(handle);
    const int64_t data_type = layout[CUBLASLT_MATRIX_LAYOUT_TYPE];
    const std::map<int64_t, Element> types = {{CUDA_R_32F, Element::kF32},
                                              {CUDA_R_16F, Element::kF16},
                                              {CUDA_R_16BF, Element::kBF16},
                                              {CUDA_R_8I, Element::kI8},
                                              {CUDA_R_32I, Element::kI32}};
    Require(types.contains(data_type), "the mock lacks type {}", data_type);
    type = types.at(data_type);
    sizes = {layout[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT], layout[CUBLASLT_MATRIX_LAYOUT_ROWS],
             layout[CUBLASLT_MATRIX_LAYOUT_COLS]};
    strides = {layout[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET], 1,
               layout[CUBLASLT_MATRIX_LAYOUT_LD]};
    Require(std::ranges::min(sizes) > 0 && strides[2] >= sizes[1],
            "a matrix is empty, or its columns overlap");
    if (operation == CUBLAS_OP_N) return;
    std::swap(sizes[1], sizes[2]);
    std::swap(strides[1], strides[2]);
  }

  int64_t Index(int64_t batch, int64_t row, int64_t column) const {
    return batch * strides[0] + row * strides[1] + column * strides[2];
  }
  int64_t bytes() const {
    return (Index(sizes[0] - 1, sizes[1] - 1, sizes[2] - 1) + 1) * SizeOf(type);
  }

  Element type;
  std::array<int64_t, 3> sizes;
  std::array<int64_t, 3> strides;
};

// D = epilogue(alpha * A * B + beta * C)
struct Matmul {
  Matmul(cublasLtMatmulDesc_t handle, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
         cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d)
      : operation(Of(handle)),
        matrices{{{a, operation[CUBLASLT_MATMUL_DESC_TRANSA]},
                  {b, operation[CUBLASLT_MATMUL_DESC_TRANSB]},
                  {c, CUBLAS_OP_N},
                  {d, CUBLAS_OP_N}}} {
    const auto [batch, m, n] = matrices[3].sizes;
    const int64_t k = matrices[0].sizes[2];
    Require(matrices[0].sizes == std::array{batch, m, k} &&
                matrices[1].sizes == std::array{batch, k, n} &&
                matrices[2].sizes == matrices[3].sizes,
            "the sizes of a matmul's matrices disagree");
    const Element factors = is_integer() ? Element::kI8 : type();
    Require(std::ranges::equal(matrices, std::array{factors, factors, type(), type()}, {},
                               &Matrix::type) &&
                is_integer() == (type() == Element::kI32),
            "a matmul's types disagree");
    Require(!is_integer() || operation[CUBLASLT_MATMUL_DESC_EPILOGUE] == CUBLASLT_EPILOGUE_DEFAULT,
            "integers have no epilogue");
    Require(!tf32() || type() == Element::kF32, "TF32 is for f32 matrices");
    Require(batch == 1 || matrices[3].strides[0] != 0, "the results of a batch overlap");
    Require(!has(CUBLASLT_EPILOGUE_BIAS) || bias() != nullptr, "the epilogue has no bias pointer");
  }

  Element type() const { return matrices[3].type; }
  bool is_integer() const {
    return operation[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE] == CUBLAS_COMPUTE_32I;
  }
  // For integers, the documentation wants both factors along the depth, and multiples of 4.
  bool has_algorithm() const {
    const auto suits = [](const Matrix& matrix, int depth) {
      return matrix.strides[depth] == 1 && matrix.sizes[depth] % 4 == 0 &&
             matrix.strides[3 - depth] % 4 == 0;
    };
    return !is_integer() ||
           (suits(matrices[0], 2) && suits(matrices[1], 1) && matrices[3].sizes[1] % 4 == 0);
  }
  bool tf32() const {
    return operation[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE] == CUBLAS_COMPUTE_32F_FAST_TF32;
  }
  bool has(cublasLtEpilogue_t part) const {
    return (operation[CUBLASLT_MATMUL_DESC_EPILOGUE] & part) != 0;
  }
  const void* bias() const {
    return std::bit_cast<const void*>(operation[CUBLASLT_MATMUL_DESC_BIAS_POINTER]);
  }

  // What an algorithm is good for.
  uint64_t Fingerprint() const {
    std::string text = std::format("{} {}", tf32(), operation[CUBLASLT_MATMUL_DESC_EPILOGUE]);
    for (const Matrix& matrix : matrices) {
      text += std::format(" {} {}", matrix.bytes(), matrix.sizes[1]);
    }
    return std::hash<std::string>()(text);
  }

  double Finish(double x, int64_t row) const {
    if (has(CUBLASLT_EPILOGUE_BIAS)) x += Load(type(), bias(), row);
    if (has(CUBLASLT_EPILOGUE_RELU)) return std::max(x, 0.0);
    if (!has(CUBLASLT_EPILOGUE_GELU)) return x;
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }

  // The rows of A, or the columns of B, one after another.
  std::vector<float> Lines(size_t which, const void* data, int64_t batch) const {
    const Matrix& matrix = matrices[which];
    std::vector<float> values;
    for (int64_t line = 0; line < matrix.sizes[1 + which]; ++line) {
      for (int64_t i = 0; i < matrix.sizes[2 - which]; ++i) {
        const float value =
            Load(matrix.type, data,
                 which == 0 ? matrix.Index(batch, line, i) : matrix.Index(batch, i, line));
        values.push_back(tf32() ? RoundToTf32(value) : value);
      }
    }
    return values;
  }

  void Compute(float alpha, float beta, const std::array<const void*, 4>& data) const {
    for (size_t i = 0; i < data.size(); ++i) {
      LoadedDriver().RequireOnDevice(data[i], matrices[i].bytes(), "a matrix");
    }
    const auto [batches, m, n] = matrices[3].sizes;
    const int64_t k = matrices[0].sizes[2];
    if (has(CUBLASLT_EPILOGUE_BIAS)) {
      LoadedDriver().RequireOnDevice(bias(), m * SizeOf(type()), "a bias");
    }
    for (int64_t batch = 0; batch < batches; ++batch) {
      const std::vector<float> a = Lines(0, data[0], batch);
      const std::vector<float> b = Lines(1, data[1], batch);
      for (int64_t element = 0; element < m * n; ++element) {
        const int64_t row = element % m;
        const int64_t column = element / m;
        double sum = 0;
        for (int64_t i = 0; i < k; ++i) sum += double{a[row * k + i]} * b[column * k + i];
        sum *= alpha;
        if (beta != 0) sum += beta * Load(type(), data[2], matrices[2].Index(batch, row, column));
        Store(type(), const_cast<void*>(data[3]), matrices[3].Index(batch, row, column),
              Finish(sum, row));
      }
    }
  }

  Attributes operation;
  std::array<Matrix, 4> matrices;
};

// What the heuristic was promised. An algorithm relies on all of it.
struct Algorithm {
  uint64_t fingerprint;
  uint64_t workspace_bytes;
  std::array<uint64_t, 4> alignments;
  uint64_t bias_alignment;
  uint64_t unused;
};

}  // namespace
}  // namespace ingot::mocks

using namespace ingot::mocks;

const char* cublasLtGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_NOT_SUPPORTED ? "CUBLAS_STATUS_NOT_SUPPORTED"
                                               : "CUBLAS_STATUS_NOT_INITIALIZED";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  LoadedDriver().RequireUncaptured("cublasLtCreate");
  return Fails("start") ? CUBLAS_STATUS_NOT_INITIALIZED : Attributes().Publish(handle);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return Destroy(handle); }

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return Attributes()
      .With<uint32_t>(CUBLASLT_MATRIX_LAYOUT_TYPE, type)
      .With<uint64_t>(CUBLASLT_MATRIX_LAYOUT_ROWS, rows)
      .With<uint64_t>(CUBLASLT_MATRIX_LAYOUT_COLS, columns)
      .With<int64_t>(CUBLASLT_MATRIX_LAYOUT_LD, leading)
      .With<int32_t>(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1)
      .With<int64_t>(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 0)
      .Publish(layout);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t compute_type,
                                        cudaDataType_t scale_type) {
  const bool is_float =
      compute_type == CUBLAS_COMPUTE_32F || compute_type == CUBLAS_COMPUTE_32F_FAST_TF32;
  Require(is_float ? scale_type == CUDA_R_32F
                   : compute_type == CUBLAS_COMPUTE_32I && scale_type == CUDA_R_32I,
          "sums and scales are to be both f32 or both i32");
  return Attributes()
      .With<int32_t>(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute_type)
      .With<int32_t>(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_N)
      .With<int32_t>(CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_OP_N)
      .With<uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT)
      .With<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER, nullptr)
      .Publish(operation);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return Attributes()
      .With<uint64_t>(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 0)
      .With<uint32_t>(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_MASK)
      .With<uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 256)
      .With<uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 256)
      .With<uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 256)
      .With<uint32_t>(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 256)
      .Publish(preference);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t bytes) {
  return Of(layout).Set(name, value, bytes);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return Destroy(layout);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  return Of(operation).Set(name, value, bytes);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return Destroy(operation);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t bytes) {
  return Of(preference).Set(name, value, bytes);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return Destroy(preference);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  LoadedDriver().RequireUncaptured("cublasLtMatmulAlgoGetHeuristic");
  Require(handle != nullptr && wanted > 0, "the heuristic needs a handle and room for a result");
  const Matmul matmul(operation, a, b, c, d);
  const Attributes& limits = Of(preference);
  Require(matmul.type() == Element::kF32 || (limits[CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK] &
                                             ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) == 0,
          "the preference lets partial sums be rounded to a half type");
  Log("plan cuBLASLt");
  *count = Fails("plan") || !matmul.has_algorithm() ? 0 : 1;
  if (*count == 0) return CUBLAS_STATUS_NOT_SUPPORTED;
  Algorithm algorithm{
      matmul.Fingerprint(),
      std::min<uint64_t>(kWorkspaceWanted, limits[CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES])};
  for (int i = 0; i < 4; ++i) {
    algorithm.alignments[i] = limits[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i];
  }
  algorithm.bias_alignment = 1 << std::countr_zero(reinterpret_cast<uintptr_t>(matmul.bias()) | 16);
  results[0] = {std::bit_cast<cublasLtMatmulAlgo_t>(algorithm), algorithm.workspace_bytes,
                CUBLAS_STATUS_SUCCESS};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* chosen,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  const Matmul matmul(operation, a_layout, b_layout, c_layout, d_layout);
  Require(handle != nullptr && chosen != nullptr,
          "a matmul needs a handle and a planned algorithm");
  const auto algorithm = std::bit_cast<Algorithm>(*chosen);
  Require(algorithm.fingerprint == matmul.Fingerprint(), "the algorithm is for another matmul");
  Require(workspace_bytes >= algorithm.workspace_bytes && IsAligned(workspace, kWorkspaceAlignment),
          "the workspace is too small or not aligned");
  const std::array<const void*, 4> data = {a, b, c, d};
  Require(std::ranges::equal(data, algorithm.alignments, IsAligned) &&
              IsAligned(matmul.bias(), algorithm.bias_alignment),
          "an operand is less aligned than the heuristic was told");
  if (Fails(LoadedDriver().IsCapturing(stream) ? "captured call" : "call")) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  Log("call cuBLASLt");
  const Element scales = matmul.is_integer() ? Element::kI32 : Element::kF32;
  LoadedDriver().Enqueue(stream, [=, alpha = Load(scales, alpha, 0), beta = Load(scales, beta, 0)] {
    LoadedDriver().RequireOnDevice(workspace, workspace_bytes, "the workspace");
    std::memset(workspace, 0xff, algorithm.workspace_bytes);
    matmul.Compute(alpha, beta, data);
  });
  return CUBLAS_STATUS_SUCCESS;
}
