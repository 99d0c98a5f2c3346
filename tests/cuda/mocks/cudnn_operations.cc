#include "tests/cuda/mocks/cudnn_operations.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>

#include "tests/cuda/mocks/elements.h"
#include "tests/cuda/mocks/rules.h"

namespace ingot::mocks {
namespace {

// An operation's tensors, and the descriptor that has its settings.
struct Operation {
  const Descriptor& settings;
  const Descriptor& x;
  const Descriptor* b;
  const Descriptor& y;
};

Operation Parts(const Descriptor& operation) {
  const auto parts = [&](auto settings, auto x, auto b, auto y) {
    return Operation{operation.child(settings), operation.child(x),
                     operation.has(b) ? &operation.child(b) : nullptr, operation.child(y)};
  };
  switch (operation.type) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      return parts(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                   CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                   CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                   CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y);
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
      return parts(CUDNN_ATTR_OPERATION_MATMUL_DESC, CUDNN_ATTR_OPERATION_MATMUL_ADESC,
                   CUDNN_ATTR_OPERATION_MATMUL_BDESC, CUDNN_ATTR_OPERATION_MATMUL_CDESC);
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
      return parts(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
                   CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                   CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    default:
      return {operation.child(CUDNN_ATTR_OPERATION_REDUCTION_DESC),
              operation.child(CUDNN_ATTR_OPERATION_REDUCTION_XDESC), nullptr,
              operation.child(CUDNN_ATTR_OPERATION_REDUCTION_YDESC)};
  }
}

const std::vector<Descriptor>& OperationsOf(const Descriptor& graph) {
  return graph.children.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
}

int64_t IdOf(const Descriptor& tensor) { return tensor.word(CUDNN_ATTR_TENSOR_UNIQUE_ID); }

Element TypeOf(const Descriptor& tensor) {
  const int64_t type = tensor.word(CUDNN_ATTR_TENSOR_DATA_TYPE);
  if (type == CUDNN_DATA_FLOAT) return Element::kF32;
  Require(type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16, "the mock lacks type {}", type);
  return type == CUDNN_DATA_HALF ? Element::kF16 : Element::kBF16;
}

int64_t Count(const Sizes& sizes) {
  return std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

// Calls `visit` with each index of a shape, in row-major order.
template <typename Visit>
void ForEachIndex(const Sizes& sizes, const Visit& visit) {
  Sizes index(sizes.size());
  for (int64_t left = Count(sizes); left > 0; --left) {
    visit(index);
    for (size_t axis = sizes.size(); axis-- > 0;) {
      if (++index[axis] < sizes[axis]) break;
      index[axis] = 0;
    }
  }
}

// Dense and row-major. An axis of size 1 takes any index.
struct Array {
  float& operator[](const Sizes& index) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      offset = offset * sizes[axis] + (sizes[axis] == 1 ? 0 : index[axis]);
    }
    return values[offset];
  }

  Sizes sizes;
  std::vector<float> values = std::vector<float>(Count(sizes));
};

bool BroadcastsTo(const Sizes& from, const Sizes& to) {
  return std::ranges::equal(from, to, [](int64_t a, int64_t b) { return a == 1 || a == b; });
}

void RequireConvolution(const Operation& operation) {
  const auto& window = operation.settings.words;
  const Sizes& x = operation.x.sizes();
  const Sizes& w = operation.b->sizes();
  const size_t axes = operation.settings.word(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
  Require((axes == 2 || axes == 3) && x.size() == axes + 2 && w.size() == x.size(),
          "a convolution has two or three spatial axes");
  Require(x[1] % w[1] == 0 && w[0] % (x[1] / w[1]) == 0, "the channels do not divide into groups");
  Require(operation.settings.word(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION,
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
  Require(operation.y.sizes() == y, "a convolution's result has the wrong shape");
}

void Convolve(const Descriptor& settings, Array& x, Array& w, Array& y) {
  const Sizes& low = settings.words.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  const Sizes& strides = settings.words.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  const Sizes& dilations = settings.words.at(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  const Sizes window(w.sizes.begin() + 2, w.sizes.end());
  const int64_t taps = Count(window);
  const int64_t pixels = Count(x.sizes) / x.sizes[0] / x.sizes[1];
  const int64_t depth = w.sizes[1];
  const int64_t filters_per_group = w.sizes[0] / (x.sizes[1] / depth);
  ForEachIndex(y.sizes, [&](const Sizes& out) {
    const float* image =
        &x.values[(out[0] * x.sizes[1] + out[1] / filters_per_group * depth) * pixels];
    const float* filter = &w.values[out[1] * depth * taps];
    double sum = 0;
    ForEachIndex(window, [&](const Sizes& tap) {
      int64_t pixel = 0;
      bool inside = true;
      for (size_t axis = 0; axis < tap.size(); ++axis) {
        const int64_t at = out[axis + 2] * strides[axis] + tap[axis] * dilations[axis] - low[axis];
        inside = inside && at >= 0 && at < x.sizes[axis + 2];
        pixel = pixel * x.sizes[axis + 2] + at;
      }
      for (int64_t c = 0; inside && c < depth; ++c) {
        sum += double{image[c * pixels + pixel]} * filter[c * taps];
      }
      ++filter;
    });
    y[out] = sum;
  });
}

void Multiply(Array& a, Array& b, Array& c) {
  const int64_t depth = a.sizes[3];
  ForEachIndex(c.sizes, [&](const Sizes& out) {
    const float* row = &a[{out[0], out[1], out[2], 0}];
    const float* column = &b[{out[0], out[1], 0, out[3]}];
    double sum = 0;
    for (int64_t i = 0; i < depth; ++i) sum += double{row[i]} * column[i * b.sizes[3]];
    c[out] = sum;
  });
}

void Reduce(int64_t mode, Array& x, Array& y) {
  const bool max = mode == CUDNN_REDUCE_TENSOR_MAX;
  std::ranges::fill(y.values, max ? -INFINITY : 0);
  ForEachIndex(x.sizes,
               [&](const Sizes& at) { y[at] = max ? std::max(y[at], x[at]) : y[at] + x[at]; });
}

float Apply(int64_t mode, float x, float b) {
  switch (mode) {
    case CUDNN_POINTWISE_ADD:
      return x + b;
    case CUDNN_POINTWISE_SUB:
      return x - b;
    case CUDNN_POINTWISE_MUL:
      return x * b;
    case CUDNN_POINTWISE_DIV:
      return x / b;
    case CUDNN_POINTWISE_EXP:
      return std::exp(x);
    case CUDNN_POINTWISE_LOG:
      return std::log(x);
    default:
      return std::max(x, 0.0F);
  }
}

// A word for each operation, such as "conv add relu".
std::string Pattern(const Descriptor& graph) {
  const std::map<int64_t, std::string> pointwise = {
      {CUDNN_POINTWISE_ADD, "add"},      {CUDNN_POINTWISE_SUB, "sub"}, {CUDNN_POINTWISE_MUL, "mul"},
      {CUDNN_POINTWISE_DIV, "div"},      {CUDNN_POINTWISE_EXP, "exp"}, {CUDNN_POINTWISE_LOG, "log"},
      {CUDNN_POINTWISE_RELU_FWD, "relu"}};
  const std::map<int64_t, std::string> reductions = {{CUDNN_REDUCE_TENSOR_MAX, "max"},
                                                     {CUDNN_REDUCE_TENSOR_ADD, "sum"}};
  std::string pattern;
  for (const Descriptor& operation : OperationsOf(graph)) {
    const Descriptor& settings = Parts(operation).settings;
    if (!pattern.empty()) pattern += ' ';
    if (settings.type == CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR) pattern += "conv";
    if (settings.type == CUDNN_BACKEND_MATMUL_DESCRIPTOR) pattern += "matmul";
    if (settings.type == CUDNN_BACKEND_POINTWISE_DESCRIPTOR) {
      pattern += pointwise.at(settings.word(CUDNN_ATTR_POINTWISE_MODE));
    }
    if (settings.type == CUDNN_BACKEND_REDUCTION_DESCRIPTOR) {
      pattern += reductions.at(settings.word(CUDNN_ATTR_REDUCTION_OPERATOR));
    }
  }
  return pattern;
}

bool SuitsAttention(const Operation& scores, const Operation& result) {
  const int64_t head = scores.x.sizes()[3];
  const int64_t value_head = result.y.sizes()[3];
  return TypeOf(scores.x) != Element::kF32 && head % 8 == 0 && value_head % 8 == 0 &&
         std::max(head, value_head) <= 128 && scores.x.strides()[3] == 1 &&
         scores.b->strides()[2] == 1 && result.b->strides()[3] == 1 && result.y.strides()[3] == 1;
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
  } else if (descriptor.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) {
    Require(descriptor.factor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA) == 1 &&
                descriptor.factor(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA) == 0,
            "a fused convolution has alpha 1 and beta 0");
    RequireConvolution(Parts(descriptor));
  } else if (descriptor.type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) {
    const auto [settings, a, b, c] = Parts(descriptor);
    const Sizes& out = c.sizes();
    Require(out.size() == 4 && a.sizes() == Sizes{out[0], out[1], out[2], a.sizes().back()} &&
                b->sizes() == Sizes{out[0], out[1], a.sizes().back(), out[3]},
            "a matmul's shapes disagree");
    Require(TypeOf(a) == TypeOf(*b), "a matmul's factors differ in type");
  } else if (descriptor.type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) {
    const auto [settings, x, b, y] = Parts(descriptor);
    const int64_t mode = settings.word(CUDNN_ATTR_POINTWISE_MODE);
    Require((b == nullptr) == (mode == CUDNN_POINTWISE_EXP || mode == CUDNN_POINTWISE_LOG ||
                               mode == CUDNN_POINTWISE_RELU_FWD),
            "mode {} has another number of operands", mode);
    Require(x.sizes() == y.sizes() && (b == nullptr || BroadcastsTo(b->sizes(), y.sizes())),
            "only the second operand may be broadcast");
  } else if (descriptor.type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR) {
    Require(BroadcastsTo(Parts(descriptor).y.sizes(), Parts(descriptor).x.sizes()),
            "a reduction's shapes disagree");
  }
}

bool HasEngines(const Descriptor& graph) {
  const std::string pattern = Pattern(graph);
  const Operation first = Parts(OperationsOf(graph).front());
  if (pattern.starts_with("conv")) {
    const bool channels_last = first.x.strides()[1] == 1 && first.b->strides()[1] == 1;
    return channels_last &&
           std::string_view("conv add add relu, conv add relu, conv relu").find(pattern) !=
               std::string_view::npos;
  }
  return (pattern == "matmul mul max sub exp sum log add div matmul" ||
          pattern == "matmul mul add max sub exp sum log add div matmul") &&
         SuitsAttention(first, Parts(OperationsOf(graph).back()));
}

bool NeedsTensorCores(const Descriptor& graph) {
  const std::string pattern = Pattern(graph);
  if (pattern != "conv add" && pattern != "conv add relu") return false;
  const Operation add = Parts(OperationsOf(graph)[1]);
  return add.b->sizes() != add.y.sizes();
}

std::map<int64_t, const Descriptor*> RealTensors(const Descriptor& graph) {
  std::map<int64_t, const Descriptor*> tensors;
  for (const Descriptor& operation : OperationsOf(graph)) {
    const Operation parts = Parts(operation);
    for (const Descriptor* tensor : {&parts.x, parts.b, &parts.y}) {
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
    Array x = read(&parts.x);
    Array b = read(parts.b);
    Array y{parts.y.sizes()};
    if (parts.settings.type == CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR) {
      for (Array* factor : {&x, &b}) {
        if (tf32) std::ranges::transform(factor->values, factor->values.begin(), RoundToTf32);
      }
      Convolve(parts.settings, x, b, y);
    } else if (parts.settings.type == CUDNN_BACKEND_MATMUL_DESCRIPTOR) {
      Multiply(x, b, y);
    } else if (parts.settings.type == CUDNN_BACKEND_REDUCTION_DESCRIPTOR) {
      Reduce(parts.settings.word(CUDNN_ATTR_REDUCTION_OPERATOR), x, y);
    } else {
      const int64_t mode = parts.settings.word(CUDNN_ATTR_POINTWISE_MODE);
      const float alpha1 = operation.factor(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1);
      const float alpha2 = operation.factor(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2);
      ForEachIndex(y.sizes,
                   [&](const Sizes& at) { y[at] = Apply(mode, alpha1 * x[at], alpha2 * b[at]); });
    }
    const Element type = TypeOf(parts.y);
    for (float& value : y.values) value = RoundTo(type, value);
    if (const auto real = addresses.find(IdOf(parts.y)); real != addresses.end()) {
      ForEachElement(parts.y, real->second, [&](const Sizes& index, int64_t position) {
        Store(type, real->second, position, y[index]);
      });
    }
    Require(computed.emplace(IdOf(parts.y), std::move(y)).second, "tensor {} is computed twice",
            IdOf(parts.y));
  }
}

}  // namespace ingot::mocks
