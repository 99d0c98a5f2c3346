// Pooling and depthwise convolution. Each thread has one vector of a pixel's channels; the cache
// serves the taps that neighbouring pixels share.

#include "compiler/codegen/access.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/taps.h"
#include "compiler/codegen/cuda/team.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cuda {
namespace {

// The loads of this many taps may be in flight together.
constexpr int64_t kUnrolledTaps = 9;

class WindowEmitter : public Emitter {
 public:
  explicit WindowEmitter(KernelOp kernel)
      : result_(AnchorsOf(kernel).front()->getResult(0)),
        lanes_(LanesFor(ElementOf(result_), ShapeOf(result_).back())),
        vectors_(FloorDiv(Product(ShapeOf(result_)), lanes_)) {}

  Launch launch() const override { return {CeilDiv(vectors_, kBlockThreads), kBlockThreads}; }

  void Emit(Code& code) override {
    code.IfBelow(code.block() * kBlockThreads + code.thread(), vectors_, [&](const Dim& vector) {
      Elements elements(code, lanes_);
      const Index index = Delinearize(elements.Along(vector), ShapeOf(result_));
      elements.Finish(result_, index, EmitWindow(code, index));
    });
  }

 private:
  Val EmitWindow(Code& code, const Index& index) {
    auto conv = result_.getDefiningOp<ConvOp>();
    auto pool = result_.getDefiningOp<PoolOp>();
    const Window window = conv ? conv.window() : pool.window();
    const Fn fn = conv ? Fn::kAdd : pool.getFn();
    const Shape sizes = SizesOf(window);
    const Val padding = Constant(IdentityOf(fn, ElementOf(result_)));
    const Val total = StartTotal(code, fn, ComputeType(ElementOf(result_)), lanes_);
    const int64_t taps = Product(sizes).constant();
    const int64_t unroll =
        taps <= kUnrolledTaps ? taps : std::min(window.back().size, kUnrolledTaps);
    code.Loop(0, taps, 1, unroll, [&](const Dim& number) {
      Elements elements(code, lanes_);
      const Index tap = Delinearize(number, sizes);
      const Val read = ReadTap(elements, result_.getDefiningOp()->getOperand(0), window, index, tap,
                               index.back(), padding);
      if (pool) return Accumulate(code, fn, total, read, lanes_);
      const Val weight = elements.Compute(conv.getFilter(), Join({tap, Index{0, index.back()}}));
      code.Assign(total,
                  std::format("MultiplyAdd({}, {}, {})", read.Wide(), weight.Wide(), total.Lane()));
    });
    return total;
  }

  mlir::Value result_;
  int64_t lanes_;
  Dim vectors_;
};

}  // namespace

std::unique_ptr<Emitter> MakeWindowEmitter(KernelOp kernel) {
  return std::make_unique<WindowEmitter>(kernel);
}

}  // namespace ingot::cuda
