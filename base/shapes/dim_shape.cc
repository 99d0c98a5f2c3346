#include "base/shapes/dim_shape.h"

#include <algorithm>
#include <format>

namespace ingot {

Dim Product(Dims dims) {
  Dim product = 1;
  for (const Dim& dim : dims) product = product * dim;
  return product;
}

bool IsStatic(Dims dims) { return std::ranges::all_of(dims, &Dim::is_constant); }

std::string ToString(Dims dims, bool with_bounds) {
  std::string text;
  for (const Dim& dim : dims) text += (text.empty() ? "" : ", ") + dim.ToString(with_bounds);
  return "[" + text + "]";
}

std::vector<Dim> Join(std::initializer_list<Dims> parts) {
  std::vector<Dim> joined;
  for (const Dims part : parts) joined.insert(joined.end(), part.begin(), part.end());
  return joined;
}

std::vector<Dim> Substitute(Dims dims, const Dim& symbol, const Dim& value) {
  std::vector<Dim> substituted;
  for (const Dim& dim : dims) substituted.push_back(dim.Substitute(symbol, value));
  return substituted;
}

Index Positions(std::string_view prefix, Dims shape) {
  Index index;
  for (const Dim& size : shape) {
    index.push_back(Dim::Position(std::format("{}{}", prefix, index.size()), size));
  }
  return index;
}

Dim Linearize(Dims index, Dims shape) {
  Dim offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + index[axis];
  return CancelRemainders(offset);
}

Index Delinearize(const Dim& offset, Dims shape) {
  Index index(shape.size());
  Dim stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    index[axis] = FloorDiv(offset, stride);
    if (Product(shape.first(axis)) != 1) index[axis] = Mod(index[axis], shape[axis]);
    stride = stride * shape[axis];
  }
  return index;
}

std::vector<AxisGroup> GroupAxes(Dims from, Dims to) {
  std::vector<AxisGroup> groups;
  size_t i = 0;
  size_t j = 0;
  const auto next_group = [&]() -> AxisGroup {
    if (i < from.size() && from[i] == 1) return {i, i + 1, j, j};
    if (j < to.size() && to[j] == 1) return {i, i, j, j + 1};
    for (size_t i_end = i + 1; i_end <= from.size(); ++i_end) {
      const Dim size = Product(from.subspan(i, i_end - i));
      for (size_t j_end = j + 1; j_end <= to.size() && size != 0; ++j_end) {
        if (size == Product(to.subspan(j, j_end - j))) return {i, i_end, j, j_end};
      }
    }
    return {i, from.size(), j, to.size()};
  };
  while (i < from.size() || j < to.size()) {
    groups.push_back(next_group());
    i = groups.back().from_end;
    j = groups.back().to_end;
  }
  return groups;
}

Index Reindex(Dims index, Dims from, Dims to) {
  Index result;
  for (const auto& [from_begin, from_end, to_begin, to_end] : GroupAxes(from, to)) {
    const size_t count = from_end - from_begin;
    const Dim offset = Linearize(index.subspan(from_begin, count), from.subspan(from_begin, count));
    result = Join({result, Delinearize(offset, to.subspan(to_begin, to_end - to_begin))});
  }
  return result;
}

std::vector<int64_t> Invert(std::span<const int64_t> permutation) {
  std::vector<int64_t> inverse(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i) inverse[permutation[i]] = static_cast<int64_t>(i);
  return inverse;
}

}  // namespace ingot
