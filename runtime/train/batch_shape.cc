#include "runtime/train/batch_shape.h"

#include <algorithm>
#include <span>

#include "base/option.h"
#include "formats/manifest/expression.h"
#include "formats/manifest/training_abi.h"
#include "runtime/train/added_inputs.h"

namespace ingot::train {
namespace {

RowBounds BoundsOf(const manifest::EntryPoint& entry, manifest::ExpressionId id) {
  using enum manifest::Expression::Kind;
  const manifest::Expression& size = entry.expressions[id];
  if (size.kind == kConstant) return {size.value, size.value};
  if (size.kind == kSymbol) return {entry.symbols[size.value].min, entry.symbols[size.value].max};
  return {};
}

}  // namespace

Result<RowBounds> FindRowBounds(const manifest::EntryPoint& entry) {
  RowBounds bounds;
  for (const manifest::Port& port : entry.inputs) {
    if (IsAdded(port.name)) continue;
    if (!port.shape.empty()) {
      const RowBounds own = BoundsOf(entry, port.shape[0]);
      bounds = {std::max(bounds.min, own.min), std::min(bounds.max, own.max)};
    }
    if (port.shape.empty() || bounds.min > bounds.max) {
      return BadInput(
          "training needs the batch along axis 0 of every input, and '{}' is {}; if it is the same "
          "for all samples, compile with {}",
          port.name, TypeText(entry, port), Option(std::format("bind {}=FILE.npy", port.name)));
    }
  }
  return bounds;
}

manifest::BatchUse BatchUseOf(const manifest::Training& training, std::string_view entry_point) {
  const bool evaluates = entry_point == training::kEvaluate;
  if (const auto& use = evaluates ? training.in_evaluation : training.in_training) return *use;
  const bool has_statistics =
      std::ranges::count(training.parameters, manifest::Parameter::Role::kStatistic,
                         &manifest::Parameter::role) > 0;
  if (has_statistics && !evaluates) return {"the model has batch norm"};
  if (training.loss.starts_with(training::kOwnLoss)) return {"the model computes its own loss"};
  return {.ignores_filler = true};
}

Status CheckBatchSize(int64_t samples, const RowBounds& bounds, const manifest::BatchUse& use) {
  if (samples == 1 && use.needs_two_samples) {
    return BadInput(
        "batch norm has no variance for a batch of one sample, which gives it one value for each "
        "channel; use larger batches");
  }
  if (samples > bounds.max && !use.mixing.empty()) {
    return BadInput(
        "{0}, so a batch of {1} cannot be split among calls, and the bundle takes at most {2} at "
        "once; use batches of {2}, or a model that takes any size",
        use.mixing, samples, bounds.max);
  }
  if (samples >= bounds.min || use.ignores_filler) return {};
  return BadInput(
      "{}, so a batch of {} cannot be filled up to the {} that the bundle takes; use a model that "
      "takes any size",
      use.mixing, samples, bounds.min);
}

Result<std::vector<Tensor>> JoinBatches(std::span<const Tensor> batch,
                                        std::span<const TensorView> more) {
  for (const Tensor& earlier : batch) {
    if (std::ranges::count(more, earlier.name, &TensorView::name) > 0) continue;
    return BadInput("input '{}' is missing, and an earlier batch of the step has it", earlier.name);
  }
  std::vector<Tensor> joined;
  for (const TensorView& second : more) {
    Tensor first{std::string(second.name), second.type, {second.shape.begin(), second.shape.end()}};
    first.shape[0] = 0;
    const auto earlier = std::ranges::find(batch, second.name, &Tensor::name);
    if (!batch.empty() && earlier == batch.end()) {
      return BadInput("input '{}' is missing from an earlier batch of the step", second.name);
    }
    if (!batch.empty()) first = *earlier;
    if (first.type != second.type ||
        !std::ranges::equal(std::span(first.shape).subspan(1), second.shape.subspan(1))) {
      return BadInput("input '{}' is {}, and was {} earlier in the step, whose batches are joined",
                      second.name, TypeText(second.type, second.shape),
                      TypeText(first.type, first.shape));
    }
    Tensor& both = joined.emplace_back(first);
    both.shape[0] += second.shape[0];
    INGOT_ASSIGN_OR_RETURN(
        both.data, SharedBytes::Make(first.data.bytes.size() + second.data.size(),
                                     [&](std::span<std::byte> bytes) {
                                       std::ranges::copy(
                                           second.data,
                                           std::ranges::copy(first.data.bytes, bytes.begin()).out);
                                     }));
  }
  return joined;
}

Result<Tensor> TakeRows(const TensorView& tensor, int64_t begin, int64_t end, int64_t min_rows) {
  const size_t row_bytes = tensor.data.size() / tensor.shape[0];
  const auto taken = tensor.data.subspan(begin * row_bytes, (end - begin) * row_bytes);
  Tensor rows{
      std::string(tensor.name), tensor.type, {tensor.shape.begin(), tensor.shape.end()}, {taken}};
  rows.shape[0] = std::max(end - begin, min_rows);
  if (end - begin >= min_rows) return rows;
  const std::optional<int64_t> bytes = TensorBytes(rows.type, rows.shape);
  if (!bytes) return BadInput("input '{}' would be {}", rows.name, TypeText(rows.type, rows.shape));
  INGOT_ASSIGN_OR_RETURN(
      rows.data, SharedBytes::Make(*bytes, [&](std::span<std::byte> filled) {
        for (size_t done = 0; done < filled.size(); done += taken.size()) {
          std::copy_n(taken.begin(), std::min(taken.size(), filled.size() - done), &filled[done]);
        }
      }));
  return rows;
}

}  // namespace ingot::train
