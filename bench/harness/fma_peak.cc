// `fma_peak THREADS` prints the most f32 operations per second that so many threads do on this
// machine's widest vectors. Benchmarks state speed as a share of this figure, which unlike a time
// carries over from one machine to another.

#include <iostream>

#include "base/status.h"
#include "base/system/cpu_level.h"
#include "base/text/units.h"
#include "tools/command/profile/roofline.h"

namespace ingot {
namespace {

Result<Roofline> Measure(const char* argument) {
  INGOT_ASSIGN_OR_RETURN(const int threads, ParseCount(argument, "THREADS"));
  INGOT_ASSIGN_OR_RETURN(const CpuLevel level, HostCpuLevel());
  return MeasureRoofline(level, threads, /*footprint=*/0);
}

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) {
  const auto roofline = ingot::Measure(argc == 2 ? argv[1] : "");
  if (!roofline.ok()) {
    std::cerr << roofline.status().message() << "\nUsage: fma_peak THREADS\n";
    return 2;
  }
  std::cout << roofline->operations_per_second << '\n';
  return 0;
}
