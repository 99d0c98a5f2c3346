// What the fuzz targets share.

#ifndef INGOT_TESTS_FUZZ_HARNESS_H_
#define INGOT_TESTS_FUZZ_HARNESS_H_

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace ingot::fuzz {

// Aborts, which a fuzzer takes for a finding, unless `promise` holds.
void Require(bool holds, std::string_view promise);

// Whether `status` is a success. A failure must blame the input.
bool Accepted(const Status& status);

// What seeds.py has made for `target`.
std::vector<std::string> GeneratedSeeds(std::string_view target);

// Writes a file in a folder that holds nothing else of value, and returns its path.
std::string Save(std::string_view name, std::string_view contents);

}  // namespace ingot::fuzz

#endif  // INGOT_TESTS_FUZZ_HARNESS_H_
