// Pooling and depthwise convolution. Vectors run along the channels. A task is a strip of output
// pixels side by side, whose windows overlap: each input vector is loaded once for all of them.

#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/functions.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cpu {
namespace {

// A window up to this wide is unrolled along its last axis.
constexpr int64_t kWidestUnrolled = 7;

class WindowEmitter : public Emitter {
 public:
  WindowEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel),
        anchor_(AnchorsOf(kernel).front()),
        conv_(mlir::dyn_cast<ConvOp>(anchor_)),
        window_(conv_ ? conv_.window() : mlir::cast<PoolOp>(anchor_).window()),
        fn_(conv_ ? Fn::kAdd : mlir::cast<PoolOp>(anchor_).getFn()),
        image_(anchor_->getOperand(0)),
        output_(ShapeOf(anchor_->getResult(0))),
        type_(ComputeType(ElementOf(image_))),
        lanes_(target.Lanes(type_)),
        strip_(target.vector_registers() / 4),
        unrolled_(window_.back().size <= kWidestUnrolled ? window_.back().size : 1) {
    const Dim& width = output_[window_.size()];
    if (width.is_constant() && width != 0) {
      strip_ = CeilDiv(width, CeilDiv(width, strip_)).constant();
    }
    strips_ = Join({output_.first(window_.size()), Shape{CeilDiv(width, strip_)}});
    for (const WindowAxis& axis : window_) looped_.emplace_back(axis.size);
    looped_.back() = window_.back().size / unrolled_;
  }

  Launch launch() const override {
    const Dim per_vector = Product(looped_) * unrolled_ + PointwiseInstructions(kernel_);
    return {.tasks = Product(strips_),
            .cycles = Product(strips_) * CeilDiv(output_.back(), lanes_) * per_vector * strip_};
  }

  void EmitTask(Code& code, const Dim& task) override {
    Index first = code.Split(task, strips_);
    first.back() = first.back() * strip_;

    code.VectorLoop(output_.back(), lanes_, [&](const Lanes& channels) {
      const Val identity = EmitScalar(code, IdentityOf(fn_, type_)).Spread(lanes_);
      const State totals = code.Loop(
          Product(looped_), State(strip_, identity), [&](const Dim& step, const State& so_far) {
            const Index tap = Delinearize(step, looped_);
            Index pixel = {first[0]};
            Val inside = code.Integer(1, ElementType::kBool);
            for (size_t axis = 0; axis + 1 < window_.size(); ++axis) {
              pixel.push_back(window_[axis].InputPosition(first[axis + 1], tap[axis]));
              for (const Dim& guard : Guards(pixel.back(), axis)) {
                inside = inside & code.IsNonNegative(guard);
              }
            }
            return code.If(
                inside,
                [&] {
                  return EmitLine(code, channels, pixel, first.back(), tap, so_far, identity);
                },
                [&] { return so_far; });
          });

      Elements elements(code, kernel_, channels, output_.back());
      for (int64_t i = 0; i < strip_; ++i) {
        Index index = Join({first, Index{elements.position()}});
        Dim& column = index[window_.size()];
        column = column + i;
        code.If(code.IsNonNegative(output_[window_.size()] - 1 - column),
                [&] { Elements(elements).Finish(anchor_->getResult(0), index, totals[i]); });
      }
    });
  }

 private:
  Shape Guards(const Dim& position, size_t axis) const {
    return {position, ShapeOf(image_)[axis + 1] - 1 - position};
  }

  // Adds the taps in one line of the image to the totals of the strip that starts at `column`.
  State EmitLine(Code& code, const Lanes& channels, const Index& line, const Dim& column,
                 const Index& first_tap, State totals, Val identity) {
    Elements elements(code, kernel_, channels, output_.back());
    std::map<Dim, Val> loaded;
    for (int64_t i = 0; i < strip_; ++i) {
      Index tap = first_tap;
      for (int64_t j = 0; j < unrolled_; ++j, tap.back() = tap.back() + 1) {
        const Dim source = window_.back().InputPosition(column + i, tap.back());
        Val& input = loaded[source];
        if (!input) {
          // The processor does not foresee the same channels of the next strip.
          if (IsFarAway(image_) && i * window_.back().stride + j < strip_ * window_.back().stride) {
            const Dim next = source + strip_ * window_.back().stride;
            code.Prefetch(AddressInSource(code, image_, Join({line, Index{next, channels.first}})));
          }
          input = elements.ComputeIf(Guards(source, window_.size() - 1), image_,
                                     Join({line, Index{source, elements.position()}}), identity);
        }
        totals[i] = conv_
                        ? MultiplyAdd(input,
                                      elements.Compute(conv_.getFilter(),
                                                       Join({tap, Index{0, elements.position()}})),
                                      totals[i])
                        : EmitFn(code, fn_, type_, {totals[i], input});
      }
    }
    return totals;
  }

  KernelOp kernel_;
  mlir::Operation* anchor_;
  ConvOp conv_;  // Null for pooling.
  Window window_;
  Fn fn_;
  mlir::Value image_;
  Dims output_;
  ElementType type_;
  int64_t lanes_;
  int64_t strip_;     // Pixels in a strip.
  int64_t unrolled_;  // Taps in each step of the loop over the window...
  Shape looped_;      // ...and the steps along each axis.
  Shape strips_;      // The output's shape without the channels, counting strips for its width.
};

}  // namespace

std::unique_ptr<Emitter> MakeWindowEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<WindowEmitter>(kernel, target);
}

}  // namespace ingot::cpu
