// A 1x1 convolution and the depthwise one that reads it. A task is one line of the result, in one
// panel of channels.
//
// The expanded image exists only as the lines that one window spans, in f32 and with their padding,
// in a ring in scratch memory. A task that follows its neighbour in the same call finds most of
// them there already.

#include "compiler/codegen/cpu/contractions/contraction.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"

namespace ingot::cpu {
namespace {

class ExpansionEmitter : public Emitter {
 public:
  ExpansionEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel),
        product_(AnchorsOf(kernel).front()),
        tile_(product_.TileFor(target)),
        depthwise_(mlir::cast<ConvOp>(AnchorsOf(kernel).back())),
        down_(depthwise_.window()[0]),
        across_(depthwise_.window()[1]),
        image_(ShapeOf(product_.result())),
        output_(ShapeOf(depthwise_)),
        strip_(target.vector_registers() / 4),
        tasks_{output_[0], CeilDiv(product_.columns, tile_.width()), output_[1]} {
    if (output_[2].is_constant() && output_[2] != 0)
      strip_ = CeilDiv(output_[2], CeilDiv(output_[2], strip_)).constant();
    line_pixels_ = across_.low + image_[2] + across_.high + strip_ * across_.stride;
  }

  Launch launch() const override {
    const Dim expanding = down_.stride * image_[2] * FloorDiv(product_.depth, 2);
    const Dim filtering = output_[2] * (down_.size * across_.size + PointwiseInstructions(kernel_));
    return {.tasks = Product(tasks_),
            .scratch_bytes = down_.size * line_pixels_ * tile_.width() * 4,
            .cycles = Product(tasks_) * tile_.vectors * (expanding + filtering)};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index place = code.Split(task, tasks_);
    const Task part{place[0], place[1], place[2]};
    const Val is_fresh = code.IsFirstOfCall(task) | code.IsNonNegative(-part.line);
    const Dim known = code.Bind(
        Select(is_fresh, code.Integer(0), code.Integer(down_.size - down_.stride)), down_.size);
    code.Loop(down_.size - known,
              [&](const Dim& i) { ExpandLine(code, part, part.line * down_.stride + known + i); });
    const Dim first = part.panel * tile_.width();
    code.Loop(
        CeilDiv(Min(product_.columns - first, tile_.width()), tile_.lanes), [&](const Dim& vector) {
          const Dim lane = vector * tile_.lanes;
          const Lanes channels = Mod(product_.columns, tile_.lanes) == 0
                                     ? Lanes{first + lane, tile_.lanes}
                                     : code.LanesBelow(first + lane, tile_.lanes, product_.columns);
          code.Loop(CeilDiv(output_[2], strip_), [&](const Dim& strip) {
            FilterStrip(code, part, lane, channels, strip * strip_);
          });
        });
  }

 private:
  struct Task {
    Dim sample;
    Dim panel;
    Dim line;
  };

  // Where a line starts in the ring. It is numbered with the padding.
  Address InRing(Code& code, const Dim& padded_line) const {
    const Dim slot = code.Let(Mod(padded_line, down_.size), down_.size);
    return code.At(code.Scratch(0, ElementType::kF32), slot * line_pixels_ * tile_.width());
  }

  void Clear(Code& code, Address line, const Dim& first_pixel, const Dim& pixels) const {
    code.Loop(pixels * tile_.vectors, [&](const Dim& i) {
      code.Store(code.At(line, first_pixel * tile_.width() + i * tile_.lanes),
                 code.Number(ElementType::kF32, 0).Spread(tile_.lanes));
    });
  }

  void ExpandLine(Code& code, const Task& task, const Dim& padded_line) {
    const Address line = InRing(code, padded_line);
    const Dim y = padded_line - down_.low;
    const auto compute = [&] {
      ExpandPixels(code, task, code.Let(y, image_[1]), code.At(line, across_.low * tile_.width()));
      Clear(code, line, 0, across_.low);
      Clear(code, line, across_.low + image_[2], line_pixels_ - across_.low - image_[2]);
      return State();
    };
    code.If(code.IsNonNegative(y) & code.IsNonNegative(image_[1] - 1 - y), compute,
            [&] { return Clear(code, line, 0, line_pixels_), State(); });
  }

  // In a line of unknown width, the last tile repeats the last pixel.
  void ExpandPixels(Code& code, const Task& task, const Dim& y, Address pixels) {
    const auto weights = mlir::cast<mlir::BlockArgument>(product_.packed());
    const ElementType type = product_.in_words() ? ElementType::kI32 : ElementOf(weights);
    const Address panel = code.At(code.Buffer(weights.getArgNumber(), type),
                                  task.panel * product_.depth * tile_.width());
    const Dim& width = image_[2];
    const auto multiply = [&](const Tile& tile, const Dim& first) {
      TileOperands operands{.stride = product_.DepthStride(),
                            .panel = panel,
                            .depth = product_.depth,
                            .in_words = product_.in_words()};
      Index columns;
      for (int64_t i = 0; i < tile.rows; ++i) {
        columns.push_back(width.is_constant() ? first + i
                                              : code.Let(Min(first + i, width - 1), width));
        operands.rows.push_back(product_.PixelAt(code, {task.sample, y, columns.back(), 0}));
      }
      const State sums = tile.Accumulate(code, operands, tile.Zeros(code));
      for (int64_t v = 0; v < tile.vectors; ++v) {
        const Dim channel = task.panel * tile.width() + v * tile.lanes;
        Elements elements(code, kernel_, code.LanesBelow(channel, tile.lanes, product_.columns),
                          product_.columns);
        for (int64_t i = 0; i < tile.rows; ++i) {
          const Index index = {task.sample, y, columns[i], elements.position()};
          code.Store(code.At(pixels, columns[i] * tile.width() + v * tile.lanes),
                     elements.Advance(product_.result(), index, sums[i * tile.vectors + v],
                                      depthwise_.getInput()));
        }
      }
    };
    const Dim tiles =
        width.is_constant() ? FloorDiv(width, tile_.rows) : CeilDiv(width, tile_.rows);
    code.Loop(tiles, [&](const Dim& i) { multiply(tile_, i * tile_.rows); });
    if (const Dim rest = width - tiles * tile_.rows; width.is_constant() && rest != 0)
      multiply(tile_.WithRows(rest.constant()), width - rest);
  }

  void FilterStrip(Code& code, const Task& task, const Dim& lane, const Lanes& channels,
                   const Dim& first) {
    Elements elements(code, kernel_, channels, product_.columns);
    State totals(strip_, code.Number(ElementType::kF32, 0).Spread(tile_.lanes));
    for (int64_t row = 0; row < down_.size; ++row) {
      const Address start = code.At(InRing(code, task.line * down_.stride + row),
                                    first * across_.stride * tile_.width() + lane);
      for (int64_t x = 0; x < (strip_ - 1) * across_.stride + across_.size; ++x) {
        const Val pixel = code.Load(code.At(start, x * tile_.width()), tile_.lanes);
        for (int64_t i = 0; i < strip_; ++i) {
          const int64_t tap = x - i * across_.stride;
          if (tap < 0 || tap >= across_.size) continue;
          totals[i] = MultiplyAdd(
              pixel, elements.Compute(depthwise_.getFilter(), {row, tap, 0, elements.position()}),
              totals[i]);
        }
      }
    }
    for (int64_t i = 0; i < strip_; ++i) {
      const Index index = {task.sample, task.line, first + i, elements.position()};
      code.If(code.IsNonNegative(output_[2] - 1 - first - i),
              [&] { Elements(elements).Finish(depthwise_, index, totals[i]); });
    }
  }

  KernelOp kernel_;
  Contraction product_;
  Tile tile_;
  ConvOp depthwise_;
  WindowAxis down_;
  WindowAxis across_;
  Dims image_;  // The shape of the expanded one.
  Dims output_;
  int64_t strip_;    // Results side by side, which share their loads.
  Shape tasks_;      // Samples, panels and lines.
  Dim line_pixels_;  // With the padding, and with what the last strip reads beyond it.
};

}  // namespace

std::unique_ptr<Emitter> MakeExpansionEmitter(KernelOp kernel, const Target& target) {
  return HasExpansion(kernel) ? std::make_unique<ExpansionEmitter>(kernel, target) : nullptr;
}

}  // namespace ingot::cpu
