// Samples of different sizes, and the one tensor that they make.

#ifndef INGOT_RUNTIME_DATA_PADDING_H_
#define INGOT_RUNTIME_DATA_PADDING_H_

#include <cstddef>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/data/feature.h"
#include "runtime/data/value.h"

namespace ingot::data {

// One sample of a feature, at its own size.
struct Sample {
  ElementType type = ElementType::kF32;
  Shape shape;
  std::vector<std::byte> data;
};

// The least shape that holds each of `samples`, which have one type and one rank.
Shape ShapeToHold(std::span<const Sample> samples);

// Puts each sample at the start of a row of `shape` in `rows`, and `padding` around it.
Status Pad(std::span<const Sample> samples, Sizes shape, double padding, std::span<std::byte> rows);

// Whether sequences may hold padding: they all have one length, or many start or end with a run of
// one value.
bool MayBePadded(std::span<const Sample> sequences);

// Refuses a record in which two sizes of one name differ, since padding would hide that. `shapes`
// has one for each feature.
Status CheckSizesAgree(std::span<const Feature> features, std::span<const Shape> shapes);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_PADDING_H_
