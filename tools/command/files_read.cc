#include "tools/command/files_read.h"

#include <algorithm>
#include <iterator>

#include "base/option.h"
#include "runtime/checkpoint/directory.h"
#include "runtime/train/weights/pretrained.h"

namespace ingot {

std::vector<NamedPath> WeightFilesRead(const std::string& weights) {
  std::vector<NamedPath> files;
  for (const std::string& file : checkpoint::Directory::FilesIn(weights)) {
    files.push_back({INGOT_OPTION("weights"), file});
  }
  if (const auto pretrained = train::ListPretrainedFiles(weights); pretrained.ok()) {
    for (const std::string& file : *pretrained) files.push_back({INGOT_OPTION("weights"), file});
  }
  if (files.empty() || weights.ends_with(".json"))
    files.push_back({INGOT_OPTION("weights"), weights});
  return files;
}

std::vector<NamedPath> FilesRead(const RunFlags& flags) {
  std::vector<NamedPath> files = job::FilesRead(flags.cluster);
  files.push_back({"the bundle", flags.bundle});
  if (flags.weights) std::ranges::move(WeightFilesRead(*flags.weights), std::back_inserter(files));
  std::ranges::move(InputFilesRead(flags), std::back_inserter(files));
  return files;
}

std::vector<NamedPath> InputFilesRead(const RunFlags& flags) {
  std::vector<NamedPath> files;
  for (const std::string& path : flags.input_archives)
    files.push_back({INGOT_OPTION("inputs"), path});
  // Names and paths may both hold '=', so the path may begin after any of them.
  for (const std::string& argument : flags.named_inputs) {
    for (size_t at = argument.find('='); at != std::string::npos; at = argument.find('=', at + 1)) {
      files.push_back({INGOT_OPTION("input"), argument.substr(at + 1)});
    }
  }
  return files;
}

}  // namespace ingot
