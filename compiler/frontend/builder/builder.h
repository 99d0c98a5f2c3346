// A GraphBuilder for sizes that come from a model, and so may agree without being the same
// expression, or not agree at all. What cannot be built is rejected.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_BUILDER_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_BUILDER_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "compiler/frontend/builder/dim_solver.h"
#include "compiler/frontend/builder/value_folder.h"
#include "compiler/frontend/import_options.h"
#include "compiler/frontend/imported_model.h"
#include "ops/term.h"

namespace ingot::frontend {

using Value = mlir::Value;
using Values = std::vector<Value>;

// What batch normalisation and dropout do, and what they add to a training step.
struct Behaviour {
  enum class Mode : uint8_t { kAsWritten, kInference, kTraining };
  Mode mode = Mode::kAsWritten;
  // The i64 scalars that make random numbers differ between calls: for nodes with no `seed`
  // attribute, and for those with one. They belong to the main function, so a body captures them.
  Value seed;
  Value call_number;
  // The running statistics that training updates, each with its next value once that is known.
  llvm::DenseMap<Value, Value> statistics;
  // Whether a running variance divides by n - 1, as PyTorch's does, and not by n.
  bool has_unbiased_variance = false;
  // Set in the main function of a graph that a loss is taken from.
  std::optional<OpenValues> open;
};

class Builder : public GraphBuilder {
 public:
  // The options' SizeRule is not kBoth. `findings` gathers what all passes find.
  Builder(mlir::MLIRContext& context, DimSolver& solver, Weights& weights,
          const ImportOptions& options, SizeFindings& findings)
      : GraphBuilder(mlir::UnknownLoc::get(&context), &context),
        solver_(solver),
        options_(options),
        findings_(findings),
        weights_(weights),
        folder_(weights) {}

  const ImportOptions& options() const { return options_; }
  ValueFolder& folder() { return folder_; }
  DimSolver& solver() { return solver_; }
  Behaviour& behaviour() { return behaviour_; }

  // The same tensor for use in this function, wherever it was built.
  virtual Value Capture(Value value) { return value; }
  // Of the loops around this function, outermost first.
  virtual Shape counters() { return {}; }
  // Whether an input of the model is one that the context keeps between calls.
  void MarkState(Value input) { states_.insert(input); }
  bool IsState(Value value) const { return states_.contains(value); }
  // A name for a symbol or a function of the current node, which is the same in each pass.
  std::string UniqueName(std::string_view what);
  // Counts from 0 how often nodes of the current one's name have asked for `what`.
  int64_t NextOccurrence(std::string_view what);

  // The value of one integer as a size: an expression if the inputs' shapes decide it, and
  // otherwise a new symbol that is read at run time. A value outside [0, most] is an error.
  Dim SizeOf(Value scalar, int64_t most = kDefaultDimBound);
  // The same for each element of a tensor, of which there must be a fixed number.
  Shape SizesOf(Value tensor, int64_t most = kDefaultDimBound);
  // The same for integers from which sizes are computed, such as axes and the ends of a slice. One
  // that is read is clamped to what a size can reach, of either sign. What is computed from these
  // passes through Resolved before it enters a type.
  Dim IntegerOf(Value scalar);
  Shape IntegersOf(Value tensor);
  // Such an integer with the value of an expression. A value outside `bounds` is an error.
  Dim NewInteger(std::string_view what, Dim::Range bounds, const Dim& value);
  // Whether the expression mentions one of these integers that has its value at run time.
  bool IsUnresolved(const Dim& dim) const;
  // A size itself, or a new symbol with its value if it is unresolved.
  Dim Resolved(const Dim& size);
  // Each of them resolved, and checked to be possible as a size.
  Shape AsShape(Dims sizes);
  // A new symbol for a size that is not constant, so that expressions built on it stay short.
  Dim Abbreviated(const Dim& size);
  // count / part, which has to be whole.
  Dim Quotient(const Dim& count, const Dim& part);
  // As Abbreviated, with given bounds. A value outside them is an error.
  Dim NewSize(Dim::Range bounds, const Dim& size);
  // The steps of SizeOf: a symbol to bind, its binding, and the size that the solver makes of it.
  Dim NewSymbol(Dim::Range bounds) { return NewSymbol(UniqueName("size"), bounds); }
  void Assign(const Dim& symbol, Value scalar);
  Dim Settle(const Dim& symbol);

  // A new argument of the function, for one of the open values.
  Term AddOpenValue(ElementType type, const Shape& shape);
  // As GraphBuilder's. Before a loss, they keep a reduction over a batch of one, which shows that
  // the model would mix the samples of a larger one.
  Value Reduce(Fn fn, Value input, Axes axes, bool mean = false);
  Value ReduceInPlace(Fn fn, Value input, Axes axes, bool mean = false);

  // A constant if the tensor is small and no parameter of the model, and otherwise a weight.
  Value Stored(std::string name, const HostTensor& tensor);
  // The i64 vector of these values.
  Value Vector(Dims dims);

  // These rule out inputs for which the relation fails: through the solver if it can, and otherwise
  // by a check at run time. Unify returns the simpler of the two sizes.
  Dim Unify(const Dim& a, const Dim& b);
  void RequireAtMost(const Dim& a, const Dim& b);
  // Has each run check what the import assumes. `need` follows "needs" in the error.
  void RequireZero(const Dim& dim, std::string_view need);
  // The same where some tensor would otherwise have another rank.
  void RequireZeroForRank(const Dim& dim, std::string_view need);

  // The same tensor, whose sizes have to equal those of `shape`, with those sizes in its type.
  Value Conform(Value input, const Shape& shape);
  // Reshape and Broadcast, and Map with its broadcasting. The SizeRule decides whether a dynamic
  // size may turn out to be 1, and then broadcast.
  Value Regroup(Value input, const Shape& shape);
  Shape BroadcastShape(Dims a, Dims b);
  Value Stretch(Value input, const Shape& shape);
  Value Combine(Fn fn, llvm::ArrayRef<Value> operands) override;
  // Concat, for parts whose other sizes have to be equal.
  Value Append(Values parts, int64_t axis);

  Values Cut(Value input, int64_t axis, const Shape& sizes);
  // input[position], which the caller keeps inside the first axis.
  Value Row(Value input, const Dim& position);
  Value RemoveAxis(Value input, int64_t axis);
  // Makes one axis of all from `axis` on.
  Value MergeAxesFrom(Value input, int64_t axis);
  // Reshapes a vector to `rank` axes, of which it fills `axis`.
  Value Along(Value vector, int64_t axis, int64_t rank);
  // Each element's position on `axis`, for a tensor of `shape`.
  Value Coordinates(const Shape& shape, int64_t axis);
  // The indices for a gather or a scatter from axis 0, in which each element of `positions` moves
  // along `axis` only.
  Values IndicesAlong(Value positions, int64_t axis);
  // Indices into an axis of `size` of which a negative one is out of range, where a gather or a
  // scatter would count it from the end.
  Value WithoutWrapping(Value indices, const Dim& size);
  // The positions at which a boolean vector is true.
  Value PositionsOf(Value mask);
  // The first or last position of the extreme on `axis`, which stays. NaN is extreme, as in NumPy.
  Value PositionOfExtreme(Fn extreme, Term x, int64_t axis, bool last = false);

 protected:
  // For a function that `outer` calls.
  Builder(Builder& outer, DimSolver& solver)
      : GraphBuilder(outer.getLoc(), outer.getContext()),
        solver_(solver),
        options_(outer.options_),
        findings_(outer.findings_),
        weights_(outer.weights_),
        folder_(outer.weights_),
        name_counts_(outer.name_counts_) {
    behaviour_.seed = outer.behaviour_.seed;
    behaviour_.call_number = outer.behaviour_.call_number;
  }

 private:
  void Refuse(const Status& reason) override;
  std::string QualifiedName(std::string_view what) const;
  std::string NodeName() const;
  bool IsUnit(const Dim& size) const;
  bool MayBroadcast(const Dim& size, const Dim& other);
  Dim JointSize(const Dim& a, const Dim& b);
  Value RepeatIfUnit(Value input, int64_t axis, const Dim& size);
  Dim NewSymbol(const std::string& name, Dim::Range bounds);
  Values Scalars(Value list);
  Dim DeclareInteger(std::string_view what, Dim::Range bounds);

  DimSolver& solver_;
  const ImportOptions& options_;
  SizeFindings& findings_;
  Weights& weights_;
  ValueFolder folder_;
  Behaviour behaviour_;
  llvm::DenseSet<Value> states_;
  std::set<std::pair<Dim, Dim>> unified_;
  llvm::DenseMap<Value, Dim> integers_;  // The symbols of those that IntegerOf has read.
  std::set<Dim> unresolved_;
  // Sets of dynamic sizes that broadcast to one, in both directions.
  std::map<std::set<Dim>, Dim> joint_sizes_;
  std::map<Dim, std::set<Dim>> joined_sizes_;
  std::shared_ptr<std::map<std::string, int64_t>> name_counts_ =
      std::make_shared<std::map<std::string, int64_t>>();
};

bool AreDifferentConstants(const Dim& a, const Dim& b);

// Removes from both shapes the sizes that they have in common, zeros apart.
void CancelSharedSizes(Shape& a, Shape& b);

// Rejects a shape that is beyond the importer's limits.
void CheckShape(Dims shape);

// Parts of size `chunk`, except for the last, which has what is left.
Shape Chunks(const Dim& total, const Dim& chunk, int64_t count);

// The vector of these elements.
template <typename T>
HostTensor ListTensor(ElementType type, const std::vector<T>& list) {
  HostTensor tensor(type, {std::ssize(list)});
  for (int64_t i = 0; i < std::ssize(list); ++i) tensor.Set(i, list[i]);
  return tensor;
}

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_BUILDER_H_
