#include "compiler/frontend/builder/dim_solver.h"

#include "compiler/frontend/builder/rejection.h"
#include "gtest/gtest.h"

namespace ingot::frontend {
namespace {

class DimSolverTest : public testing::Test {
 protected:
  Dim Declare(const std::string& name, Dim::Range bounds = {0, kDefaultDimBound}) {
    solver_.Declare(name, bounds);
    return solver_.ValueOf(name);
  }
  std::string Now(const Dim& dim) const { return solver_.Refresh(dim).ToString(true); }

  DimSolver solver_;
};

TEST_F(DimSolverTest, ExpressesTheLaterSymbolByTheEarlier) {
  const Dim first = Declare("z");
  const Dim second = Declare("a");
  EXPECT_TRUE(solver_.AssumeEqual(768 * first, 768 * second));
  EXPECT_EQ(Now(second), "z");
}

TEST_F(DimSolverTest, SolvesForTheSumAndNotForItsParts) {
  const Dim total = Declare("total");
  const Dim past = Declare("past");
  const Dim seq = Declare("seq");
  EXPECT_TRUE(solver_.AssumeEqual(past + seq, total));
  EXPECT_EQ(Now(total), "past + seq");
  EXPECT_TRUE(solver_.AssumeEqual(seq, 1));
  EXPECT_EQ(Now(total), "past + 1");
}

TEST_F(DimSolverTest, AMinimumBoundsItsSymbol) {
  const Dim seq = Declare("seq");
  EXPECT_TRUE(solver_.AssumeEqual(Min(seq + 2, 514), seq + 2));
  EXPECT_EQ(Now(seq), "seq<0:512>");
}

TEST_F(DimSolverTest, AQuotientBoundsItsSymbolAtBothEnds) {
  const Dim height = Declare("height");
  EXPECT_TRUE(solver_.AssumeEqual(FloorDiv(height, 32), 7));
  EXPECT_EQ(Now(height), "height<224:255>");
}

TEST_F(DimSolverTest, LeavesToRunTimeWhatBoundsCannotSay) {
  const Dim a = Declare("a");
  const Dim b = Declare("b");
  EXPECT_FALSE(solver_.AssumeEqual(3 * FloorDiv(a, 3), a));
  EXPECT_FALSE(solver_.AssumeAtMost(a, b));
  EXPECT_EQ(solver_.discoveries(), 0);
  EXPECT_FALSE(solver_.AssumeAtMost(a + b, 100));
  EXPECT_EQ(Now(a + b), "a<0:100> + b<0:100>");
}

TEST_F(DimSolverTest, DeducesNothingFromTheDefaultBound) {
  const Dim a = Declare("a");
  const Dim b = Declare("b", {1, kDefaultDimBound});
  EXPECT_FALSE(solver_.AssumeAtMost(a + 1, b));
  EXPECT_EQ(Now(a), "a");
}

TEST_F(DimSolverTest, RejectsWhatCannotHold) {
  const Dim n = Declare("n", {1, 8});
  EXPECT_THROW(solver_.AssumeEqual(n, 9), Rejection);
  EXPECT_THROW(solver_.AssumeEqual(2 * n, 7), Rejection);
  EXPECT_THROW(solver_.AssumeAtMost(n + 1, n), Rejection);
}

}  // namespace
}  // namespace ingot::frontend
