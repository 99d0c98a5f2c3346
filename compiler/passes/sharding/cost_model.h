// Estimates what a plan costs each rank, before any kernel is formed.

#ifndef INGOT_COMPILER_PASSES_SHARDING_COST_MODEL_H_
#define INGOT_COMPILER_PASSES_SHARDING_COST_MODEL_H_

#include <vector>

#include "compiler/passes/sharding/plan.h"
#include "compiler/target/description.h"

namespace ingot::sharding {

// What a plan is judged for.
struct Workload {
  DeviceCosts device;
  // Sizes that the user has bounded. Time is judged at middling values of the others, and memory at
  // their least.
  SymbolValues sizes;

  int64_t SizeForMemory(const std::string& symbol, Dim::Range range) const;
};

struct Cost {
  double seconds = 0;
  double bytes = 0;  // Of weights, the optimiser's state and the most that is alive at once.
};

class CostModel {
 public:
  CostModel(const Plan& plan, const Workload& workload);

  // Of the plan as it now is. Only the nodes whose splits have changed are looked at again.
  Cost Estimate();

 private:
  // The size of a tensor or of some work, at both sets of sizes.
  struct Amount {
    double typical = 0;
    double least = 0;
  };

  struct Entry {
    Layout factors;  // As of the figures below.
    double seconds = 0;
    double resident_bytes = 0;
    double stored_bytes = 0;

    Amount result_bytes;
    double whole_seconds = 0;
    bool is_stored = false;
    Plan::NodeId last_reader = 0;
  };

  Amount Measure(const Dim& size) const;
  // The part of a tensor that the rank with the largest shard has.
  Amount Fraction(const Layout& layout) const;
  double Work(const Plan::Node& node) const;
  void Update(Plan::NodeId id);
  double Traffic(const Plan::Node& node, std::span<const Layout> wanted, double bytes) const;
  double Travel(const Layout& from, SubAxisSet summed, const Layout& to, double bytes) const;

  const Plan& plan_;
  const Workload& workload_;
  std::vector<Entry> entries_;
};

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_COST_MODEL_H_
