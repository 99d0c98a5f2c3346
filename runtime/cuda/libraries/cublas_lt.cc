#include "runtime/cuda/libraries/cublas_lt.h"

#include <cublasLt.h>

#include <bit>
#include <numeric>

#include "runtime/cuda/shared_library.h"

#define INGOT_CUBLAS_FUNCTIONS(X) \
  X(Create)                       \
  X(Destroy)                      \
  X(GetStatusName)                \
  X(Matmul)                       \
  X(MatmulAlgoGetHeuristic)       \
  X(MatmulDescCreate)             \
  X(MatmulDescDestroy)            \
  X(MatmulDescSetAttribute)       \
  X(MatmulPreferenceCreate)       \
  X(MatmulPreferenceDestroy)      \
  X(MatmulPreferenceSetAttribute) \
  X(MatrixLayoutCreate)           \
  X(MatrixLayoutDestroy)          \
  X(MatrixLayoutSetAttribute)

namespace ingot::cuda {
namespace {

using enum manifest::Operand::Role;

struct Api {
#define INGOT_DECLARE(name) decltype(&cublasLt##name) name = nullptr;
  INGOT_CUBLAS_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE

  Status Check(cublasStatus_t status) const {
    return status == CUBLAS_STATUS_SUCCESS ? Status() : Failed("{}", GetStatusName(status));
  }

  // `T` is the type that cublasLt.h gives the attribute.
  template <typename T, typename Setter, typename Handle, typename Attribute>
  Status Set(Setter setter, const Handle& handle, Attribute attribute,
             std::type_identity_t<T> value) const {
    return Check(setter(handle.get(), attribute, &value, sizeof(value)));
  }
};

// What the plans of one stream share.
struct Session {
  const Api& api;
  Stream& stream;
  Gpu::Owned<cublasLtHandle_t> handle;
};

cudaDataType DataType(ElementType type) {
  if (type == ElementType::kF32) return CUDA_R_32F;
  if (!IsFloat(type)) return type == ElementType::kI8 ? CUDA_R_8I : CUDA_R_32I;
  return type == ElementType::kF16 ? CUDA_R_16F : CUDA_R_16BF;
}

uint32_t Epilogue(const Call& call) {
  using enum manifest::LibraryCall::Activation;
  const uint32_t bias = call.has(kBias) ? CUBLASLT_EPILOGUE_BIAS : 0;
  if (call.form().activation == kRelu) return CUBLASLT_EPILOGUE_RELU | bias;
  if (call.form().activation == kGelu) return CUBLASLT_EPILOGUE_GELU | bias;
  return bias != 0 ? bias : uint32_t{CUBLASLT_EPILOGUE_DEFAULT};
}

// Epilogues need a column-major result, and a row-major matrix is its own transpose in that order.
// So this computes transpose(result) = transpose(rhs) * transpose(lhs): A is rhs, and B is lhs.
class MatmulPlan final : public Plan {
 public:
  explicit MatmulPlan(const Session& session) : session_(session), api_(session.api) {}

  Status Prepare(const Call& call) {
    INGOT_ASSIGN_OR_RETURN(a_, TransposeOf(call[kRhs]));
    INGOT_ASSIGN_OR_RETURN(b_, TransposeOf(call[kLhs]));
    INGOT_ASSIGN_OR_RETURN(c_, TransposeOf(Addend(call)));
    INGOT_ASSIGN_OR_RETURN(d_, TransposeOf(call[kResult]));
    if (c_.operation != CUBLAS_OP_N || d_.operation != CUBLAS_OP_N) {
      return Failed("the result or the residual is not row-major");
    }
    if (call.has(kBias) && call[kBias].sizes[0] > 1 && call[kBias].strides[0] != 1) {
      return Failed("the bias is not dense");
    }
    INGOT_RETURN_IF_ERROR(DescribeOperation(call));
    return ChooseAlgorithm(call);
  }

  uint64_t workspace_bytes() const override { return kLeastWorkspaceLimit; }

  Status Enqueue(const Call& call, std::byte* workspace) override {
    INGOT_RETURN_IF_ERROR(SetBias(call));
    // Both have the type of the sums.
    const uint32_t alpha = IsFloat(call.type()) ? std::bit_cast<uint32_t>(1.0F) : 1;
    const uint32_t beta = call.has(kResidual) ? alpha : 0;
    return api_.Check(api_.Matmul(
        session_.handle.get(), operation_.get(), &alpha, call[kRhs].address, a_.layout.get(),
        call[kLhs].address, b_.layout.get(), &beta, Addend(call).address, c_.layout.get(),
        const_cast<std::byte*>(call[kResult].address), d_.layout.get(), &algorithm_, workspace,
        workspace_bytes(), session_.stream.handle()));
  }

 private:
  // A column-major matrix, and what to do to it first.
  struct Matrix {
    Gpu::Owned<cublasLtMatrixLayout_t> layout;
    cublasOperation_t operation = CUBLAS_OP_N;
  };

  // C must be a valid matrix even when nothing is added.
  static const View& Addend(const Call& call) {
    return call[call.has(kResidual) ? kResidual : kResult];
  }

  Result<Matrix> TransposeOf(const View& view) const {
    for (const auto [inner, outer] : {std::pair(2, 1), std::pair(1, 2)}) {
      // The stride of an axis of size 1 may be anything.
      const int64_t rows = view.sizes[inner];
      const int64_t leading = view.sizes[outer] == 1 ? rows : view.strides[outer];
      if ((rows > 1 && view.strides[inner] != 1) || leading < rows) continue;
      cublasLtMatrixLayout_t handle = nullptr;
      INGOT_RETURN_IF_ERROR(api_.Check(
          api_.MatrixLayoutCreate(&handle, DataType(view.type), rows, view.sizes[outer], leading)));
      Matrix matrix{gpu().Own(handle, api_.MatrixLayoutDestroy),
                    inner == 2 ? CUBLAS_OP_N : CUBLAS_OP_T};
      if (view.sizes[0] == 1) return matrix;
      const auto set = api_.MatrixLayoutSetAttribute;
      INGOT_RETURN_IF_ERROR(
          api_.Set<int32_t>(set, matrix.layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, view.sizes[0]));
      INGOT_RETURN_IF_ERROR(api_.Set<int64_t>(
          set, matrix.layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, view.strides[0]));
      return matrix;
    }
    return Failed("an operand has neither dense rows nor dense columns");
  }

  Status DescribeOperation(const Call& call) {
    const bool tf32 = call.form().tf32 && call.type() == ElementType::kF32;
    cublasLtMatmulDesc_t handle = nullptr;
    const cublasComputeType_t floats = tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    INGOT_RETURN_IF_ERROR(api_.Check(
        IsFloat(call.type()) ? api_.MatmulDescCreate(&handle, floats, CUDA_R_32F)
                             : api_.MatmulDescCreate(&handle, CUBLAS_COMPUTE_32I, CUDA_R_32I)));
    operation_ = gpu().Own(handle, api_.MatmulDescDestroy);
    const auto set = api_.MatmulDescSetAttribute;
    INGOT_RETURN_IF_ERROR(
        api_.Set<int32_t>(set, operation_, CUBLASLT_MATMUL_DESC_TRANSA, a_.operation));
    INGOT_RETURN_IF_ERROR(
        api_.Set<int32_t>(set, operation_, CUBLASLT_MATMUL_DESC_TRANSB, b_.operation));
    INGOT_RETURN_IF_ERROR(
        api_.Set<uint32_t>(set, operation_, CUBLASLT_MATMUL_DESC_EPILOGUE, Epilogue(call)));
    // The heuristic takes the bias's alignment from its address.
    return SetBias(call);
  }

  Status SetBias(const Call& call) {
    if (!call.has(kBias)) return {};
    return api_.Set<const void*>(api_.MatmulDescSetAttribute, operation_,
                                 CUBLASLT_MATMUL_DESC_BIAS_POINTER, call[kBias].address);
  }

  Status ChooseAlgorithm(const Call& call) {
    cublasLtMatmulPreference_t handle = nullptr;
    INGOT_RETURN_IF_ERROR(api_.Check(api_.MatmulPreferenceCreate(&handle)));
    const auto preference = gpu().Own(handle, api_.MatmulPreferenceDestroy);
    const auto set = api_.MatmulPreferenceSetAttribute;
    INGOT_RETURN_IF_ERROR(api_.Set<uint64_t>(
        set, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes()));
    // The other schemes round partial sums to the result's type.
    INGOT_RETURN_IF_ERROR(api_.Set<uint32_t>(set, preference,
                                             CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                             CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
    for (const auto [attribute, view] :
         {std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &call[kRhs]),
          std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, &call[kLhs]),
          std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, &Addend(call)),
          std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, &call[kResult])}) {
      INGOT_RETURN_IF_ERROR(api_.Set<uint32_t>(set, preference, attribute, BatchAlignment(*view)));
    }
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    INGOT_RETURN_IF_ERROR(api_.Check(api_.MatmulAlgoGetHeuristic(
        session_.handle.get(), operation_.get(), a_.layout.get(), b_.layout.get(), c_.layout.get(),
        d_.layout.get(), preference.get(), 1, &best, &found)));
    if (found == 0) return Failed("it has no algorithm");
    algorithm_ = best.algo;
    return api_.Check(best.state);
  }

  // What holds for every matrix of the batch.
  static int64_t BatchAlignment(const View& view) {
    return std::gcd(view.alignment(),
                    view.sizes[0] == 1 ? 0 : view.strides[0] * ByteSize(view.type));
  }

  const Gpu& gpu() const { return session_.stream.gpu(); }

  const Session& session_;
  const Api& api_;
  Gpu::Owned<cublasLtMatmulDesc_t> operation_;
  Matrix a_;
  Matrix b_;
  Matrix c_;
  Matrix d_;
  cublasLtMatmulAlgo_t algorithm_{};
};

class MatmulPlanner final : public Planner {
 public:
  explicit MatmulPlanner(Session session) : session_(std::move(session)) {}

  Result<std::unique_ptr<Plan>> MakePlan(const Call& call) override {
    auto plan = std::make_unique<MatmulPlan>(session_);
    INGOT_RETURN_IF_ERROR(plan->Prepare(call));
    return plan;
  }

 private:
  Session session_;
};

class CublasLt final : public Library {
 public:
  explicit CublasLt(const Api& api) : api_(api) {}

  std::string_view name() const override { return "cuBLASLt"; }

  Result<std::unique_ptr<Planner>> NewPlanner(Stream& stream,
                                              uint64_t workspace_limit) const override {
    cublasLtHandle_t handle = nullptr;
    INGOT_RETURN_IF_ERROR(api_.Check(api_.Create(&handle)));
    return std::make_unique<MatmulPlanner>(
        Session{api_, stream, stream.gpu().Own(handle, api_.Destroy)});
  }

 private:
  Api api_;
};

}  // namespace

Result<std::unique_ptr<Library>> LoadCublasLt(const Driver& driver) {
  std::vector<std::string> names = {"libcublasLt.so.12"};
  if (driver.version >= 13'000) names.insert(names.begin(), "libcublasLt.so.13");
  INGOT_ASSIGN_OR_RETURN(const SharedLibrary library, OpenSharedLibrary(names));
  Api api;
#define INGOT_FIND(name) INGOT_RETURN_IF_ERROR(library.Find("cublasLt" #name, api.name));
  INGOT_CUBLAS_FUNCTIONS(INGOT_FIND)
#undef INGOT_FIND
  return std::make_unique<CublasLt>(api);
}

}  // namespace ingot::cuda
