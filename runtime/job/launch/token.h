// The secret that admits a process to a job for which the user names none.

#ifndef INGOT_RUNTIME_JOB_LAUNCH_TOKEN_H_
#define INGOT_RUNTIME_JOB_LAUNCH_TOKEN_H_

#include <string>

#include "base/status.h"
#include "runtime/comm/control/member.h"

namespace ingot::job {

std::string RandomToken();

// A file ends in a newline, which the shell drops when it reads one into a variable.
std::string TrimToken(std::string text);

// If `security` has no token, gives it the user's own: the file ingot/job-token in XDG_CONFIG_HOME
// or ~/.config, which the first process to need it makes.
Status DefaultToUsersToken(comm::Security& security);

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_LAUNCH_TOKEN_H_
