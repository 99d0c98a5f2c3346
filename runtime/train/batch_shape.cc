#include "runtime/train/batch_shape.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

#include "formats/expression.h"
#include "formats/training_abi.h"
#include "runtime/train/added_inputs.h"

namespace ingot::train {
namespace {

int64_t Product(std::span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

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
          "training needs the batch along axis 0 of every input, and '{0}' is {1}; if it is the "
          "same for all samples, compile with --bind {0}=FILE.npy",
          port.name, TypeText(entry, port));
    }
  }
  return bounds;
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

Result<std::vector<Tensor>> SplitDenseLabels(Tensor labels, int64_t axis) {
  if (axis < 0 || axis >= std::ssize(labels.shape) || labels.shape[axis] == 0) {
    return BadInput("dense labels need their classes along axis {}, and these are {}", axis,
                    TypeText(labels.type, labels.shape));
  }
  const int64_t classes = labels.shape[axis];
  const int64_t stride = Product(std::span(labels.shape).subspan(axis + 1));
  const auto* values = reinterpret_cast<const float*>(labels.data.bytes.data());

  Tensor likeliest{std::string(training::kLabel), ElementType::kI64, labels.shape};
  likeliest.shape.erase(likeliest.shape.begin() + axis);
  const int64_t count = Product(likeliest.shape);
  const auto fill = [&](std::span<std::byte> bytes) {
    for (int64_t i = 0; i < count; ++i) {
      const float* first = values + i / stride * stride * classes + i % stride;
      int64_t best = 0;
      for (int64_t other = 1; other < classes; ++other) {
        if (first[other * stride] > first[best * stride]) best = other;
      }
      reinterpret_cast<int64_t*>(bytes.data())[i] = best;
    }
  };
  INGOT_ASSIGN_OR_RETURN(likeliest.data, SharedBytes::Make(count * sizeof(int64_t), fill));

  labels.name = training::kDenseLabel;
  labels.shape.insert(labels.shape.begin(), 1);
  return std::vector{std::move(likeliest), std::move(labels)};
}

}  // namespace ingot::train
