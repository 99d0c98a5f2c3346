// Shapes of tensors, and indices into them, as lists of dimension expressions.

#ifndef INGOT_BASE_SHAPES_DIM_SHAPE_H_
#define INGOT_BASE_SHAPES_DIM_SHAPE_H_

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/shapes/dim.h"

namespace ingot {

using Shape = std::vector<Dim>;
using Index = std::vector<Dim>;
using Dims = std::span<const Dim>;

Dim Product(Dims dims);
bool IsStatic(Dims dims);
// "[batch, 3]"
std::string ToString(Dims dims, bool with_bounds = false);
std::vector<Dim> Join(std::initializer_list<Dims> parts);
std::vector<Dim> Substitute(Dims dims, const Dim& symbol, const Dim& value);

// An index of fresh symbols, `prefix`0, `prefix`1, ..., that ranges over all of `shape`.
Index Positions(std::string_view prefix, Dims shape);

// Between an index and its offset in row-major order.
Dim Linearize(Dims index, Dims shape);
Index Delinearize(const Dim& offset, Dims shape);

// Axes [from_begin, from_end) of one shape hold the same elements as [to_begin, to_end) of another.
struct AxisGroup {
  size_t from_begin, from_end;
  size_t to_begin, to_end;
};

// Pairs off the axes of two shapes of equal size, in the smallest groups that can be proved.
std::vector<AxisGroup> GroupAxes(Dims from, Dims to);

// The index in shape `to` of the element that has `index` in shape `from`.
Index Reindex(Dims index, Dims from, Dims to);

// result[i] = items[permutation[i]]
template <typename T>
std::vector<T> Permute(const std::vector<T>& items, std::span<const int64_t> permutation) {
  std::vector<T> permuted;
  for (const int64_t source : permutation) permuted.push_back(items[source]);
  return permuted;
}

std::vector<int64_t> Invert(std::span<const int64_t> permutation);

}  // namespace ingot

#endif  // INGOT_BASE_SHAPES_DIM_SHAPE_H_
