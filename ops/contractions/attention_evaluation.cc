// What `attention` means, in plain loops over the whole matrix of scores.

#include <cmath>

#include "ops/ops.h"

namespace ingot {
namespace {

using enum AttentionResult;

class PlainAttention {
 public:
  PlainAttention(AttentionOp op, const Evaluation& inputs)
      : op_(op),
        inputs_(inputs),
        rows_per_batch_(CountElements(inputs.Resolve(op.rows()))),
        rows_(CountElements(inputs.Resolve(op.batch())) * rows_per_batch_),
        keys_(inputs[1].sizes().end()[-2]),
        backward_(3 + op.range().size()) {}

  Status Evaluate(HostTensor& result) {
    INGOT_RETURN_IF_ERROR(EvaluateRegion());
    sums_.resize(result.count());
    for (int64_t row = 0; row < rows_; ++row) op_.is_gradient() ? Backward(row) : Forward(row);
    for (int64_t i = 0; i < result.count(); ++i) result.Set(i, sums_[i]);
    return {};
  }

 private:
  // Each scalar becomes a matrix with an element for each row and key.
  Status EvaluateRegion() {
    const Sizes sizes = {rows_, keys_};
    HostTensor products(ElementType::kF32, sizes);
    if (!products.allocated()) return BadInput("the scores do not fit in memory");
    for (int64_t i = 0; i < products.count(); ++i) {
      products.Set(i, Dot(inputs_[0], i / keys_, inputs_[1], KeyOf(i / keys_, i % keys_)));
    }
    matrices_.try_emplace(op_.product(), products);
    const auto extras = std::span(inputs_.operands).last(op_.extras().size());
    for (const auto [argument, extra] :
         llvm::zip(op_.getBody()->getArguments().drop_front(), extras)) {
      matrices_.try_emplace(argument, extra);
    }
    for (GraphOp inner : op_.getOps<GraphOp>()) {
      const mlir::Value value = inner->getResult(0);
      HostTensor matrix(ElementOf(value), sizes);
      Evaluation operands{{}, inputs_.symbols, inputs_.weights};
      for (const mlir::Value input : inner->getOperands()) {
        operands.operands.push_back(matrices_.at(input));
      }
      if (const std::optional<HostTensor> constant = SplatOf(value)) {
        CopyElements(*constant, {0, {0}}, matrix, {0, {1}}, {matrix.count()});
      } else {
        INGOT_RETURN_IF_ERROR(inner.Evaluate(operands, matrix));
      }
      matrices_.try_emplace(value, matrix);
    }
    return {};
  }

  void Forward(int64_t row) {
    double greatest = -HUGE_VAL;
    for (const int64_t key : Seen(row)) greatest = std::fmax(greatest, At(op_.score(), row, key));
    double total = 0;
    for (const int64_t key : Seen(row)) total += Power(row, key, greatest);
    if (op_.getGives() == kStatistics) {
      sums_[2 * row] = greatest;
      sums_[2 * row + 1] = total;
      return;
    }
    const RowGuard guard = op_.getGuard();
    if (total == 0 && (guard != RowGuard::kNone || keys_ == 0)) return;
    if (std::isnan(total) && guard == RowGuard::kNan) return;
    for (const int64_t key : Seen(row)) {
      Add(row, Power(row, key, greatest) * At(op_.factor(), row, key), inputs_[2], KeyOf(row, key));
    }
    const int64_t width = inputs_[2].sizes().back();
    for (double& sum : std::span(sums_).subspan(row * width, width)) sum /= total;
  }

  // A row that is NaN gives no gradient, as that of `softmax` does not.
  void Backward(int64_t row) {
    const HostTensor& gradient = inputs_[backward_];
    const HostTensor& statistics = inputs_[backward_ + 1];
    const HostTensor& last = inputs_[backward_ + 2];
    const double row_sum = op_.has_output() ? Dot(gradient, row, last, row) : last.Get<double>(row);
    for (const int64_t key : Seen(row)) {
      const double weight =
          Power(row, key, statistics.Get<double>(2 * row)) / statistics.Get<double>(2 * row + 1);
      if (!(weight > 0)) continue;
      const int64_t place = KeyOf(row, key);
      const double factor = At(op_.factor(), row, key);
      const double of_weight = factor * Dot(gradient, row, inputs_[2], place);
      const double of_product = weight * (of_weight - row_sum) * At(op_.slope(), row, key);
      if (op_.getGives() == kQueryGradient) Add(row, of_product, inputs_[1], place);
      if (op_.getGives() == kKeyGradient) Add(place, of_product, inputs_[0], row);
      if (op_.getGives() == kValueGradient) Add(place, weight * factor, gradient, row);
    }
  }

  llvm::iota_range<int64_t> Seen(int64_t row) {
    if (!op_.getRanged()) return llvm::seq(keys_);
    const int64_t begin = std::clamp<int64_t>(inputs_[3].Get<int64_t>(row), 0, keys_);
    return llvm::seq(begin, std::clamp(inputs_[4].Get<int64_t>(row), begin, keys_));
  }

  double At(mlir::Value scalar, int64_t row, int64_t key) const {
    return matrices_.at(scalar).Get<double>(row * keys_ + key);
  }

  double Power(int64_t row, int64_t key, double greatest) {
    return std::exp(At(op_.score(), row, key) - (greatest == -HUGE_VAL ? 0 : greatest));
  }

  // The key's row among those of all batches.
  int64_t KeyOf(int64_t row, int64_t key) const { return row / rows_per_batch_ * keys_ + key; }

  static double Dot(const HostTensor& a, int64_t a_row, const HostTensor& b, int64_t b_row) {
    const int64_t width = a.sizes().back();
    double sum = 0;
    for (int64_t i = 0; i < width; ++i) {
      sum += a.Get<double>(a_row * width + i) * b.Get<double>(b_row * width + i);
    }
    return sum;
  }

  // Adds a multiple of a row of `matrix` to a row of the result.
  void Add(int64_t row, double multiple, const HostTensor& matrix, int64_t matrix_row) {
    const int64_t width = matrix.sizes().back();
    for (int64_t i = 0; i < width; ++i) {
      sums_[row * width + i] += multiple * matrix.Get<double>(matrix_row * width + i);
    }
  }

  AttentionOp op_;
  const Evaluation& inputs_;
  int64_t rows_per_batch_;
  int64_t rows_;  // Of all batches.
  int64_t keys_;
  size_t backward_;  // The position of the output's gradient.
  llvm::DenseMap<mlir::Value, HostTensor> matrices_;
  std::vector<double> sums_;
};

}  // namespace

Status AttentionOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  return PlainAttention(*this, inputs).Evaluate(result);
}

}  // namespace ingot
