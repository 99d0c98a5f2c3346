#include "runtime/comm/ucc/loader.h"

#include <strings.h>

#include <array>
#include <cstdlib>
#include <string>

#include "base/text/units.h"
#include "runtime/comm/ucc/module.h"
#include "runtime/module_loader.h"

namespace ingot::comm {
namespace {

struct Setting {
  const char* name;
  const char* value;
};

constexpr auto kSettings = std::to_array<Setting>({
    // Signals and standard output are the program's, and the membership explains errors.
    {"UCX_HANDLE_ERRORS", "none"},
    {"UCX_ERROR_SIGNALS", ""},
    {"UCX_DEBUG_SIGNO", "0"},
    {"UCX_LOG_LEVEL", "fatal"},
    {"UCX_LOG_FILE", "stderr"},
    {"UCC_LOG_FILE", "stderr"},
    // The CMA transport reads a peer's memory, and may not return if that peer dies meanwhile. GPUs
    // are NCCL's.
    {"UCX_MODULES", "^cma,cuda"},
    {"UCC_CL_BASIC_TLS", "ucp,self"},
});

// With other values a sum can be wrong, so these replace the user's.
constexpr auto kRequiredSettings = std::to_array<Setting>({
    // With a higher radix, members add in different orders, and their sums differ.
    {"UCC_TL_UCP_KN_RADIX", "0"},  // Any other stands for all of the radices.
    {"UCC_TL_UCP_ALLREDUCE_KN_RADIX", "2"},
    {"UCC_TL_UCP_ALLREDUCE_SRA_KN_RADIX", "2"},
    // Nor is the order to depend on the cores that ranks happen to run on.
    {"UCC_TL_UCP_RANKS_REORDERING", "n"},
    // A sum that UCC does in fragments can fail and yet report success.
    {"UCC_TL_UCP_ALLREDUCE_SRA_KN_PIPELINE", "n"},
});

constexpr auto kSettingsOnOneHost = std::to_array<Setting>({
    // UCX patches the allocator's calls to watch memory that a network card has registered.
    {"UCX_MEM_EVENTS", "no"},
});

// UCX reads some of these as it is loaded, so no call could set them in time.
void SetDefaults(std::span<const Setting> settings) {
  for (const auto& [name, value] : settings) setenv(name, value, /*replace=*/0);
}

// The engine learns of some failures only from the errors in UCC's log; see log.h. They are not
// shown at this level, so a user who asks for `fatal` gets the same silence.
void LogAtLeastErrors() {
  std::string level = "error";
  // The second inherits from the first.
  for (const char* name : {"UCC_LOG_LEVEL", "UCC_TL_UCP_LOG_LEVEL"}) {
    level = EnvironmentVariable(name).value_or(level);
    if (strcasecmp(level.c_str(), "fatal") == 0) level = "error";
    setenv(name, level.c_str(), /*replace=*/1);
  }
}

}  // namespace

Result<std::unique_ptr<Engine>> OpenUccEngine(Membership& membership) {
  SetDefaults(kSettings);
  for (const auto& [name, value] : kRequiredSettings) setenv(name, value, /*replace=*/1);
  LogAtLeastErrors();
  if (membership.is_on_one_host()) SetDefaults(kSettingsOnOneHost);
  INGOT_ASSIGN_OR_RETURN(const UccModule* module,
                         LoadModule<UccModule>("ucc", "several ranks need Ingot's UCC module"));
  return module->open(membership);
}

}  // namespace ingot::comm
