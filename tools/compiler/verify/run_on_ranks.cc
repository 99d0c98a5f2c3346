#include "tools/compiler/verify/run_on_ranks.h"

#include <unistd.h>

#include <thread>

#include "base/files/temporary_directory.h"
#include "base/system/installation.h"
#include "base/system/process.h"
#include "formats/tensors/tensor_file.h"

namespace ingot {
namespace {

constexpr std::chrono::milliseconds kPause(5);

}  // namespace

Result<std::vector<Tensor>> RunOnRanks(const RunFlags& flags,
                                       std::span<const std::vector<Tensor>> calls) {
  INGOT_ASSIGN_OR_RETURN(const std::string program, FindProgram("bin/ingot"));
  INGOT_ASSIGN_OR_RETURN(const TemporaryDirectory folder, TemporaryDirectory::Create());
  const std::string outputs = folder.PathOf("outputs.safetensors");
  std::vector<std::string> command = {program, "run", flags.bundle};
  if (flags.threads) command.insert(command.end(), {"--threads", *flags.threads});
  if (flags.device) command.insert(command.end(), {"--device", *flags.device});
  for (size_t call = 0; call < calls.size(); ++call) {
    const std::string inputs = folder.PathOf(std::format("inputs{}.safetensors", call));
    INGOT_RETURN_IF_ERROR(WriteTensors(inputs, Views(calls[call])));
    command.insert(command.end(), {"--inputs", inputs, "-o", outputs});
  }
  INGOT_ASSIGN_OR_RETURN(const ChildProcess job,
                         ChildProcess::Spawn(command, {-1, -1, STDERR_FILENO}));
  // The job keeps its own deadlines.
  while (!job.Ended()) std::this_thread::sleep_for(kPause);
  if (const ExitStatus end = *job.Ended(); end.code != 0 || end.signal != 0) {
    return Failed("the run on several ranks {}", end.Describe());
  }
  return ReadTensors(outputs);
}

}  // namespace ingot
