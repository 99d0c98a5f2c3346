// The fastest that this machine's processors compute, and move bytes.

#ifndef INGOT_TOOLS_COMMAND_PROFILE_ROOFLINE_H_
#define INGOT_TOOLS_COMMAND_PROFILE_ROOFLINE_H_

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "base/system/cpu_level.h"

namespace ingot {

struct Roofline {
  // Of threads that go over so many bytes, between them, again and again.
  struct Bandwidth {
    uint64_t bytes = 0;
    double per_second = 0;
  };

  // That of the largest measured size within `bytes`, or else of the smallest.
  double BandwidthAt(double bytes) const;

  double operations_per_second = 0;  // In f32, where a multiply-add is two.
  std::vector<Bandwidth>
      bandwidths;  // By size, each twice the one before. None is faster than that.
};

// Measures with the instructions of `level`, which the processor must have, and for sizes up to
// `footprint`. It takes from 0.1 s to about 1 s.
Result<Roofline> MeasureRoofline(CpuLevel level, int threads, double footprint);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_PROFILE_ROOFLINE_H_
