// The variable TF_CONFIG, by which TensorFlow's launchers tell each process its role in a job.

#ifndef INGOT_RUNTIME_JOB_LAUNCH_TF_CONFIG_H_
#define INGOT_RUNTIME_JOB_LAUNCH_TF_CONFIG_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "runtime/comm/control/address.h"

namespace ingot::job {

struct TfConfig {
  // Nothing if it describes no cluster.
  static Result<std::optional<TfConfig>> Parse(std::string_view text);

  // The chief, which older jobs call the master, and then the tasks of type "ps" or "worker".
  std::vector<comm::Address> servers;  // Empty if there is no "ps".
  std::vector<comm::Address> workers;  // With the chief, if there is no "ps".

  enum class Role : uint8_t { kServer, kWorker, kEvaluator };
  Role role = Role::kWorker;
  int64_t index = 0;  // Among those of its role.
};

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_LAUNCH_TF_CONFIG_H_
