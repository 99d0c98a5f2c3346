// ingot-reweight BUNDLE WEIGHTS OUTPUT: the far side of runtime/other_weights.h.

#include <csignal>
#include <filesystem>
#include <iostream>

#include "compiler/driver/reweight.h"
#include "formats/tensor_file.h"
#include "runtime/checkpoint/directory.h"
#include "runtime/train/model_facts.h"

namespace ingot {
namespace {

// All of a tensor file, or what a checkpoint has of the model's own.
Result<std::vector<Tensor>> ReadWeights(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) {
    return ReadTensors(path);
  }
  INGOT_ASSIGN_OR_RETURN(checkpoint::Checkpoint saved, checkpoint::Directory::Peek(path));
  std::erase_if(saved.tensors, [&](const Tensor& tensor) {
    return !saved.header.model.contains(train::WeightFact(tensor.name));
  });
  return std::move(saved.tensors);
}

Status Main(std::span<char*> arguments) try {
  if (arguments.size() != 3) return BadInput("usage: ingot-reweight BUNDLE WEIGHTS OUTPUT");
  INGOT_ASSIGN_OR_RETURN(Bundle bundle, Bundle::OpenIndex(arguments[0]));
  INGOT_ASSIGN_OR_RETURN(const std::vector<Tensor> weights, ReadWeights(arguments[1]));
  return Reweight(std::move(bundle), weights, arguments[2])
      .At(std::format("cannot use the weights in '{}'", arguments[1]));
} catch (const std::bad_alloc&) {
  return Failed("out of memory");
}

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);
  const ingot::Status status = ingot::Main({argv + 1, argv + argc});
  std::cout << static_cast<int>(status.code()) << status.message();
  return static_cast<int>(status.code());
}
