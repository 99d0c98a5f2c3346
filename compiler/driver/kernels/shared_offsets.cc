#include "compiler/driver/kernels/shared_offsets.h"

#include <map>
#include <numeric>
#include <set>

#include "compiler/codegen/kernel_source.h"
#include "ops/attribute_keys.h"

namespace ingot {
namespace {

// Fewer kernels take too little time to give up their constants for.
constexpr size_t kFewestShared = 6;
constexpr llvm::StringLiteral kStarts = "starts";

// Behind any other view, a start could decide how an index simplifies.
bool IsInMemory(mlir::Value tensor) {
  auto transpose = tensor.getDefiningOp<TransposeOp>();
  return transpose ? IsInMemory(transpose.getInput()) : tensor.getDefiningOp() == nullptr;
}

// The starts of all of one kernel's windows, as one list.
class Offsets {
 public:
  explicit Offsets(KernelOp kernel) {
    for (mlir::Operation& op : *kernel.getBody()) {
      if (mlir::isa<InsertOp>(op) || (mlir::isa<SliceOp>(op) && IsInMemory(op.getOperand(0)))) {
        windows_.push_back(&op);
        llvm::append_range(values, op.getAttrOfType<DimsAttr>(kStarts).dims());
      }
    }
  }

  void Set(Dims starts) const {
    for (mlir::Operation* op : windows_) {
      const size_t rank = RankOf(op->getResult(0));
      op->setAttr(kStarts, DimsAttr::get(op->getContext(), Join({starts.first(rank)})));
      starts = starts.subspan(rank);
    }
  }

  Shape values;

 private:
  std::vector<mlir::Operation*> windows_;
};

using Family = std::vector<Offsets>;

std::map<std::string, Family> FindFamilies(mlir::ModuleOp module) {
  std::map<std::string, Family> families;
  module.walk([&](KernelOp kernel) {
    const Offsets offsets(kernel);
    if (offsets.values.empty()) return;
    offsets.Set(Shape(offsets.values.size()));
    families[KernelSource(kernel)].push_back(offsets);
    offsets.Set(offsets.values);
  });
  return families;
}

// The common factor stays in the kernel, which then still knows what is aligned.
void Share(Family& family, size_t position, llvm::SmallVector<mlir::Attribute>& derived,
           mlir::MLIRContext* context) {
  const auto starts =
      llvm::map_to_vector(family, [&](auto& each) { return each.values[position]; });
  if (llvm::all_equal(starts)) return;
  int64_t factor = 0;
  int64_t most = 1;
  for (const Dim& start : starts) {
    factor = std::gcd(factor, start.offset());
    for (const Dim::Term& term : start.terms()) factor = std::gcd(factor, term.coefficient);
    most = std::max(most, start.range().max);
  }
  for (Offsets& offsets : family) {
    // Such names sort in the same order in each kernel.
    const Dim symbol = Dim::Symbol(std::format("~offset{:08}", derived.size()), 0, most / factor);
    derived.push_back(DimsAttr::get(context, {symbol, FloorDiv(offsets.values[position], factor)}));
    offsets.values[position] = symbol * factor;
  }
}

}  // namespace

void PassOffsetsAsArguments(mlir::ModuleOp module) {
  llvm::SmallVector<mlir::Attribute> derived;
  if (const mlir::ArrayAttr known = kDerivedAttribute.Of(module))
    llvm::append_range(derived, known);
  for (auto& [text, family] : FindFamilies(module)) {
    std::set<Shape> distinct;
    for (const Offsets& offsets : family) distinct.insert(offsets.values);
    if (distinct.size() < kFewestShared) continue;
    for (size_t position = 0; position < family.front().values.size(); ++position) {
      Share(family, position, derived, module.getContext());
    }
    for (const Offsets& offsets : family) offsets.Set(offsets.values);
    kDerivedAttribute.Set(module, mlir::ArrayAttr::get(module.getContext(), derived));
  }
}

}  // namespace ingot
