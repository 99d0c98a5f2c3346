// The save that a rank makes alone when its job has failed. Such a rank exits on the thread that
// hears of the failure, which must first give the main thread the time to say what there is to
// save.

#ifndef INGOT_TOOLS_COMMAND_RANKS_LAST_SAVE_H_
#define INGOT_TOOLS_COMMAND_RANKS_LAST_SAVE_H_

#include <functional>
#include <future>
#include <string>

#include "base/text/units.h"
#include "runtime/comm/control/member.h"

namespace ingot {

// Returns a clause for the error's message that says where the work is, or an empty text.
using LastSave = std::function<std::string()>;

// Comes before the work, once in a process.
void ExpectLastSave(std::future<LastSave> save);

// The verdict, with what came of the save if one is expected and is ready within `patience`.
comm::Verdict AfterLastSave(comm::Verdict verdict, Seconds patience);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_RANKS_LAST_SAVE_H_
