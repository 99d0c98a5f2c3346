#include "runtime/comm/ucc/log.h"

#include <ucs/debug/log_def.h>

#include <atomic>
#include <mutex>

// UCC exports it and installs no header for it. Its types are laid out as UCX's are.
extern "C" void ucc_log_push_handler(ucs_log_func_t handler);

namespace ingot::comm {
namespace {

std::atomic<int64_t> errors = 0;

ucs_log_func_rc_t Handle(const char* file, unsigned line, const char* function,
                         ucs_log_level_t level, const ucs_log_component_config_t* component,
                         const char* format, va_list arguments) {
  if (level != UCS_LOG_LEVEL_ERROR) return UCS_LOG_FUNC_RC_CONTINUE;
  ++errors;
  return component->log_level > level ? UCS_LOG_FUNC_RC_CONTINUE : UCS_LOG_FUNC_RC_STOP;
}

}  // namespace

void WatchUccLog() {
  static std::once_flag once;
  std::call_once(once, ucc_log_push_handler, &Handle);
}

int64_t LoggedUccErrors() { return errors; }

}  // namespace ingot::comm
