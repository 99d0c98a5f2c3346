// What a model's operators reveal about its dynamic dimensions.
//
// Each dimension of an input starts as a symbol of its own, or shares one by its label. An operator
// that needs two sizes to be equal, or ordered, tells the solver. The solver may then narrow the
// bounds of symbols, or find one symbol to be an expression of the others. Types that were built
// before that are stale, so the import starts again until a pass teaches the solver nothing.
//
// A symbol that a step binds, such as a size that depends on data, is declared anew in each pass.
// It may be expressed by those that are bound before it, and never the other way round.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_DIM_SOLVER_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_DIM_SOLVER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/shapes/dim.h"
#include "formats/manifest/size_demand.h"

namespace ingot::frontend {

// A measure of how involved an expression is. A constant has none.
int64_t CountAtoms(const Dim& dim);

// Whether a <= b is known to hold if no symbol is zero.
bool IsKnownAtMostUnlessEmpty(const Dim& a, const Dim& b);

class DimSolver {
 public:
  // Where there is a choice, a symbol that is declared later is expressed by earlier ones.
  void Declare(const std::string& name, Dim::Range bounds);
  // For a symbol that a step binds. What earlier passes have learned about it stays.
  void DeclareInner(const std::string& name, Dim::Range bounds);
  // For one that is bound again and again, so that nothing can be learned about it.
  Dim DeclareChanging(const std::string& name, Dim::Range bounds);
  bool Knows(const Dim& dim) const;
  // Whether a step binds any of the symbols, and whether it does so again and again.
  bool IsInner(const Dim& dim) const;
  bool Changes(const Dim& dim) const;

  // These stay with a symbol that has been solved for, whose value must then respect them.
  Dim::Range BoundsOf(const std::string& name) const { return symbols_.at(name).bounds; }
  Dim ValueOf(const std::string& name) const;
  // The same size in terms of all that has been learned.
  Dim Refresh(const Dim& dim) const;

  // These return whether the relation now follows from the symbols. If not, it has to be checked
  // at run time. They reject a relation that cannot hold.
  bool AssumeEqual(const Dim& a, const Dim& b, const std::string& node = "");
  bool AssumeAtMost(const Dim& a, const Dim& b, const std::string& node = "");
  // The nodes for whose sake the symbol has been solved for or bounded.
  const manifest::SizeDemand& DemandOn(const std::string& name) const {
    return symbols_.at(name).demand;
  }

  // The solver for a body, which knows all that this one does.
  DimSolver& Nested(const std::string& name);
  // The pairs of sizes that have to be equal for all that this one knows to hold in `outer`.
  std::vector<std::pair<Dim, Dim>> LearnedBeyond(const DimSolver& outer) const;

  // Remembers a finding for later passes.
  void Mark(const std::string& finding);
  bool IsMarked(const std::string& finding) const { return shared_->marks.contains(finding); }
  // For a choice that each run checks. It is true, unless the import has failed with that answer.
  bool Guess();
  // Returns whether there was a guess to take back.
  bool RetractGuess();

  void StartPass() { shared_->pass_start = ++shared_->clock; }
  // Grows whenever something is learned, here or in a nested solver.
  int64_t discoveries() const { return shared_->discoveries; }
  void StopLearning() { shared_->learning = false; }

 private:
  struct Symbol {
    size_t order;
    Dim::Range bounds;
    std::optional<Dim> value;
    int64_t time = 0;  // When it is bound. Those that are known from the start have 0.
    bool is_inner = false;
    bool changes = false;
    manifest::SizeDemand demand;
  };

  // What a solver has in common with those nested in it.
  struct Shared {
    int64_t discoveries = 0;
    bool learning = true;
    bool guess = true;
    bool has_guessed = false;
    std::set<std::string> marks;
    int64_t clock = 0;
    int64_t pass_start = 0;
  };

  void Discover();
  const Symbol& SymbolOf(const Dim& symbol) const { return symbols_.at(symbol.AsSymbol()->name); }
  bool SolveForSymbol(const Dim& zero, const std::string& node);
  void NarrowBounds(const Dim& non_negative, const std::string& node);
  bool IsNegativeWithin(const Dim& dim, const std::string& name, Dim::Range bounds) const;

  std::map<std::string, Symbol> symbols_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::map<std::string, std::unique_ptr<DimSolver>> nested_;
  int64_t version_ = 0;        // Counts this solver's own discoveries.
  int64_t outer_version_ = 0;  // That of the outer solver, when this one was made.
};

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_DIM_SOLVER_H_
