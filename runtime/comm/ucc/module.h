// The edge between the core runtime and libingot_ucc.so. C++ types cross it, so both sides must
// come from one build.

#ifndef INGOT_RUNTIME_COMM_UCC_MODULE_H_
#define INGOT_RUNTIME_COMM_UCC_MODULE_H_

#include <memory>

#include "base/status.h"
#include "runtime/comm/engine.h"
#include "runtime/comm/membership.h"

namespace ingot::comm {

struct UccModule {
  const char* version;  // Ingot's.

  // All ranks call it. The engine must not outlive the membership.
  Result<std::unique_ptr<Engine>> (*open)(Membership& membership);
};

}  // namespace ingot::comm

extern "C" const ingot::comm::UccModule* ingot_ucc_module();

#endif  // INGOT_RUNTIME_COMM_UCC_MODULE_H_
