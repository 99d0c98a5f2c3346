// Changes inputs at random, in ways that often leave them well enough formed to get past a parser.

#ifndef INGOT_TESTS_FUZZ_MUTATOR_H_
#define INGOT_TESTS_FUZZ_MUTATOR_H_

#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <string_view>

namespace ingot::fuzz {

class Mutator {
 public:
  // `seeds` lend their parts, and must outlive the mutator.
  Mutator(std::span<const std::string> seeds, uint64_t random_seed)
      : seeds_(seeds), random_(random_seed) {}

  // Changes a field if the input is a protocol buffer, and otherwise a number, a line or a byte.
  std::string Mutate(std::string input);
  const std::string& AnySeed() { return seeds_[Below(seeds_.size())]; }

 private:
  bool MutateField(std::string& input);
  void MutateBytes(std::string& bytes);
  void MutateText(std::string& text);
  uint64_t Below(uint64_t limit) { return random_() % limit; }
  int64_t NumberNear(int64_t number);

  std::span<const std::string> seeds_;
  std::mt19937_64 random_;
};

}  // namespace ingot::fuzz

#endif  // INGOT_TESTS_FUZZ_MUTATOR_H_
