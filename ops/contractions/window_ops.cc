#include <functional>

#include "ops/graph_builder.h"

namespace ingot {
namespace {

template <typename Op>
Window WindowOf(Op op, llvm::ArrayRef<int64_t> sizes) {
  Window window;
  for (const auto [size, stride, dilation, low, high] :
       llvm::zip(sizes, op.getStrides(), op.getDilations(), op.getLow(), op.getHigh())) {
    window.push_back({size, stride, dilation, low, high});
  }
  return window;
}

// The same for an operation that has no padding at one end, or at either.
Window WindowOf(llvm::ArrayRef<int64_t> sizes, llvm::ArrayRef<int64_t> strides,
                llvm::ArrayRef<int64_t> dilations, llvm::ArrayRef<int64_t> low) {
  Window window;
  for (const auto [size, stride, dilation, padding] : llvm::zip(sizes, strides, dilations, low)) {
    window.push_back({size, stride, dilation, padding});
  }
  return window;
}

Sizes Constants(Dims dims) {
  Sizes sizes;
  for (const Dim& size : dims) sizes.push_back(size.constant());
  return sizes;
}

Result<TensorType> TypeOfWindows(mlir::Value input, const Window& window, const Dim& channels) {
  Shape shape = ShapeOf(input);
  if (window.empty() || window.size() + 2 != shape.size()) {
    return BadInput("a window of {} axes does not suit {}", window.size(), ToString(shape));
  }
  for (const auto [i, axis] : llvm::enumerate(window)) {
    if (std::min({axis.size, axis.stride, axis.dilation}) < 1 ||
        std::min(axis.low, axis.high) < 0) {
      return BadInput("sizes, strides and dilations must be positive, and padding not negative");
    }
    shape[i + 1] = axis.OutputSize(shape[i + 1]);
  }
  shape.back() = channels;
  return WithShape(input, shape);
}

// Windows reach across any split of the image, so only the batch and the channels can have one.
ShardingRule ShardingOfImages(mlir::Operation* op) {
  const mlir::Value image = op->getOperand(0);
  ShardingRule rule(op);
  rule.Add({ShapeOf(image).front()}, {{0, 0}, {ShardingRule::kResult, 0}});
  rule.Add({ShapeOf(image).back()},
           {{0, RankOf(image) - 1}, {ShardingRule::kResult, RankOf(op->getResult(0)) - 1}});
  return rule;
}

// Calls `visit` for each tap of the window of output pixel `pixel` that is not in the padding,
// with the tap's number and that of the input pixel. Pixels are numbered across the batch.
void ForEachTap(const Window& window, const Sizes& input, const Sizes& output, int64_t pixel,
                const std::function<void(int64_t tap, int64_t input_pixel)>& visit) {
  Sizes position(window.size());
  Sizes sizes(window.size());
  for (size_t i = window.size(); i-- > 0; pixel /= output[i + 1]) {
    position[i] = pixel % output[i + 1];
    sizes[i] = window[i].size;
  }
  Sizes tap(window.size());
  for (int64_t number = 0; number < CountElements(sizes); ++number, Advance(tap, sizes)) {
    int64_t source = pixel;
    bool inside = true;
    for (size_t i = 0; i < window.size(); ++i) {
      const int64_t at = window[i].InputPosition(position[i], tap[i]);
      inside = inside && at >= 0 && at < input[i + 1];
      source = source * input[i + 1] + at;
    }
    if (inside) visit(number, source);
  }
}

}  // namespace

Window PoolOp::window() { return WindowOf(*this, getSizes()); }

Result<TensorType> PoolOp::InferType() {
  INGOT_RETURN_IF_ERROR(CheckReduction(getFn(), ElementOf(getInput())));
  return TypeOfWindows(getInput(), window(),
                       RankOf(getInput()) > 0 ? ShapeOf(getInput()).back() : 0);
}

Status PoolOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const int64_t channels = result.sizes().back();
  const Window geometry = window();
  VisitArithmetic(result.type(), [&]<typename T>(T) {
    for (int64_t pixel = 0; pixel * channels < result.count(); ++pixel) {
      std::vector<T> totals(channels, IdentityOf(getFn(), result.type()).Get<T>(0));
      ForEachTap(geometry, inputs[0].sizes(), result.sizes(), pixel, [&](int64_t, int64_t source) {
        for (int64_t c = 0; c < channels; ++c) {
          totals[c] =
              ApplyFn(getFn(), result.type(), totals[c], inputs[0].Get<T>(source * channels + c));
        }
      });
      for (int64_t c = 0; c < channels; ++c) result.Set(pixel * channels + c, totals[c]);
    }
  });
  return {};
}

ShardingRule PoolOp::Sharding() { return ShardingOfImages(*this); }

Window ConvOp::window() {
  return WindowOf(*this, Constants(Dims(ShapeOf(getFilter())).first(RankOf(getFilter()) - 2)));
}

bool ConvOp::IsDepthwise() {
  const Dim groups = static_cast<int64_t>(getGroups());
  return ShapeOf(getInput()).back() == groups && ShapeOf(getFilter()).back() == groups;
}

bool ConvOp::HasThinInput() { return !IsDepthwise() && ShapeOf(getInput()).back().constant() < 8; }

Result<TensorType> ConvOp::InferType() {
  const Shape& input = ShapeOf(getInput());
  const Shape& filter = ShapeOf(getFilter());
  const auto groups = static_cast<int64_t>(getGroups());
  const std::optional<ElementType> element = ElementOfContraction(*this);
  if (!element || !(IsFloat(*element) || element == ElementType::kI32) || input.size() < 3 ||
      filter.size() != input.size() || !IsStatic(filter)) {
    return BadInput("the filter {} does not suit the image {}", ToString(getFilter().getType()),
                    ToString(getInput().getType()));
  }
  const Dim& depth = filter[filter.size() - 2];
  if (groups < 1 || depth * groups != input.back() || Mod(filter.back(), groups) != 0) {
    return BadInput("the image has {} channels, but the filter takes {} to {} in {} groups",
                    input.back().ToString(), (depth * groups).ToString(), filter.back().ToString(),
                    groups);
  }
  INGOT_ASSIGN_OR_RETURN(const TensorType type, TypeOfWindows(getInput(), window(), filter.back()));
  return TensorType::get(getContext(), *element, type.shape());
}

Status ConvOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const auto groups = static_cast<int64_t>(getGroups());
  const int64_t outputs = result.sizes().back();
  const int64_t depth = inputs[0].sizes().back() / groups;
  const Window geometry = window();
  const int64_t width = outputs / groups;
  std::vector<double> filter(inputs[1].count());
  for (int64_t i = 0; i < std::ssize(filter); ++i) filter[i] = inputs[1].Get<double>(i);
  for (int64_t pixel = 0; pixel * outputs < result.count(); ++pixel) {
    std::vector<double> sums(outputs);
    const auto add_tap = [&](int64_t tap, int64_t source) {
      for (int64_t k = 0; k < depth; ++k) {
        const double* weights = &filter[(tap * depth + k) * outputs];
        for (int64_t group = 0; group < groups; ++group) {
          const auto value = inputs[0].Get<double>((source * groups + group) * depth + k);
          for (int64_t n = group * width; n < (group + 1) * width; ++n) {
            sums[n] += value * weights[n];
          }
        }
      }
    };
    if (depth > 0) ForEachTap(geometry, inputs[0].sizes(), result.sizes(), pixel, add_tap);
    for (int64_t n = 0; n < outputs; ++n) {
      // Integers wrap.
      IsFloat(result.type()) ? result.Set(pixel * outputs + n, sums[n])
                             : result.Set(pixel * outputs + n, static_cast<int64_t>(sums[n]));
    }
  }
  return {};
}

// A filter's shape is static, so channels are split only into equal shards.
ShardingRule ConvOp::Sharding() {
  using Factor = ShardingRule::Factor;
  constexpr int64_t kResult = ShardingRule::kResult;
  const int64_t last = RankOf(*this) - 1;
  const Factor outputs{ShapeOf(*this).back(), Factor::Role::kKept, Factor::Shards::kEqual};
  ShardingRule rule(*this);
  rule.Add({ShapeOf(*this).front()}, {{0, 0}, {kResult, 0}});
  if (IsDepthwise()) {
    rule.Add(outputs, {{0, last}, {1, last}, {kResult, last}});
  } else if (getGroups() == 1) {
    rule.Add(outputs, {{1, last}, {kResult, last}});
    rule.Add({ShapeOf(getInput()).back(), Factor::Role::kSummed, Factor::Shards::kEqual},
             {{0, last}, {1, last - 1}});
  }
  return rule;
}

mlir::Value ConvOp::Localize(GraphBuilder& graph, Part& part) {
  if (!IsDepthwise()) return {};
  return graph.Conv(part.operands[0], part.operands[1], window(), part.shape.back().constant());
}

Shape ConvGradientOp::image_shape() { return ShapeOf(getOfFilter() ? getOther() : getResult()); }

Shape ConvGradientOp::filter_shape() {
  if (!getOfFilter()) return ShapeOf(getOther());
  return Join({Dims(ShapeOf(*this)).subspan(1), Dims(ShapeOf(*this)).first(1)});
}

Window ConvGradientOp::window() {
  const Shape filter = filter_shape();
  return WindowOf(*this, Constants(Dims(filter).first(filter.size() - 2)));
}

Result<TensorType> ConvGradientOp::InferType() {
  const Shape& gradient = ShapeOf(getGradient());
  const auto groups = static_cast<int64_t>(getGroups());
  const auto misfit = [&] {
    return BadInput("no convolution in {} groups has {} and {}, and gives {}", groups,
                    ToString(TypeOf(getOther())), ToString(getType().shape()),
                    ToString(TypeOf(getGradient())));
  };
  if (!IsFloat(ElementOf(getOther())) || ElementOf(getOther()) != ElementOf(getGradient()) ||
      gradient.size() < 3 || RankOf(getOther()) != std::ssize(gradient) ||
      RankOf(*this) != std::ssize(gradient) || !IsStatic(filter_shape()) || groups < 1 ||
      filter_shape().end()[-2] * groups != image_shape().back() ||
      Mod(gradient.back(), groups) != 0) {
    return misfit();
  }
  const mlir::Value image = getOfFilter() ? getOther() : getResult();
  INGOT_ASSIGN_OR_RETURN(const TensorType given,
                         TypeOfWindows(image, window(), filter_shape().back()));
  if (given.shape() != gradient) return misfit();
  return WithShape(getOther(), getType().shape());
}

Status ConvGradientOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const HostTensor& gradient = inputs[0];
  const Sizes& image = (getOfFilter() ? inputs[1] : result).sizes();
  const Window geometry = window();
  const int64_t taps = Product(Dims(filter_shape()).first(geometry.size())).constant();
  const int64_t outputs = gradient.sizes().back();
  const int64_t depth = filter_shape().end()[-2].constant();
  const int64_t width = outputs / static_cast<int64_t>(getGroups());
  std::vector<double> sums(result.count());
  for (int64_t pixel = 0; pixel * outputs < gradient.count(); ++pixel) {
    ForEachTap(geometry, image, gradient.sizes(), pixel, [&](int64_t tap, int64_t source) {
      for (int64_t n = 0; n < outputs; ++n) {
        const auto slope = gradient.Get<double>(pixel * outputs + n);
        for (int64_t k = 0; k < depth; ++k) {
          const int64_t channel = source * image.back() + n / width * depth + k;
          if (getOfFilter()) {
            sums[(n * taps + tap) * depth + k] += slope * inputs[1].Get<double>(channel);
          } else {
            sums[channel] += slope * inputs[1].Get<double>((tap * depth + k) * outputs + n);
          }
        }
      }
    });
  }
  for (int64_t i = 0; i < result.count(); ++i) result.Set(i, sums[i]);
  return {};
}

ShardingRule ConvGradientOp::Sharding() {
  using Factor = ShardingRule::Factor;
  using enum Factor::Role;
  constexpr int64_t kResult = ShardingRule::kResult;
  const int64_t last = RankOf(*this) - 1;
  const bool of_filter = getOfFilter();
  ShardingRule rule(*this);
  rule.Add({image_shape().front(), of_filter ? kSummed : kKept},
           {{0, 0}, {of_filter ? 1 : kResult, 0}});
  if (getGroups() > 1) return rule;
  rule.Add({filter_shape().back(), of_filter ? kKept : kSummed, Factor::Shards::kEqual},
           {{0, last}, {of_filter ? kResult : 1, of_filter ? 0 : last}});
  rule.Add({image_shape().back(), kKept, Factor::Shards::kEqual},
           {{1, of_filter ? last : last - 1}, {kResult, last}});
  return rule;
}

Window WindowsOp::window() {
  return WindowOf(getSizes(), getStrides(), getDilations(), Sizes(getSizes().size()));
}

Result<TensorType> WindowsOp::InferType() {
  const Window geometry = window();
  INGOT_ASSIGN_OR_RETURN(const TensorType pixels, TypeOfWindows(getInput(), geometry, 0));
  Shape shape = pixels.shape();
  shape.pop_back();
  for (const WindowAxis& axis : geometry) shape.emplace_back(axis.size);
  shape.push_back(ShapeOf(getInput()).back());
  return WithShape(getInput(), shape);
}

Status WindowsOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const Sizes image = Strides(inputs[0].sizes());
  const Window geometry = window();
  Walk walk{0, Sizes(result.sizes().size(), 1)};
  walk.strides[0] = image[0];
  for (const auto [i, axis] : llvm::enumerate(geometry)) {
    walk.strides[i + 1] = image[i + 1] * axis.stride;
    walk.strides[i + 1 + geometry.size()] = image[i + 1] * axis.dilation;
  }
  CopyElements(inputs[0], walk, result, {0, Strides(result.sizes())}, result.sizes());
  return {};
}

std::vector<ElementSource> WindowsOp::Sources(const Index& index) {
  const Window geometry = window();
  Index source = {index.front()};
  for (const auto [i, axis] : llvm::enumerate(geometry)) {
    source.push_back(axis.InputPosition(index[i + 1], index[i + 1 + geometry.size()]));
  }
  source.push_back(index.back());
  return {{getInput(), source}};
}

ShardingRule WindowsOp::Sharding() { return ShardingOfImages(*this); }

Window OverlapsOp::window() {
  const size_t axes = getStrides().size();
  return WindowOf(Constants(Dims(ShapeOf(getInput())).subspan(axes + 1, axes)), getStrides(),
                  getDilations(), getLow());
}

Result<TensorType> OverlapsOp::InferType() {
  const Dims input = ShapeOf(getInput());
  const size_t axes = getStrides().size();
  Shape shape = getType().shape();
  const auto is_positive = [](const WindowAxis& axis) {
    return std::min({axis.size, axis.stride, axis.dilation, axis.low + 1}) > 0;
  };
  if (input.size() != 2 * axes + 2 || shape.size() != input.size() ||
      !IsStatic(input.subspan(axes + 1, axes)) ||
      llvm::count_if(window(), is_positive) != std::ssize(getStrides())) {
    return BadInput("{} are not windows of {} axes", ToString(input), axes);
  }
  for (const auto [i, axis] : llvm::enumerate(window())) {
    shape[i + 1 + axes] = CeilDiv(axis.Extent(), axis.stride);
  }
  shape.front() = input.front();
  shape.back() = input.back();
  return WithShape(getInput(), shape);
}

// Goes the other way, from each tap to where it falls.
Status OverlapsOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const Window geometry = window();
  const size_t axes = geometry.size();
  const Sizes strides = Strides(result.sizes());
  Sizes from(strides.size());
  for (int64_t n = 0; n < inputs[0].count(); ++n, Advance(from, inputs[0].sizes())) {
    int64_t to = from.front() * strides.front() + from.back();
    bool inside = true;
    for (const auto [i, axis] : llvm::enumerate(geometry)) {
      const int64_t tap = from[i + 1 + axes];
      const int64_t pixel = axis.InputPosition(from[i + 1], tap);
      inside = inside && pixel >= 0 && pixel < result.sizes()[i + 1];
      to += pixel * strides[i + 1] + tap * axis.dilation / axis.stride * strides[i + 1 + axes];
    }
    if (inside) CopyElements(inputs[0], {n, {}}, result, {to, {}}, {});
  }
  return {};
}

std::vector<ElementSource> OverlapsOp::Sources(const Index& index) {
  const Window geometry = window();
  ElementSource source{getInput(), index};
  for (const auto [i, axis] : llvm::enumerate(geometry)) {
    const Dim padded = index[i + 1] + axis.low;
    const Dim& turn = index[i + 1 + geometry.size()];
    const Dim number = FloorDiv(padded, axis.stride) - turn;
    const Dim within = Mod(padded, axis.stride) + turn * axis.stride;
    source.index[i + 1] = number;
    source.index[i + 1 + geometry.size()] = FloorDiv(within, axis.dilation);
    llvm::append_range(source.guards,
                       Shape{number, ShapeOf(getInput())[i + 1] - 1 - number,
                             axis.Extent() - 1 - within, -Mod(within, axis.dilation)});
  }
  return {source};
}

ShardingRule OverlapsOp::Sharding() { return ShardingOfImages(*this); }

}  // namespace ingot
