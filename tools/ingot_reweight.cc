// ingot-reweight BUNDLE WEIGHTS OUTPUT: the far side of runtime/other_weights.h.

#include <csignal>
#include <filesystem>
#include <iostream>

#include "compiler/driver/weights/reweight.h"
#include "runtime/train/weights/pretrained.h"
#include "runtime/train/weights/weight_source.h"

namespace ingot {
namespace {

// Returns the notes for the user.
Result<std::vector<std::string>> Main(std::span<char*> arguments) try {
  if (arguments.size() != 3) return BadInput("usage: ingot-reweight BUNDLE WEIGHTS OUTPUT");
  FileWatch sources;
  // A run may add to a directory of checkpoints, but never writes into one of its shards.
  for (const char* path : arguments.first(2)) {
    if (std::error_code absent; std::filesystem::is_regular_file(path, absent)) sources.Add(path);
  }
  INGOT_ASSIGN_OR_RETURN(const auto pretrained, train::ListPretrainedFiles(arguments[1]));
  for (const std::string& path : pretrained) sources.Add(path);
  INGOT_ASSIGN_OR_RETURN(Bundle bundle, Bundle::Open(arguments[0]));
  INGOT_ASSIGN_OR_RETURN(const train::WeightSource source,
                         train::ReadWeightSource(arguments[1], bundle));
  INGOT_RETURN_IF_ERROR(Reweight(std::move(bundle), source.tensors, sources, arguments[2])
                            .At(std::format("cannot use the weights in '{}'", arguments[1])));
  return source.notes;
} catch (const std::bad_alloc&) {
  return Failed("out of memory");
}

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);
  const auto notes = ingot::Main({argv + 1, argv + argc});
  const int code = static_cast<int>(notes.status().code());
  std::cout << code << notes.status().message();
  if (!notes.ok()) return code;
  for (const std::string& note : *notes) std::cout << note << '\0';
  return 0;
}
