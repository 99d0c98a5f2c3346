// `bandwidth_peak THREADS` prints the most bytes per second that so many threads move from this
// machine's memory, beyond its caches.

#include <iostream>
#include <limits>

#include "base/status.h"
#include "base/system/cpu_level.h"
#include "base/text/units.h"
#include "tools/command/profile/roofline.h"

namespace ingot {
namespace {

Result<Roofline> Measure(const char* argument) {
  INGOT_ASSIGN_OR_RETURN(const int threads, ParseCount(argument, "THREADS"));
  INGOT_ASSIGN_OR_RETURN(const CpuLevel level, HostCpuLevel());
  return MeasureRoofline(level, threads, /*footprint=*/std::numeric_limits<double>::infinity());
}

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) {
  const auto roofline = ingot::Measure(argc == 2 ? argv[1] : "");
  if (!roofline.ok()) {
    std::cerr << roofline.status().message() << "\nUsage: bandwidth_peak THREADS\n";
    return 2;
  }
  std::cout << roofline->bandwidths.back().per_second << '\n';
  return 0;
}
