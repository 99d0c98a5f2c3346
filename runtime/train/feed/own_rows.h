// Which samples of a batch a rank's calls read, so that it need decode no others.

#ifndef INGOT_RUNTIME_TRAIN_FEED_OWN_ROWS_H_
#define INGOT_RUNTIME_TRAIN_FEED_OWN_ROWS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "base/shapes/mesh.h"
#include "formats/manifest/manifest.h"
#include "runtime/train/batch_shape.h"

namespace ingot::train {

// For each of `samples`, whether it is in the rank's share of some input of `entries`, when the
// batch is made to fit `bounds` as a trainer does it: in pieces, and with rows repeated.
std::vector<bool> OwnRows(std::span<const manifest::EntryPoint* const> entries, RowBounds bounds,
                          const Mesh& mesh, int rank, int64_t samples);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_FEED_OWN_ROWS_H_
