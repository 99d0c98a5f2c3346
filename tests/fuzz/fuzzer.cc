// A fuzz target under libFuzzer and the address sanitizer. `./dev fuzz` builds and runs it.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>

#include "tests/fuzz/mutator.h"
#include "tests/fuzz/target.h"

namespace {

std::span<const std::string> CachedSeeds() {
  static const std::vector<std::string> kSeeds = ingot::fuzz::Seeds();
  return kSeeds;
}

}  // namespace

// NOLINTBEGIN(*-identifier-naming, *-reserved-identifier): libFuzzer and the sanitizer set these.
extern "C" {

// libMLIR is not instrumented, so it does not lift the poison that LLVM's headers put on memory
// which it shares with instrumented code.
const char* __asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0:malloc_context_size=8";
}

// Writes the seeds to the corpus, which is the first argument that names a folder.
int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (const std::filesystem::path corpus : std::span(*arguments, *count)) {
    if (!is_directory(corpus)) continue;
    int number = 0;
    for (const std::string& seed : CachedSeeds()) {
      std::ofstream(corpus / ("seed-" + std::to_string(number++))) << seed;
    }
    break;
  }
  return 0;
}

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned random) {
  if (random % 4 == 0) return LLVMFuzzerMutate(data, size, capacity);
  const std::string mutant =
      ingot::fuzz::Mutator(CachedSeeds(), random).Mutate({data, data + size});
  size = std::min(mutant.size(), capacity);
  std::copy_n(mutant.begin(), size, data);
  return size;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ingot::fuzz::Accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // extern "C"
// NOLINTEND(*-identifier-naming, *-reserved-identifier)
