// What a fuzz target defines. Linked with seeded_test.cc it is a quick test, and with fuzzer.cc a
// search that coverage guides.

#ifndef INGOT_TESTS_FUZZ_TARGET_H_
#define INGOT_TESTS_FUZZ_TARGET_H_

#include <string>
#include <string_view>
#include <vector>

namespace ingot::fuzz {

// Inputs from which mutations start. Most are valid.
std::vector<std::string> Seeds();

// Gives `input` to the product, and returns whether that accepts it. Any end but acceptance or
// refusal as bad input aborts the process.
bool Accepts(std::string_view input);

}  // namespace ingot::fuzz

#endif  // INGOT_TESTS_FUZZ_TARGET_H_
