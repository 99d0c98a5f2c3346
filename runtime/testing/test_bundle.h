// Bundles made without the compiler, for tests of the runtime and the command.
//
// Each program takes x: f32[n,4] and rows: i64[k], with n in 1..2^20 and k in 0..2^20.
// f(x) stands for 2*x + bias, where bias = [1, 2, 3, 4] is frozen.

#ifndef INGOT_RUNTIME_TESTING_TEST_BUNDLE_H_
#define INGOT_RUNTIME_TESTING_TEST_BUNDLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/manifest/manifest.h"

namespace ingot {

// The names of the entry point's expressions.
struct TestExpression {
  enum : uint8_t { kZero, kFour, kSixteen, kN, kK, kSumBytes, kYBytes, kArenaBytes, kCycles };
};

// y = f(x)[rows]
manifest::Program TestProgram();

// The same, but it reads k from rows[0], so that the arena's size is not known at the start.
manifest::Program ReadingProgram();

// Applies f to x, rows[0] times and at most 5000. Outputs `last`, and `all` with every iterate.
// Thirteen times is refused.
manifest::Program LoopProgram();

// Appends f(x) to the state `cache`, of at most 10,000 rows, and outputs y = cache[rows]. Then it
// replaces the state `mark`, f32[1,4], by f(mark), and outputs that too.
manifest::Program StateProgram();

// These append to the expressions of the program's entry point, and return the new id.
manifest::ExpressionId Constant(manifest::Program& program, int64_t value);
manifest::ExpressionId Define(manifest::Program& program, manifest::Expression::Kind kind,
                              manifest::ExpressionId lhs, manifest::ExpressionId rhs);

// How many sections a test bundle has before `more_sections`.
inline constexpr manifest::SectionId kTestSections = 2;

// Returns the path of the new file.
std::string WriteTestBundle(const std::vector<manifest::Program>& programs = {TestProgram()},
                            const std::vector<std::string>& more_sections = {},
                            const std::optional<manifest::Training>& training = {},
                            const std::vector<MeshAxis>& mesh = {});

}  // namespace ingot

#endif  // INGOT_RUNTIME_TESTING_TEST_BUNDLE_H_
