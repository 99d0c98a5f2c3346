// A bundle made without the compiler, for tests of the runtime and the command.
//
//   inputs    x: f32[n,4], rows: i64[k]     n in 1..2^20, k in 0..2^20
//   frozen    bias = [1, 2, 3, 4]
//   outputs   y: f32[k,4] = (2*x + bias)[rows]

#ifndef INGOT_RUNTIME_TEST_BUNDLE_H_
#define INGOT_RUNTIME_TEST_BUNDLE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "formats/manifest.h"

namespace ingot {

// The names of the entry point's expressions.
struct TestExpression {
  enum : uint8_t { kZero, kFour, kSixteen, kN, kK, kSumBytes, kYBytes, kArenaBytes, kCycles };
};

manifest::Program TestProgram();

// Returns the path of the new file.
std::string WriteTestBundle(const std::vector<manifest::Program>& programs = {TestProgram()});

}  // namespace ingot

#endif  // INGOT_RUNTIME_TEST_BUNDLE_H_
