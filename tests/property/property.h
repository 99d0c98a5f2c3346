// The property that all of these tests check: a compiled graph means what the reference evaluator
// says it means.
//
// A graph goes as text through the real compiler, and is verified after each pass. Its bundle runs
// in a context on one thread and on three, and between guard pages; all must give the same bits.
// Where the reference refuses an index, all must refuse it. For CUDA, the kernels run under
// emulation instead.
//
// A failure prints the case's seed and its graph. To hunt, or to repeat one case:
//
//   ./dev bazel test //tests/property:property_test --test_filter='*Attention*' \
//       --test_env=INGOT_TEST_SEED=5000 --test_env=INGOT_TEST_CASES=1000 --test_timeout=3600

#ifndef INGOT_TESTS_PROPERTY_PROPERTY_H_
#define INGOT_TESTS_PROPERTY_PROPERTY_H_

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "tests/property/case.h"

namespace ingot {

// Has a target as its parameter, and skips instruction sets that the processor lacks.
class PropertyTest : public testing::TestWithParam<std::string> {
 public:
  static std::vector<std::string> Targets();
  static std::string NameOf(const testing::TestParamInfo<std::string>& info);

 protected:
  using Build = std::function<void(Case&)>;

  void SetUp() override;

  // Checks `cases` cases, other ones on each target, and fewer for CUDA.
  void CheckRandom(int64_t cases, const Build& build) const;
  // Checks one case, whose seed is of no account.
  void CheckOne(const Build& build) const { CheckSeeds(0, 1, build); }

  // False compiles as -O0 does.
  bool optimize = true;
  int64_t cases_per_bundle = 10;

 private:
  void CheckSeeds(uint64_t first, int64_t count, const Build& build) const;
};

#define INGOT_ON_EACH_TARGET(suite)                                             \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(PropertyTest::Targets()), \
                           PropertyTest::NameOf)

}  // namespace ingot

#endif  // INGOT_TESTS_PROPERTY_PROPERTY_H_
