// MindSpore's rank table: a JSON file that lists each host and its ranks.

#ifndef INGOT_RUNTIME_JOB_LAUNCH_RANK_TABLE_H_
#define INGOT_RUNTIME_JOB_LAUNCH_RANK_TABLE_H_

#include <string>

#include "base/status.h"

namespace ingot::job {

struct RankTable {
  static Result<RankTable> Read(const std::string& path);

  int ranks = 0;
  int hosts = 0;
  std::string first_host;  // Rank 0's.
};

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_LAUNCH_RANK_TABLE_H_
