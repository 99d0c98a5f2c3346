// The ranks of a job, arranged along named axes.
//
// Ranks are numbered in row-major order. Each axis is a product of primes, so a rank's number is a
// row of *sub-axes* of prime radix. A sub-axis is the unit in which work is divided: a tensor is
// split in halves by one sub-axis of radix 2, and in quarters by two of them.

#ifndef INGOT_BASE_SHAPES_MESH_H_
#define INGOT_BASE_SHAPES_MESH_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace ingot {

struct MeshAxis {
  std::string name;
  int64_t size = 1;

  bool operator==(const MeshAxis&) const = default;
};

// A position in Mesh::sub_axes().
using SubAxisId = uint32_t;

class Mesh {
 public:
  static constexpr int64_t kMaxRanks = 1 << 16;

  struct SubAxis {
    int64_t radix;
    int64_t stride;  // Between ranks that differ by one in this sub-axis alone.
    size_t axis;
  };

  // With no axes, it has one rank. The axes must pass Check.
  explicit Mesh(std::vector<MeshAxis> axes = {});
  static Status Check(std::span<const MeshAxis> axes);
  // "data=2,model=4"
  static Result<Mesh> Parse(std::string_view text);

  const std::vector<MeshAxis>& axes() const { return axes_; }
  const std::vector<SubAxis>& sub_axes() const { return sub_axes_; }
  int64_t ranks() const { return ranks_; }

  int64_t Coordinate(int64_t rank, SubAxisId sub_axis) const {
    return rank / sub_axes_[sub_axis].stride % sub_axes_[sub_axis].radix;
  }
  int64_t GroupSize(std::span<const SubAxisId> sub_axes) const;
  // The ranks that differ from `rank` in `sub_axes` alone, counted with the last of those fastest.
  std::vector<int64_t> Group(int64_t rank, std::span<const SubAxisId> sub_axes) const;

  // "model" for all the sub-axes of that axis, "model.1" for its second, "data+model" for both
  // axes.
  std::string NameOf(std::span<const SubAxisId> sub_axes) const;
  Result<std::vector<SubAxisId>> SubAxesNamed(std::string_view name) const;
  std::string ToString() const;

 private:
  std::vector<SubAxisId> SubAxesOf(size_t axis) const;

  std::vector<MeshAxis> axes_;
  std::vector<SubAxis> sub_axes_;
  int64_t ranks_ = 1;
};

// Consecutive rows.
struct Block {
  int64_t begin = 0;
  int64_t size = 0;

  bool operator==(const Block&) const = default;
};

// The part of `rows` that `rank` holds when each of `sub_axes` in turn divides what the last left.
// Where a division leaves a remainder, the first parts have one row more.
Block BlockOf(int64_t rows, const Mesh& mesh, std::span<const SubAxisId> sub_axes, int64_t rank);

}  // namespace ingot

#endif  // INGOT_BASE_SHAPES_MESH_H_
