// Finds libingot_ucc.so, so that a program on one device needs neither it nor UCC.

#ifndef INGOT_RUNTIME_COMM_UCC_LOADER_H_
#define INGOT_RUNTIME_COMM_UCC_LOADER_H_

#include <memory>

#include "base/status.h"
#include "runtime/comm/engine.h"
#include "runtime/comm/membership.h"

namespace ingot::comm {

// As UccModule::open. It sets the UCX_* and UCC_* variables that the user has not, and those on
// which the right result depends.
Result<std::unique_ptr<Engine>> OpenUccEngine(Membership& membership);

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_UCC_LOADER_H_
