#include "tests/cuda/mocks/cudnn_operations.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <regex>
#include <string>

#include "tests/cuda/mocks/cudnn_arithmetic.h"
#include "tests/cuda/mocks/elements.h"
#include "tests/cuda/mocks/rules.h"

namespace ingot::mocks {
namespace {

struct Operation {
  std::string name;                       // Such as "conv", "matmul" or "add".
  const Descriptor* settings;             // It may have none.
  std::vector<const Descriptor*> inputs;  // Null where one is left out.
  const Descriptor* output;
};

std::string NameOfPointwise(int64_t mode) {
  static const std::map<int64_t, std::string> kNames = {
      {CUDNN_POINTWISE_ADD, "add"},         {CUDNN_POINTWISE_SUB, "sub"},
      {CUDNN_POINTWISE_MUL, "mul"},         {CUDNN_POINTWISE_DIV, "div"},
      {CUDNN_POINTWISE_EXP, "exp"},         {CUDNN_POINTWISE_LOG, "log"},
      {CUDNN_POINTWISE_RELU_FWD, "relu"},   {CUDNN_POINTWISE_GEN_INDEX, "index"},
      {CUDNN_POINTWISE_CMP_LT, "less"},     {CUDNN_POINTWISE_CMP_GE, "least"},
      {CUDNN_POINTWISE_LOGICAL_AND, "and"}, {CUDNN_POINTWISE_BINARY_SELECT, "select"}};
  Require(kNames.contains(mode), "the mock lacks the pointwise mode {}", mode);
  return kNames.at(mode);
}

Operation Parts(const Descriptor& operation) {
  const auto child = [&](cudnnBackendAttributeName_t name) {
    return operation.has(name) ? &operation.child(name) : nullptr;
  };
#define INGOT_OF(name) child(CUDNN_ATTR_OPERATION_##name)
  switch (operation.type) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      return {"conv",
              INGOT_OF(CONVOLUTION_FORWARD_CONV_DESC),
              {INGOT_OF(CONVOLUTION_FORWARD_X), INGOT_OF(CONVOLUTION_FORWARD_W)},
              INGOT_OF(CONVOLUTION_FORWARD_Y)};
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      return {"dgrad",
              INGOT_OF(CONVOLUTION_BWD_DATA_CONV_DESC),
              {INGOT_OF(CONVOLUTION_BWD_DATA_W), INGOT_OF(CONVOLUTION_BWD_DATA_DY)},
              INGOT_OF(CONVOLUTION_BWD_DATA_DX)};
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      return {"wgrad",
              INGOT_OF(CONVOLUTION_BWD_FILTER_CONV_DESC),
              {INGOT_OF(CONVOLUTION_BWD_FILTER_X), INGOT_OF(CONVOLUTION_BWD_FILTER_DY)},
              INGOT_OF(CONVOLUTION_BWD_FILTER_DW)};
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
      return {
          "matmul",
          INGOT_OF(MATMUL_DESC),
          {INGOT_OF(MATMUL_ADESC), INGOT_OF(MATMUL_BDESC), INGOT_OF(MATMUL_GEMM_M_OVERRIDE_DESC),
           INGOT_OF(MATMUL_GEMM_N_OVERRIDE_DESC), INGOT_OF(MATMUL_GEMM_K_OVERRIDE_DESC)},
          INGOT_OF(MATMUL_CDESC)};
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
      return {NameOfPointwise(INGOT_OF(POINTWISE_PW_DESCRIPTOR)->word(CUDNN_ATTR_POINTWISE_MODE)),
              INGOT_OF(POINTWISE_PW_DESCRIPTOR),
              {INGOT_OF(POINTWISE_XDESC), INGOT_OF(POINTWISE_BDESC), INGOT_OF(POINTWISE_TDESC)},
              INGOT_OF(POINTWISE_YDESC)};
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
      return {
          INGOT_OF(REDUCTION_DESC)->word(CUDNN_ATTR_REDUCTION_OPERATOR) == CUDNN_REDUCE_TENSOR_MAX
              ? "max"
              : "sum",
          nullptr,
          {INGOT_OF(REDUCTION_XDESC)},
          INGOT_OF(REDUCTION_YDESC)};
    case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR:
      return {"transpose", nullptr, {INGOT_OF(RESHAPE_XDESC)}, INGOT_OF(RESHAPE_YDESC)};
    case CUDNN_BACKEND_OPERATION_PAGED_CACHE_LOAD_DESCRIPTOR:
      return {
          "pages",
          nullptr,
          {INGOT_OF(PAGED_CACHE_LOAD_CONTAINER_DESC), INGOT_OF(PAGED_CACHE_LOAD_PAGE_TABLE_DESC),
           INGOT_OF(PAGED_CACHE_LOAD_SEQUENCE_DESC)},
          INGOT_OF(PAGED_CACHE_LOAD_YDESC)};
    default:
      return {};
  }
#undef INGOT_OF
}

bool IsConvolution(const Operation& operation) {
  return operation.name == "conv" || operation.name.ends_with("grad");
}

// Of any of the three: the image, the filter and the result of the forward convolution.
template <typename T>
std::array<T, 3> InForwardOrder(std::string_view name, const T& first, const T& second,
                                const T& output) {
  if (name == "dgrad") return {output, first, second};
  return name == "wgrad" ? std::array{first, output, second} : std::array{first, second, output};
}

const std::vector<Descriptor>& OperationsOf(const Descriptor& graph) {
  return graph.children.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
}

int64_t IdOf(const Descriptor& tensor) { return tensor.word(CUDNN_ATTR_TENSOR_UNIQUE_ID); }

Element TypeOf(const Descriptor& tensor) {
  const int64_t type = tensor.word(CUDNN_ATTR_TENSOR_DATA_TYPE);
  if (type == CUDNN_DATA_FLOAT) return Element::kF32;
  if (type == CUDNN_DATA_INT32) return Element::kI32;
  if (type == CUDNN_DATA_BOOLEAN) return Element::kBool;
  Require(type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16, "the mock lacks type {}", type);
  return type == CUDNN_DATA_HALF ? Element::kF16 : Element::kBF16;
}

bool BroadcastsTo(const Sizes& from, const Sizes& to) {
  return std::ranges::equal(from, to, [](int64_t a, int64_t b) { return a == 1 || a == b; });
}

void RequireConvolution(const Operation& operation) {
  const auto& window = operation.settings->words;
  const auto [x, w, result] =
      InForwardOrder(operation.name, operation.inputs[0]->sizes(), operation.inputs[1]->sizes(),
                     operation.output->sizes());
  const size_t axes = operation.settings->word(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
  Require((axes == 2 || axes == 3) && x.size() == axes + 2 && w.size() == x.size(),
          "a convolution has two or three spatial axes");
  Require(x[1] % w[1] == 0 && w[0] % (x[1] / w[1]) == 0, "the channels do not divide into groups");
  Require(operation.settings->word(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION,
          "the mock does not flip filters");
  Sizes y = {x[0], w[0]};
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t low = window.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS).at(axis);
    const int64_t high = window.at(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS).at(axis);
    const int64_t reach =
        (w[axis + 2] - 1) * window.at(CUDNN_ATTR_CONVOLUTION_DILATIONS).at(axis) + 1;
    Require(low >= 0 && high >= 0, "padding cannot be negative");
    y.push_back(1 + (x[axis + 2] + low + high - reach) /
                        window.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES).at(axis));
  }
  Require(result == y, "a convolution's result has the wrong shape");
}

// The names of its operations, such as "conv add relu ".
std::string Pattern(const Descriptor& graph) {
  std::string pattern;
  for (const Descriptor& operation : OperationsOf(graph)) pattern += Parts(operation).name + ' ';
  return pattern;
}

bool SuitsAttention(const Descriptor& graph) {
  return std::ranges::all_of(OperationsOf(graph), [](const Descriptor& descriptor) {
    const Operation operation = Parts(descriptor);
    if (operation.name != "matmul") return true;
    return std::ranges::all_of(
        std::array{operation.inputs[0], operation.inputs[1], operation.output},
        [](const Descriptor* tensor) {
          if (tensor->word(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0) return true;
          const int64_t head = tensor->sizes()[tensor->strides()[3] == 1 ? 3 : 2];
          return TypeOf(*tensor) != Element::kF32 && head % 8 == 0 && head <= 128;
        });
  });
}

void RequireShapes(const Operation& operation) {
  const auto& [name, settings, inputs, output] = operation;
  const Sizes& x = inputs[0]->sizes();
  const Sizes& y = output->sizes();
  const auto divides = [](int64_t part, int64_t whole) { return whole % part == 0; };
  if (name == "matmul") {
    const Sizes& b = inputs[1]->sizes();
    Require(y.size() == 4 && x == Sizes{y[0], y[1], y[2], x[3]} &&
                b == Sizes{y[0], b[1], x[3], y[3]} && divides(b[1], y[1]),
            "a matmul's shapes disagree");
  } else if (name == "max" || name == "sum") {
    Require(std::ranges::equal(y, x, divides), "a reduction's shapes disagree");
  } else if (name == "transpose") {
    Require(y == Sizes{x[0], x[1], x[3], x[2]} && output->strides()[2] == inputs[0]->strides()[3],
            "the mock's reshape only transposes");
  } else if (name == "pages") {
    Require(std::has_single_bit(static_cast<uint64_t>(x[2])), "a page's size is a power of two");
  } else {
    const bool is_unary = name == "exp" || name == "log" || name == "relu" || name == "index";
    Require((inputs[1] == nullptr) == is_unary && (inputs[2] != nullptr) == (name == "select"),
            "{} has another number of operands", name);
    Require(x == y && (is_unary || BroadcastsTo(inputs[1]->sizes(), y)),
            "only the second operand may be broadcast");
  }
}

Array Evaluate(const Operation& operation, std::vector<Array>& inputs) {
  const std::string& name = operation.name;
  Array y{operation.output->sizes()};
  Array& x = inputs[0];
  if (IsConvolution(operation)) {
    Convolve(*operation.settings, InForwardOrder(name, &x, &inputs[1], &y), y);
  } else if (name == "matmul") {
    Multiply(x, inputs[1], std::span(inputs).subspan(2), y);
  } else if (name == "max" || name == "sum") {
    Reduce(name == "max", x, y);
  } else if (name == "pages") {
    LoadPages(x, inputs[1], operation.output->strides()[2] == 1, y);
  } else if (name == "transpose") {
    ForEachIndex(y.sizes, [&](const Sizes& at) { y[at] = x[{at[0], at[1], at[3], at[2]}]; });
  } else if (name == "index") {
    const int64_t axis = operation.settings->word(CUDNN_ATTR_POINTWISE_AXIS);
    ForEachIndex(y.sizes, [&](const Sizes& at) { y[at] = static_cast<float>(at[axis]); });
  } else {
    ForEachIndex(y.sizes, [&](const Sizes& at) {
      y[at] = Apply(name, x[at], inputs[1][at], inputs[2][at]);
    });
  }
  return y;
}

// Calls `visit` with each index of a real tensor, and the position of that element in memory.
template <typename Visit>
void ForEachElement(const Descriptor& tensor, const void* address, const Visit& visit) {
  const Sizes& strides = tensor.strides();
  int64_t last = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    last += (tensor.sizes()[axis] - 1) * strides[axis];
  }
  if (tensor.word(CUDNN_ATTR_TENSOR_IS_BY_VALUE) == 0) {
    LoadedDriver().RequireOnDevice(address, (last + 1) * SizeOf(TypeOf(tensor)), "a tensor");
  }
  ForEachIndex(tensor.sizes(), [&](const Sizes& index) {
    visit(index, std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0}));
  });
}

}  // namespace

void RequireConsistent(const Descriptor& descriptor) {
  if (descriptor.type == CUDNN_BACKEND_TENSOR_DESCRIPTOR) {
    Require(descriptor.sizes().size() == descriptor.strides().size() &&
                descriptor.sizes().size() <= CUDNN_DIM_MAX &&
                std::ranges::min(descriptor.sizes()) > 0 &&
                std::ranges::min(descriptor.strides()) > 0,
            "a tensor needs a positive size and stride for each axis");
    Require(descriptor.word(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) % SizeOf(TypeOf(descriptor)) == 0,
            "a tensor's alignment is less than its element's");
  } else if (const Operation operation = Parts(descriptor); !operation.name.empty()) {
    const auto factor = [&](cudnnBackendAttributeName_t name, float wanted) {
      return !descriptor.has(name) || descriptor.factor(name) == wanted;
    };
    Require(factor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1) &&
                factor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0) &&
                factor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, 1) &&
                factor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, 0) &&
                factor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, 1) &&
                factor(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, 0) &&
                factor(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1) &&
                factor(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1),
            "the mock has only alphas of 1 and betas of 0");
    IsConvolution(operation) ? RequireConvolution(operation) : RequireShapes(operation);
  }
}

bool HasEngines(const Descriptor& graph) {
  const std::string pattern = Pattern(graph);
  const Operation first = Parts(OperationsOf(graph).front());
  if (IsConvolution(first)) {
    const bool channels_last =
        first.inputs[0]->strides()[1] == 1 && first.inputs[1]->strides()[1] == 1;
    return channels_last &&
           std::regex_match(pattern, std::regex("conv (add ){0,2}(relu )?|[dw]grad "));
  }
  const std::string masks =
      "(index index less less and select )?(index index (add sub )?least select )?";
  const std::string forward =
      "(pages )?matmul mul (add )?" + masks + "max sub exp sum log add div (pages )?matmul ";
  const std::string backward =
      "mul sum mul matmul mul (add )?sub " + masks +
      "exp transpose matmul (sum )?matmul sub mul mul transpose matmul (sum )?transpose matmul ";
  return std::regex_match(pattern, std::regex(forward + "|" + backward)) && SuitsAttention(graph);
}

bool NeedsTensorCores(const Descriptor& graph) {
  const std::string pattern = Pattern(graph);
  if (pattern != "conv add " && pattern != "conv add relu ") return false;
  const Operation add = Parts(OperationsOf(graph)[1]);
  return add.inputs[1]->sizes() != add.output->sizes();
}

std::map<int64_t, const Descriptor*> RealTensors(const Descriptor& graph) {
  std::map<int64_t, const Descriptor*> tensors;
  for (const Descriptor& operation : OperationsOf(graph)) {
    Operation parts = Parts(operation);
    parts.inputs.push_back(parts.output);
    for (const Descriptor* tensor : parts.inputs) {
      if (tensor == nullptr || tensor->word(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0) continue;
      const Descriptor* known = tensors.try_emplace(IdOf(*tensor), tensor).first->second;
      Require(known->words == tensor->words, "two tensors have the id {}", IdOf(*tensor));
    }
  }
  return tensors;
}

void Compute(const Descriptor& graph, const std::map<int64_t, void*>& addresses, bool tf32) {
  std::map<int64_t, Array> computed;
  const auto read = [&](const Descriptor* tensor) {
    if (tensor == nullptr) return Array();
    if (computed.contains(IdOf(*tensor))) return computed.at(IdOf(*tensor));
    Require(addresses.contains(IdOf(*tensor)), "nothing computes the virtual tensor {}",
            IdOf(*tensor));
    Array array{tensor->sizes()};
    const void* address = addresses.at(IdOf(*tensor));
    const Element type = TypeOf(*tensor);
    ForEachElement(*tensor, address, [&](const Sizes& index, int64_t position) {
      array[index] = Load(type, address, position);
    });
    return array;
  };
  for (const Descriptor& operation : OperationsOf(graph)) {
    const Operation parts = Parts(operation);
    std::vector<Array> inputs;
    for (const Descriptor* tensor : parts.inputs) {
      std::vector<float>& values = inputs.emplace_back(read(tensor)).values;
      if (tf32 && IsConvolution(parts)) std::ranges::transform(values, values.begin(), RoundToTf32);
    }
    Array y = Evaluate(parts, inputs);
    const Element type = TypeOf(*parts.output);
    for (float& value : y.values) value = RoundTo(type, value);
    if (const auto real = addresses.find(IdOf(*parts.output)); real != addresses.end()) {
      ForEachElement(*parts.output, real->second, [&](const Sizes& index, int64_t position) {
        Store(type, real->second, position, y[index]);
      });
    }
    Require(computed.emplace(IdOf(*parts.output), std::move(y)).second,
            "tensor {} is computed twice", IdOf(*parts.output));
  }
}

}  // namespace ingot::mocks
