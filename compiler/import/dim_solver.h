// What a model's operators reveal about its dynamic dimensions.
//
// Each dimension of an input starts as a symbol of its own, or shares one by its label. An operator
// that needs two sizes to be equal, or ordered, tells the solver. The solver may then narrow the
// bounds of symbols, or find one symbol to be an expression of the others. Types that were built
// before that are stale, so the import starts again until a pass teaches the solver nothing.

#ifndef INGOT_COMPILER_IMPORT_DIM_SOLVER_H_
#define INGOT_COMPILER_IMPORT_DIM_SOLVER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/dim.h"

namespace ingot::onnx {

// A measure of how involved an expression is. A constant has none.
int64_t CountAtoms(const Dim& dim);

// Whether a <= b is known to hold if no symbol is zero.
bool IsKnownAtMostUnlessEmpty(const Dim& a, const Dim& b);

class DimSolver {
 public:
  // Where there is a choice, a symbol that is declared later is expressed by earlier ones.
  void Declare(const std::string& name, Dim::Range bounds);
  // These stay with a symbol that has been solved for, whose value must then respect them.
  Dim::Range BoundsOf(const std::string& name) const { return symbols_.at(name).bounds; }
  Dim ValueOf(const std::string& name) const;
  // The same size in terms of all that has been learned.
  Dim Refresh(const Dim& dim) const;

  // These return whether the relation now follows from the symbols. If not, it has to be checked
  // at run time. They reject a relation that cannot hold.
  bool AssumeEqual(const Dim& a, const Dim& b);
  bool AssumeAtMost(const Dim& a, const Dim& b);

  // Grows whenever something is learned.
  int64_t discoveries() const { return discoveries_; }
  void StopLearning() { learning_ = false; }

 private:
  struct Symbol {
    size_t order;
    Dim::Range bounds;
    std::optional<Dim> value;
  };

  bool SolveForSymbol(const Dim& zero);
  void NarrowBounds(const Dim& non_negative);
  bool IsNegativeWithin(const Dim& dim, const std::string& name, Dim::Range bounds) const;

  std::map<std::string, Symbol> symbols_;
  int64_t discoveries_ = 0;
  bool learning_ = true;
};

}  // namespace ingot::onnx

#endif  // INGOT_COMPILER_IMPORT_DIM_SOLVER_H_
