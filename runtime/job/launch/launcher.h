// Which rank a launcher has made of this process: torchrun, mpirun, srun, a rank table, TF_CONFIG,
// or whatever else sets RANK and WORLD_SIZE.

#ifndef INGOT_RUNTIME_JOB_LAUNCH_LAUNCHER_H_
#define INGOT_RUNTIME_JOB_LAUNCH_LAUNCHER_H_

#include <functional>
#include <optional>
#include <string>

#include "base/status.h"
#include "runtime/comm/control/address.h"
#include "runtime/comm/control/member.h"

namespace ingot::job {

// As EnvironmentVariable.
using Environment = std::function<std::optional<std::string>(const char* name)>;

struct Launch {
  int rank = 0;
  int size = 1;
  std::string size_source;  // "WORLD_SIZE"
  bool is_on_one_host = false;
  // Where the launcher says that rank 0 is, if it does, and a port that all ranks derive alike.
  std::optional<std::string> first_host;
  int port = 0;
};

// With no launcher, the size is 1.
Result<Launch> DetectLaunch(const Environment& environment);

// `coordinator` is the user's choice, which beats the launcher's.
Result<comm::Place> PlaceOf(const Launch& launch, const std::optional<comm::Address>& coordinator);

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_LAUNCH_LAUNCHER_H_
