// Pooling and depthwise convolution. Each thread has one vector of a pixel's channels; the cache
// serves the taps that neighbouring pixels share.

#include "compiler/codegen/access.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/parts.h"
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
        conv_(result_.getDefiningOp<ConvOp>()),
        window_(conv_ ? conv_.window() : result_.getDefiningOp<PoolOp>().window()),
        fn_(conv_ ? Fn::kAdd : result_.getDefiningOp<PoolOp>().getFn()),
        parts_(kernel, Team(),
               {FloorDiv(Product(ShapeOf(result_)), lanes_), Product(SizesOf(window_)), 1,
                ComputeType(ElementOf(result_)), lanes_},
               4 * kLeastDividedBytes) {}

  Launch launch() const override { return parts_.launch(); }

  void Emit(Code& code) override {
    parts_.Start(code);
    const Index index = Delinearize(Elements(code, lanes_).Along(parts_.piece()), ShapeOf(result_));
    const Val total =
        parts_.TotalForFirst(code, fn_, [&](const Val& own) { AddTaps(code, index, own); });
    parts_.IfFirst(code, [&] { Elements(code, lanes_).Finish(result_, index, total); });
  }

 private:
  void AddTaps(Code& code, const Index& index, const Val& total) {
    const Shape sizes = SizesOf(window_);
    const Val padding = Constant(IdentityOf(fn_, ElementOf(result_)));
    const int64_t taps = Product(sizes).constant();
    const int64_t unroll =
        taps <= kUnrolledTaps ? taps : std::min(window_.back().size, kUnrolledTaps);
    code.Loop(parts_.begin(), parts_.end(), 1, unroll, [&](const Dim& number) {
      Elements elements(code, lanes_);
      const Index tap = Delinearize(number, sizes);
      const Val read = ReadTap(elements, result_.getDefiningOp()->getOperand(0), window_, index,
                               tap, index.back(), padding);
      if (!conv_) return Accumulate(code, fn_, total, ConvertedTo(total.type, read), lanes_);
      const Val weight = elements.Compute(conv_.getFilter(), Join({tap, Index{0, index.back()}}));
      code.Assign(total, std::format("MultiplyAdd<{}>({}, {}, {})", Name(total.type), read.Wide(),
                                     weight.Wide(), total.Lane()));
    });
  }

  mlir::Value result_;
  int64_t lanes_;
  ConvOp conv_;
  Window window_;
  Fn fn_;
  Parts parts_;
};

}  // namespace

std::unique_ptr<Emitter> MakeWindowEmitter(KernelOp kernel) {
  return std::make_unique<WindowEmitter>(kernel);
}

}  // namespace ingot::cuda
