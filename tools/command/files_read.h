// The files that a command which runs a bundle reads, and so must not write.

#ifndef INGOT_TOOLS_COMMAND_FILES_READ_H_
#define INGOT_TOOLS_COMMAND_FILES_READ_H_

#include <string>
#include <vector>

#include "base/files/overwrite.h"
#include "tools/command/subcommands.h"

namespace ingot {

std::vector<NamedPath> FilesRead(const RunFlags& flags);

// Of those, the ones that hold the model's inputs.
std::vector<NamedPath> InputFilesRead(const RunFlags& flags);

// A directory of checkpoints may also hold other files, such as the run's log.
std::vector<NamedPath> WeightFilesRead(const std::string& weights);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_FILES_READ_H_
