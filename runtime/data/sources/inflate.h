// Unpacks deflated data a block at a time.

#ifndef INGOT_RUNTIME_DATA_SOURCES_INFLATE_H_
#define INGOT_RUNTIME_DATA_SOURCES_INFLATE_H_

#include <cstdint>

#include "base/status.h"
#include "runtime/data/sources/storage.h"

namespace ingot::data {

enum class Wrapper : uint8_t { kNone, kGzipOrZlib };

// Streams may follow one another, as `cat` leaves them. Whatever comes before any damage is
// consumed before the error is returned.
Status Inflate(const Extent& packed, Wrapper wrapper, const Consumer& consume);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_SOURCES_INFLATE_H_
