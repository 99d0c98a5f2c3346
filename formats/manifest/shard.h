// The part of a tensor that one rank holds, as manifest::Split defines it.

#ifndef INGOT_FORMATS_MANIFEST_SHARD_H_
#define INGOT_FORMATS_MANIFEST_SHARD_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/shapes/element_type.h"
#include "base/shapes/mesh.h"
#include "base/status.h"
#include "formats/manifest/manifest.h"

namespace ingot {

// Checks all that does not depend on the sizes of the tensor's `axes`.
Status CheckSplits(std::span<const manifest::Split> splits, size_t axes, const Mesh& mesh);

// Whether `rank` is the lowest of those that hold its shard. Theirs make up the whole, once.
bool IsFirstHolder(std::span<const manifest::Split> splits, const Mesh& mesh, int64_t rank);

class Shard {
 public:
  // The splits must pass CheckSplits. It fails if they do not fit the shape.
  static Result<Shard> Of(ElementType type, std::span<const int64_t> whole_shape,
                          std::span<const manifest::Split> splits, const Mesh& mesh, int64_t rank);
  // Of a parameter in a valid manifest.
  static Shard Of(const manifest::Parameter& parameter, const Mesh& mesh, int64_t rank);
  // As Of, in storage that is already there.
  Status Assign(ElementType type, std::span<const int64_t> whole_shape,
                std::span<const manifest::Split> splits, const Mesh& mesh, int64_t rank);

  std::span<const int64_t> shape() const { return shape_; }
  int64_t bytes() const { return bytes_; }
  int64_t whole_bytes() const { return whole_bytes_; }

  // Whether it is one run of the whole's bytes, from `offset` on.
  bool is_contiguous() const { return repeats_.empty(); }
  int64_t offset() const { return offset_; }

  // These touch no byte of `whole` outside the shard.
  void Take(const std::byte* whole, std::byte* shard) const;
  void Put(const std::byte* shard, std::byte* whole) const;

 private:
  struct Repeat {
    int64_t count;
    int64_t stride;  // In bytes of the whole.
  };

  // Adds a level outside the others: `block` of some rows that lie `stride` bytes apart.
  void Enclose(Block block, int64_t stride);
  template <typename Visit>
  void ForEachRun(std::span<const Repeat> repeats, int64_t offset, const Visit& visit) const;

  std::vector<int64_t> shape_;
  int64_t bytes_ = 0;
  int64_t whole_bytes_ = 0;
  int64_t offset_ = 0;
  int64_t run_bytes_ = 0;
  std::vector<Repeat> repeats_;  // Of the run, innermost first.
};

}  // namespace ingot

#endif  // INGOT_FORMATS_MANIFEST_SHARD_H_
