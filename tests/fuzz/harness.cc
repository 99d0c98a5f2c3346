#include "tests/fuzz/harness.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "base/files/file.h"
#include "base/files/temporary_directory.h"
#include "formats/tensors/tensor_file.h"

namespace ingot::fuzz {

void Require(bool holds, std::string_view promise) {
  if (holds) return;
  std::cerr << "a promise is broken: " << promise << '\n';
  std::abort();
}

bool Accepted(const Status& status) {
  Require(status.ok() || status.code() == StatusCode::kBadInput, status.message());
  return status.ok();
}

std::vector<std::string> GeneratedSeeds(std::string_view target) {
  const auto files = ReadTensors(std::format("tests/fuzz/{}_seeds.npz", target));
  Require(files.ok(), files.status().message());
  std::vector<std::string> seeds;
  for (const Tensor& file : *files) seeds.emplace_back(AsText(file.data.bytes));
  return seeds;
}

std::string Save(std::string_view name, std::string_view contents) {
  static const Result<TemporaryDirectory> kFolder = TemporaryDirectory::Create();
  Require(kFolder.ok(), kFolder.status().message());
  const std::string path = kFolder->PathOf(name);
  // A new file stays in memory, where one that is overwritten may be flushed to the disk.
  std::filesystem::remove(path);
  Require((std::ofstream(path) << contents << std::flush).good(), "the input can be saved");
  return path;
}

}  // namespace ingot::fuzz
