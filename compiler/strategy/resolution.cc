// A tuple gives counts, and not which ranks they stand for. Each count takes the next free digits
// of the mesh, unless the node's own operations have already carried digits to its axis: the rows
// of a product's second factor get those of the first one's columns. So ((a,b),(b,c)) lays the
// ranks out as the matrix [a,b,c], as MindSpore does, and whatever digits are left repeat the work.

#include "compiler/strategy/resolution.h"

#include "base/option.h"
#include "base/text/join.h"
#include "base/text/units.h"
#include "compiler/passes/sharding/layout_text.h"
#include "compiler/passes/sharding/propagation.h"

namespace ingot::sharding {
namespace {

using NodeId = Plan::NodeId;

std::string Suggestion(const std::string& name, llvm::ArrayRef<std::string> known) {
  if (known.empty()) return "";
  const auto distance = [&](const std::string& other) {
    const llvm::StringRef candidate(other);
    return std::pair(!candidate.contains_insensitive(name),
                     candidate.edit_distance_insensitive(name));
  };
  return std::format("; did you mean '{}'?", std::ranges::min(known, {}, distance));
}

// Whether a mark is on one of its node's inputs, and which input or output that is.
std::pair<bool, int64_t> SideOf(MarkOp mark) {
  const bool is_input = mark.getPosition() < mark.getInputs();
  return {is_input, mark.getPosition() - (is_input ? 0 : mark.getInputs())};
}

// A word for each axis, in order.
Result<std::vector<std::string>> WordsFor(const Slicing& slicing, Dims shape) {
  const int64_t rank = std::ssize(shape);
  if (slicing.lists_all_axes && std::ssize(slicing.words) != rank) {
    return BadInput("it is {}, with {} axes, but the strategy gives {} counts", ToString(shape),
                    rank, slicing.words.size());
  }
  std::vector<std::string> words(rank, "1");
  for (const auto& [axis, word] : slicing.words) {
    if (axis < -rank || axis >= rank)
      return BadInput("it is {}, with no axis {}", ToString(shape), axis);
    words[axis < 0 ? axis + rank : axis] = word;
  }
  return words;
}

// Hands out the digits of a mesh to the axes of one node or tensor.
class Dealer {
 public:
  Dealer(const Mesh& mesh, Dim batch) : mesh_(mesh), batch_(std::move(batch)) {}

  // Cuts the axes whose words are no counts, and gives the counts, with 0 for those.
  Result<Sizes> CutNamed(const Slicing& slicing, Dims shape, Layout& layout) {
    INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> words, WordsFor(slicing, shape));
    Sizes counts(words.size());
    for (int64_t axis = 0; axis < std::ssize(words); ++axis) {
      if (llvm::StringRef(words[axis]).getAsInteger(10, counts[axis])) {
        INGOT_RETURN_IF_ERROR(ParseAxis(words[axis], axis, shape[axis], mesh_, batch_, layout));
      } else if (counts[axis] < 1) {
        return BadInput("an axis cannot have {} slices", counts[axis]);
      }
    }
    taken_ |= layout.digits();
    return counts;
  }

  // An axis that runs out of positions leaves the last of its digits idle.
  Result<std::vector<DigitId>> CutBlocks(int64_t count, int64_t axis, const Dim& size,
                                         Layout& layout) {
    INGOT_ASSIGN_OR_RETURN(std::vector<DigitId> digits, Deal(count));
    for (const DigitId digit : digits) {
      if (const auto cut = layout.NextCut(axis, size, mesh_, digit, batch_)) layout.Add(*cut);
    }
    return digits;
  }

 private:
  Result<std::vector<DigitId>> Deal(int64_t count) {
    dealt_.push_back(count);
    const auto is_free = [&](DigitId digit) { return (taken_ >> digit & 1) == 0; };
    std::vector<DigitId> digits;
    // An axis of the mesh that has just this size is surely meant.
    for (const MeshAxis& axis : mesh_.axes()) {
      const std::vector<DigitId> own = *mesh_.DigitsNamed(axis.name);
      if (digits.empty() && axis.size == count && llvm::all_of(own, is_free)) digits = own;
    }
    for (const DigitId digit : llvm::seq(mesh_.digits().size())) {
      const int64_t rest = count / mesh_.GroupSize(digits);
      if (is_free(digit) && rest % mesh_.digits()[digit].radix == 0) digits.push_back(digit);
    }
    for (const DigitId digit : digits) taken_ |= 1U << digit;
    if (mesh_.GroupSize(digits) == count) return digits;
    const int64_t slices = Product(Shape(dealt_.begin(), dealt_.end())).constant();
    return BadInput("it asks for {}{} slices, {} the mesh's {} devices",
                    dealt_.size() > 1 ? Join(dealt_, " x ") + " = " : "", slices,
                    slices > mesh_.ranks() ? "more than" : "which cannot be laid out on",
                    mesh_.ranks());
  }

  const Mesh& mesh_;
  Dim batch_;
  DigitSet taken_ = 0;
  Sizes dealt_;
};

// Works in a plan whose nodes are all fixed, but for those of the model's node at hand.
class NodeResolver {
 public:
  NodeResolver(Plan& plan, std::vector<NodeId> operations, const NodeRequest& request)
      : plan_(plan),
        operations_(std::move(operations)),
        request_(request),
        dealer_(plan.mesh(), plan.batch()) {
    for (const NodeId id : operations_) plan_[id].is_fixed = false;
  }

  ~NodeResolver() {
    for (const NodeId id : operations_) {
      plan_[id].is_fixed = true;
      plan_[id].division.factors = {};
    }
  }

  Status Resolve(Strategy& strategy) {
    INGOT_RETURN_IF_ERROR(ReadWords());
    for (Tensor& tensor : tensors_) {
      for (int64_t axis = 0; axis < std::ssize(tensor.counts); ++axis) {
        INGOT_RETURN_IF_ERROR(CutAxis(tensor, axis));
      }
    }
    for (Tensor& tensor : tensors_) {
      for (int64_t axis = 0; axis < std::ssize(tensor.counts); ++axis) {
        INGOT_RETURN_IF_ERROR(CheckAgreement(tensor, axis));
      }
      strategy.marks[{tensor.mark.getNode().str(), tensor.mark.getPosition()}] = tensor.layout;
    }
    return {};
  }

  // Whether one of the node's operations cannot work on what it is given.
  bool Gathers() const {
    return llvm::any_of(operations_, [&](NodeId id) {
      return !mlir::isa<MarkOp>(plan_[id].op) &&
             llvm::any_of(plan_[id].in, [&](const Plan::Edge& edge) {
               return (plan_[edge.from].division.LayoutOf(kResult).digits() &
                       ~plan_[id].division.factors.digits()) != 0;
             });
    });
  }

 private:
  struct Tensor {
    std::string Name() {
      const auto [is_input, position] = SideOf(mark);
      return std::format("{} {}", is_input ? "input" : "output", position);
    }

    NodeId id;
    MarkOp mark;
    Sizes counts;
    Layout layout;
  };

  // The axis for which a digit was dealt.
  struct Origin {
    Tensor* tensor;
    int64_t axis;
  };

  Status ReadWords() {
    for (const NodeId id : operations_) {
      auto mark = mlir::dyn_cast<MarkOp>(plan_[id].op);
      if (!mark) continue;
      Tensor tensor{id, mark};
      const auto inputs = static_cast<int64_t>(mark.getInputs());
      const auto [is_input, position] = SideOf(mark);
      const std::map<int64_t, Slicing>& side = is_input ? request_.inputs : request_.outputs;
      const auto slicing = side.find(position);
      // A bias, a shape and the like need no tuple.
      const bool is_missed = is_input && slicing == side.end() && RankOf(mark) > 1;
      if (request_.lists_all_inputs && (is_missed || std::ssize(request_.inputs) > inputs)) {
        return BadInput("it has {}, and the strategy has tuples for {}",
                        FormatCount(inputs, "input"), request_.inputs.size());
      }
      if (slicing == side.end()) continue;
      const Result<Sizes> counts = dealer_.CutNamed(slicing->second, ShapeOf(mark), tensor.layout);
      if (!counts.ok()) return counts.status().At(tensor.Name());
      tensor.counts = *counts;
      tensors_.push_back(std::move(tensor));
    }
    return {};
  }

  Status CutAxis(Tensor& tensor, int64_t axis) {
    if (tensor.counts[axis] <= 1) return {};
    Division& division = plan_[tensor.id].division;
    if (const Cuts carried = division.factors.Along(axis); !carried.empty()) {
      for (const Cut& cut : carried) tensor.layout.Add(cut);
      return {};
    }
    INGOT_ASSIGN_OR_RETURN(
        const std::vector<DigitId> digits,
        dealer_.CutBlocks(tensor.counts[axis], axis, ShapeOf(tensor.mark)[axis], tensor.layout));
    division.Follow(kResult, tensor.layout);
    for (const DigitId digit : digits) {
      origins_[digit] = {&tensor, axis};
      Spread(plan_, std::span(&tensor.id, 1), digit);
    }
    return {};
  }

  Status CheckAgreement(Tensor& tensor, int64_t axis) const {
    const Cuts cuts = plan_[tensor.id].division.factors.Along(axis);
    if (cuts.empty() || tensor.counts[axis] == 0) return {};
    const auto [other, other_axis] = origins_.at(cuts.front().digit);
    const int64_t count = tensor.counts[axis];
    // A reshape may join the slices of several axes.
    if (count == other->counts[other_axis] || count == plan_.mesh().GroupSize(DigitsOf(cuts)))
      return {};
    const auto sums = [&](NodeId id) {
      return (plan_[id].division.DigitsWith(Division::Role::kSummed) >> cuts.front().digit & 1) !=
             0;
    };
    return BadInput(
        "the {} dimensions disagree: axis {} of {} has {} slices, and axis {} of {} has {}",
        llvm::any_of(operations_, sums) ? "contracted" : "matching", other_axis, other->Name(),
        other->counts[other_axis], axis, tensor.Name(), count);
  }

  Plan& plan_;
  std::vector<NodeId> operations_;
  const NodeRequest& request_;
  Dealer dealer_;
  std::vector<Tensor> tensors_;
  std::map<DigitId, Origin> origins_;
};

Status CheckNames(const Request& request, const Subject& subject) {
  for (const NodeRequest& node : request.nodes) {
    if (llvm::any_of(subject.nodes, [&](const std::string& name) { return node.Matches(name); }))
      continue;
    return BadInput("{}: the model has no node '{}'{}", node.source, node.pattern,
                    Suggestion(node.pattern, llvm::to_vector_of<std::string, 0>(subject.nodes)));
  }
  for (const auto& [name, slicing] : request.tensors) {
    if (subject.tensors.contains(name)) continue;
    const auto known = llvm::to_vector_of<std::string, 0>(llvm::make_first_range(subject.tensors));
    return BadInput("{}: there is no input or trained tensor '{}'{}", Option("strategy"), name,
                    Suggestion(name, known));
  }
  return {};
}

Result<Layout> ResolveTensor(const Slicing& slicing, Dims shape, const Plan& plan) {
  Dealer dealer(plan.mesh(), plan.batch());
  Layout layout;
  INGOT_ASSIGN_OR_RETURN(const Sizes counts, dealer.CutNamed(slicing, shape, layout));
  for (int64_t axis = 0; axis < std::ssize(counts); ++axis) {
    if (counts[axis] <= 1) continue;
    INGOT_RETURN_IF_ERROR(dealer.CutBlocks(counts[axis], axis, shape[axis], layout).status());
  }
  return layout;
}

mlir::func::FuncOp PredictOf(const Subject& subject) {
  return mlir::ModuleOp(subject.module).lookupSymbol<mlir::func::FuncOp>(kPredictFunction);
}

Slicing ToSlicing(Dims shape, const Layout& layout, const Plan& plan) {
  Slicing slicing;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const Cuts cuts = layout.Along(axis);
    const std::string names = plan.mesh().NameOf(DigitsOf(cuts));
    Layout blocks;
    const bool is_blocks =
        ParseAxis(names, axis, shape[axis], plan.mesh(), plan.batch(), blocks).ok() &&
        blocks.cuts() == cuts;
    slicing.words[axis] = cuts.empty() ? "1"
                          : is_blocks  ? names
                                       : AxisText(shape[axis], cuts, plan.mesh());
  }
  return slicing;
}

}  // namespace

Status Resolve(const Request& request, const Subject& subject, Strategy& strategy,
               std::vector<std::string>& warnings) {
  INGOT_RETURN_IF_ERROR(CheckNames(request, subject));
  Plan plan(PredictOf(subject), strategy.mesh);
  std::map<std::string, std::vector<NodeId>> operations;
  for (const NodeId id : plan.ids()) {
    plan[id].is_fixed = true;
    if (plan[id].op == nullptr) continue;
    for (const std::string& name : NodeNames(plan[id].op->getLoc())) operations[name].push_back(id);
  }
  std::vector<std::string> gathering;
  std::vector<std::string> unreached;
  for (const std::string& name : subject.nodes) {
    const NodeRequest* asked = request.For(name);
    if (asked == nullptr) continue;
    if (!operations.contains(name)) unreached.push_back(name);
    NodeResolver resolver(plan, operations[name], *asked);
    INGOT_RETURN_IF_ERROR(
        resolver.Resolve(strategy).At(std::format("{}: node '{}'", asked->source, name)));
    if (resolver.Gathers()) gathering.push_back(name);
  }
  if (!gathering.empty()) {
    warnings.push_back(
        "these nodes cannot work on the slices that they are given, and gather them first: " +
        QuoteFirstFew(gathering));
  }
  if (!unreached.empty()) {
    warnings.push_back("these nodes lie in a branch or a loop, which runs whole on each rank: " +
                       QuoteFirstFew(unreached));
  }

  for (const auto& [name, slicing] : request.tensors) {
    const auto& [shape, parameter] = subject.tensors.at(name);
    const Result<Layout> layout = ResolveTensor(slicing, shape, plan);
    if (!layout.ok())
      return layout.status().At(std::format("{}: tensor '{}'", Option("strategy"), name));
    (parameter ? strategy.parameters[*parameter] : strategy.inputs[name]) = *layout;
  }
  return {};
}

Request Describe(const Strategy& strategy, const Subject& subject) {
  const Plan plan(PredictOf(subject), strategy.mesh);
  Request request{.mesh = strategy.mesh};
  for (MarkOp mark : plan.function().getOps<MarkOp>()) {
    const std::string node = mark.getNode().str();
    const auto layout = strategy.marks.find({node, mark.getPosition()});
    if (layout == strategy.marks.end()) continue;
    if (request.nodes.empty() || request.nodes.back().pattern != node)
      request.nodes.push_back({"", node});
    const auto [is_input, position] = SideOf(mark);
    (is_input ? request.nodes.back().inputs : request.nodes.back().outputs)[position] =
        ToSlicing(ShapeOf(mark), layout->second, plan);
  }
  for (const auto& [name, tensor] : subject.tensors) {
    const auto& [shape, parameter] = tensor;
    if (parameter ? strategy.parameters.contains(*parameter) : strategy.inputs.contains(name)) {
      const Layout& layout =
          parameter ? strategy.parameters.at(*parameter) : strategy.inputs.at(name);
      request.tensors[name] = ToSlicing(shape, layout, plan);
    }
  }
  return request;
}

}  // namespace ingot::sharding
