// Running statistics, moved by batches that different workers ran on.
//
// A batch takes each number s to kept * s + added, where `kept` is its layer's momentum. Such maps
// compose, so a server that follows them in the batches' order gets what one device would, whatever
// values the workers started from.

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

// What some batches do to them.
struct Drift {
  Statistics kept;
  Statistics added;

  Status Move(Statistics& statistics) const;
};

}  // namespace ingot::train::servers

#endif  // INGOT_RUNTIME_TRAIN_SERVERS_STATISTICS_H_
