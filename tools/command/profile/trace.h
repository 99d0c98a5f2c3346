// A timeline of a few calls, in the Trace Event JSON that Perfetto and Chrome read.
//
// Each rank is a process. Its first thread shows the calls and their steps, and every thread the
// tasks that it took of a shared kernel. Collectives have tracks of their own, on which each lasts
// from its start to the end of the wait for it.

#ifndef INGOT_TOOLS_COMMAND_PROFILE_TRACE_H_
#define INGOT_TOOLS_COMMAND_PROFILE_TRACE_H_

#include <span>
#include <string>

#include "base/status.h"
#include "runtime/context.h"

namespace ingot {

// Makes the calls, each from a fresh state. All ranks call it, and the leader gets the text.
Result<std::string> Trace(Context& context, std::span<const TensorView> inputs);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_PROFILE_TRACE_H_
