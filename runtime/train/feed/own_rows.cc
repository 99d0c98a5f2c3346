#include "runtime/train/feed/own_rows.h"

#include <algorithm>
#include <numeric>

#include "formats/manifest/shard.h"
#include "formats/manifest/training_abi.h"
#include "runtime/train/added_inputs.h"

namespace ingot::train {
namespace {

// Those of an input's `rows` that the rank holds any part of.
std::vector<int64_t> HeldRows(const manifest::Port& port, int64_t rows, const Mesh& mesh,
                              int rank) {
  const bool is_dense_label = port.name == training::kDenseLabel;
  if (IsAdded(port.name) && !is_dense_label) return {};
  std::vector<manifest::Split> splits;
  for (const manifest::Split& split : port.splits) {
    if (split.axis == (is_dense_label ? 1 : 0))
      splits.push_back({0, split.stride, split.extent, split.sub_axis});
  }
  std::vector<int64_t> all(rows);
  std::iota(all.begin(), all.end(), 0);
  const Result<Shard> shard = Shard::Of(ElementType::kI64, {&rows, 1}, splits, mesh, rank);
  // The call will refuse such a batch.
  if (!shard.ok()) return all;
  std::vector<int64_t> held(shard->shape()[0]);
  shard->Take(reinterpret_cast<const std::byte*>(all.data()),
              reinterpret_cast<std::byte*>(held.data()));
  return held;
}

}  // namespace

std::vector<bool> OwnRows(std::span<const manifest::EntryPoint* const> entries, RowBounds bounds,
                          const Mesh& mesh, int rank, int64_t samples) {
  std::vector<bool> own(samples);
  const int64_t most = bounds.piece_size(samples);
  for (int64_t begin = 0; begin < samples; begin += most) {
    const int64_t count = std::min(most, samples - begin);
    for (const manifest::EntryPoint* entry : entries) {
      for (const manifest::Port& port : entry->inputs) {
        for (const int64_t row : HeldRows(port, std::max(count, bounds.min), mesh, rank)) {
          own[begin + row % count] = true;
        }
      }
    }
  }
  return own;
}

}  // namespace ingot::train
