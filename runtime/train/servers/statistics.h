// Running statistics, moved by batches that different workers ran on.
//
// A batch takes each number s to kept * s + added, where `kept` is the momentum that the compiler
// has recorded. Such maps compose, so a server that follows them in the batches' order gets what
// one device would, whatever values the workers started from.
//
// Without momenta, a worker takes a whole step from the latest statistics, and `kept` is zero: its
// results replace them.

#ifndef INGOT_RUNTIME_TRAIN_SERVERS_STATISTICS_H_
#define INGOT_RUNTIME_TRAIN_SERVERS_STATISTICS_H_

#include <vector>

#include "base/status.h"
#include "runtime/workspace.h"

namespace ingot::train::servers {

// The numbers of all statistics, in the order of the manifest.
using Statistics = std::vector<double>;

Result<Statistics> ReadStatistics(Workspace& workspace);
Status WriteStatistics(const Statistics& statistics, Workspace& workspace);

// Whether each statistic has a momentum. If not, steps must be neither split nor overlapped.
bool HasMomenta(const manifest::Training& training);

// What some batches do to the statistics.
struct Drift {
  Statistics kept;
  Statistics added;

  // That of `calls` calls which took the statistics from `before` to `after`.
  static Drift Of(const manifest::Training& training, int calls, const Statistics& before,
                  const Statistics& after);

  Status Move(Statistics& statistics) const;
};

}  // namespace ingot::train::servers

#endif  // INGOT_RUNTIME_TRAIN_SERVERS_STATISTICS_H_
