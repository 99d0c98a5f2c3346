// A tuple gives counts, and not which ranks they stand for. Each count takes the next free sub-axes
// of the mesh, unless the node's own operations have already carried sub-axes to its axis: the rows
// of a matmul's second factor get those of the first one's columns. So ((a,b),(b,c)) lays the
// ranks out as the matrix [a,b,c], as MindSpore does, and whatever sub-axes are left repeat the
// work.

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

// Hands out the sub-axes of a mesh to the axes of one node or tensor.
class SubAxisAllocator {
 public:
  SubAxisAllocator(const Mesh& mesh, Dim batch) : mesh_(mesh), batch_(std::move(batch)) {}

  // Splits the axes whose words are no counts, and gives the counts, with 0 for those.
  Result<Sizes> SplitNamed(const Slicing& slicing, Dims shape, Layout& layout) {
    INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> words, WordsFor(slicing, shape));
    Sizes counts(words.size());
    for (int64_t axis = 0; axis < std::ssize(words); ++axis) {
      if (llvm::StringRef(words[axis]).getAsInteger(10, counts[axis])) {
        INGOT_RETURN_IF_ERROR(ParseAxis(words[axis], axis, shape[axis], mesh_, batch_, layout));
      } else if (counts[axis] < 1) {
        return BadInput("an axis cannot have {} slices", counts[axis]);
      }
    }
    taken_ |= layout.sub_axes();
    return counts;
  }

  // An axis that runs out of positions leaves the last of its sub-axes idle.
  Result<std::vector<SubAxisId>> SplitBlocks(int64_t count, int64_t axis, const Dim& size,
                                             Layout& layout) {
    INGOT_ASSIGN_OR_RETURN(std::vector<SubAxisId> sub_axes, Allocate(count));
    for (const SubAxisId sub_axis : sub_axes) {
      if (const auto split = layout.NextSplit(axis, size, mesh_, sub_axis, batch_))
        layout.Add(*split);
    }
    return sub_axes;
  }

 private:
  Result<std::vector<SubAxisId>> Allocate(int64_t count) {
    allocated_.push_back(count);
    const auto is_free = [&](SubAxisId sub_axis) { return (taken_ >> sub_axis & 1) == 0; };
    std::vector<SubAxisId> sub_axes;
    // An axis of the mesh that has just this size is surely meant.
    for (const MeshAxis& axis : mesh_.axes()) {
      const std::vector<SubAxisId> own = *mesh_.SubAxesNamed(axis.name);
      if (sub_axes.empty() && axis.size == count && llvm::all_of(own, is_free)) sub_axes = own;
    }
    for (const SubAxisId sub_axis : llvm::seq(mesh_.sub_axes().size())) {
      const int64_t rest = count / mesh_.GroupSize(sub_axes);
      if (is_free(sub_axis) && rest % mesh_.sub_axes()[sub_axis].radix == 0)
        sub_axes.push_back(sub_axis);
    }
    for (const SubAxisId sub_axis : sub_axes) taken_ |= 1U << sub_axis;
    if (mesh_.GroupSize(sub_axes) == count) return sub_axes;
    const int64_t slices = Product(Shape(allocated_.begin(), allocated_.end())).constant();
    return BadInput("it asks for {}{} slices, {} the mesh's {} devices",
                    allocated_.size() > 1 ? Join(allocated_, " x ") + " = " : "", slices,
                    slices > mesh_.ranks() ? "more than" : "which cannot be laid out on",
                    mesh_.ranks());
  }

  const Mesh& mesh_;
  Dim batch_;
  SubAxisSet taken_ = 0;
  Sizes allocated_;
};

// Works in a plan whose nodes are all fixed, except for those of the model's node at hand.
class NodeResolver {
 public:
  NodeResolver(Plan& plan, std::vector<NodeId> operations, const NodeRequest& request)
      : plan_(plan),
        operations_(std::move(operations)),
        request_(request),
        allocator_(plan.mesh(), plan.batch()) {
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
        INGOT_RETURN_IF_ERROR(SplitAxis(tensor, axis));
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
               return (plan_[edge.from].division.LayoutOf(kResult).sub_axes() &
                       ~plan_[id].division.factors.sub_axes()) != 0;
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

  // The axis for which a sub-axis was allocated.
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
      const Result<Sizes> counts =
          allocator_.SplitNamed(slicing->second, ShapeOf(mark), tensor.layout);
      if (!counts.ok()) return counts.status().At(tensor.Name());
      tensor.counts = *counts;
      tensors_.push_back(std::move(tensor));
    }
    return {};
  }

  Status SplitAxis(Tensor& tensor, int64_t axis) {
    if (tensor.counts[axis] <= 1) return {};
    Division& division = plan_[tensor.id].division;
    if (const Splits carried = division.factors.Along(axis); !carried.empty()) {
      for (const Split& split : carried) tensor.layout.Add(split);
      return {};
    }
    INGOT_ASSIGN_OR_RETURN(const std::vector<SubAxisId> sub_axes,
                           allocator_.SplitBlocks(tensor.counts[axis], axis,
                                                  ShapeOf(tensor.mark)[axis], tensor.layout));
    division.Follow(kResult, tensor.layout);
    for (const SubAxisId sub_axis : sub_axes) {
      origins_[sub_axis] = {&tensor, axis};
      Spread(plan_, std::span(&tensor.id, 1), sub_axis);
    }
    return {};
  }

  Status CheckAgreement(Tensor& tensor, int64_t axis) const {
    const Splits splits = plan_[tensor.id].division.factors.Along(axis);
    if (splits.empty() || tensor.counts[axis] == 0) return {};
    const auto [other, other_axis] = origins_.at(splits.front().sub_axis);
    const int64_t count = tensor.counts[axis];
    // A reshape may join the slices of several axes.
    if (count == other->counts[other_axis] || count == plan_.mesh().GroupSize(SubAxesOf(splits)))
      return {};
    const auto sums = [&](NodeId id) {
      return (plan_[id].division.SubAxesWith(Division::Role::kSummed) >> splits.front().sub_axis &
              1) != 0;
    };
    return BadInput(
        "the {} dimensions disagree: axis {} of {} has {} slices, and axis {} of {} has {}",
        llvm::any_of(operations_, sums) ? "contracted" : "matching", other_axis, other->Name(),
        other->counts[other_axis], axis, tensor.Name(), count);
  }

  Plan& plan_;
  std::vector<NodeId> operations_;
  const NodeRequest& request_;
  SubAxisAllocator allocator_;
  std::vector<Tensor> tensors_;
  std::map<SubAxisId, Origin> origins_;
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
  SubAxisAllocator allocator(plan.mesh(), plan.batch());
  Layout layout;
  INGOT_ASSIGN_OR_RETURN(const Sizes counts, allocator.SplitNamed(slicing, shape, layout));
  for (int64_t axis = 0; axis < std::ssize(counts); ++axis) {
    if (counts[axis] <= 1) continue;
    INGOT_RETURN_IF_ERROR(allocator.SplitBlocks(counts[axis], axis, shape[axis], layout).status());
  }
  return layout;
}

mlir::func::FuncOp PredictOf(const Subject& subject) {
  return mlir::ModuleOp(subject.module).lookupSymbol<mlir::func::FuncOp>(kPredictFunction);
}

Slicing ToSlicing(Dims shape, const Layout& layout, const Plan& plan) {
  Slicing slicing;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const Splits splits = layout.Along(axis);
    const std::string names = plan.mesh().NameOf(SubAxesOf(splits));
    Layout blocks;
    const bool is_blocks =
        ParseAxis(names, axis, shape[axis], plan.mesh(), plan.batch(), blocks).ok() &&
        blocks.splits() == splits;
    slicing.words[axis] = splits.empty() ? "1"
                          : is_blocks    ? names
                                         : AxisText(shape[axis], splits, plan.mesh());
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
