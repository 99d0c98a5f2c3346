// Decision trees. A branch at each node would be mispredicted about every other time, so there is
// none: a step down loads a node and a feature, compares, and adds the outcome. Each step waits for
// the one before, so several walks go in step. They are several rows in one tree, or, for the rows
// that are left over, one row in several trees. A task takes its rows through one tree after
// another, which keeps that tree in the cache.

#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/functions.h"
#include "compiler/codegen/kernel_source.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cpu {
namespace {

// Trees take more walks, since their nodes come from further away.
constexpr int64_t kRowsInStep = 8;
constexpr int64_t kTreesInStep = 12;
constexpr int64_t kMostRowsPerTask = 128;
constexpr int64_t kLeastTasks = 16;
// Walks ask whether all are at a leaf after the first number of steps, and then after each second.
constexpr int64_t kFirstSteps = 8;
constexpr int64_t kFurtherSteps = 4;
constexpr int64_t kCyclesPerStep = 2;
constexpr int64_t kMostNodes = INT32_MAX;

// One row's way down one tree.
struct Walk {
  Dim row;
  Dim tree;
};

class Descent {
 public:
  Descent(Code& code, ForestOp op)
      : code_(code),
        op_(op),
        features_(ShapeOf(op.getInput())[1]),
        targets_(ShapeOf(op)[1]),
        width_(ShapeOf(op.getValues())[1]),
        result_(code.Buffer(op->getParentOp()->getNumOperands(), ElementOf(op))) {}

  void Clear(const Dim& first_row, const Dim& rows) {
    const Val identity = code_.Number(result_.type, ForestOp::Identity(op_.getFn()));
    code_.VectorLoop(rows * targets_, code_.target().Lanes(result_.type), [&](const Lanes& lanes) {
      code_.Store(code_.At(result_, first_row * targets_ + lanes.first),
                  identity.Spread(lanes.count), lanes.mask);
    });
  }

  void Run(llvm::ArrayRef<Walk> walks) {
    if (walks.empty()) return;
    State nodes;
    std::vector<Address> rows;
    Val depth = code_.Integer(0);
    for (const auto& [row, tree] : walks) {
      nodes.push_back(OfTree(tree, ForestOp::kRoot));
      rows.push_back(code_.At(Operand(op_.getInput()), row * features_));
      depth = AtLeast(depth, OfTree(tree, ForestOp::kDepth));
    }
    for (const auto [walk, leaf] : llvm::zip(walks, FindLeaves(nodes, rows, depth))) {
      Collect(walk, leaf);
    }
  }

 private:
  State FindLeaves(State nodes, llvm::ArrayRef<Address> rows, Val depth) {
    nodes.insert(nodes.end(), {depth, depth.Like(kFirstSteps)});
    State leaves = code_.While(nodes, [&](const State& carried) {
      const Val steps = AtMost(carried.end()[-2], carried.back());
      const Val left = carried.end()[-2] - steps;
      State next = code_.Loop(code_.Bind(steps, kFirstSteps + 1),
                              {carried.begin(), carried.end() - 2}, [&](const Dim&, State places) {
                                for (auto [place, row] : llvm::zip(places, rows)) {
                                  place = Step(place, row);
                                }
                                return places;
                              });
      const State goes_on = code_.If(
          Less(left.Like(0), left), [&] { return State{~AreLeaves(next)}; },
          [&] { return State{code_.Integer(0, ElementType::kBool)}; });
      next.insert(next.begin(), goes_on[0]);
      next.insert(next.end(), {left, left.Like(kFurtherSteps)});
      return next;
    });
    leaves.resize(rows.size());
    return leaves;
  }

  Val Step(Val node, Address row) {
    const Address words = Node(node);
    const Val feature = Widened(code_.Load(code_.At(words, ForestOp::kFeature)));
    const Val x = code_.Load(code_.At(row, code_.Bind(feature, features_)));
    const Val is_first =
        LessEqual(x * FloatAt(words, ForestOp::kScale), FloatAt(words, ForestOp::kThreshold));
    const Val child = Widened(code_.Load(code_.At(words, ForestOp::kChild)));
    return child + (~is_first).Convert<mlir::arith::ExtUIOp>(child.element());
  }

  Val AreLeaves(const State& nodes) {
    Val all = code_.Integer(1, ElementType::kBool);
    for (const Val node : nodes) all = all & IsNan(FloatAt(Node(node), ForestOp::kScale));
    return all;
  }

  void Collect(const Walk& walk, Val leaf) {
    const Val number = Widened(code_.Load(code_.At(Node(leaf), ForestOp::kThreshold)));
    const Address values = code_.At(Operand(op_.getValues()),
                                    code_.Bind(number, ShapeOf(op_.getValues())[0]) * width_);
    const Dim first = code_.Bind(OfTree(walk.tree, ForestOp::kFirstTarget), targets_ - width_ + 1);
    const Address sums = code_.At(result_, walk.row * targets_ + first);
    const auto combine = [&](const Dim& offset, int64_t lanes) {
      const Val sum = EmitFn(
          code_, op_.getFn(), sums.type,
          {code_.Load(code_.At(sums, offset), lanes), code_.Load(code_.At(values, offset), lanes)});
      code_.Store(code_.At(sums, offset), sum);
    };
    // Ever shorter vectors cover the rest. The next load could not take over from a masked store.
    const int64_t whole = code_.target().Lanes(sums.type);
    const int64_t width = width_.constant();
    code_.Loop(width / whole, [&](const Dim& i) { combine(i * whole, whole); });
    for (int64_t lanes = whole / 2; lanes > 0; lanes /= 2) {
      if ((width & lanes) != 0) combine(width & ~(2 * lanes - 1), lanes);
    }
  }

  Address Operand(mlir::Value value) {
    return code_.Buffer(mlir::cast<mlir::BlockArgument>(value).getArgNumber(), ElementOf(value));
  }

  Address Node(Val node) {
    return code_.At(Operand(op_.getNodes()), code_.Bind(node, kMostNodes) * ForestOp::kNodeColumns);
  }

  Val FloatAt(Address words, int64_t column) {
    return code_.Load({code_.At(words, column).pointer, ElementOf(op_.getInput())});
  }

  Val OfTree(const Dim& tree, int64_t column) {
    return Widened(
        code_.Load(code_.At(Operand(op_.getTrees()), tree * ForestOp::kTreeColumns + column)));
  }

  Val Widened(Val word) {
    const mlir::Type wide = code_.RegisterType(ElementType::kI64);
    return word.element() == wide ? word : word.Convert<mlir::arith::ExtSIOp>(wide);
  }

  Code& code_;
  ForestOp op_;
  Dim features_;
  Dim targets_;
  Dim width_;
  Address result_;
};

class ForestEmitter : public Emitter {
 public:
  explicit ForestEmitter(KernelOp kernel)
      : op_(mlir::cast<ForestOp>(AnchorsOf(kernel).front())),
        rows_(ShapeOf(op_)[0]),
        trees_(ShapeOf(op_.getTrees())[0].constant()),
        rows_per_task_(
            Min(FloorDiv(rows_, kLeastTasks * kRowsInStep) + 1, kMostRowsPerTask / kRowsInStep) *
            kRowsInStep),
        cycles_per_row_(static_cast<int64_t>(op_.getSteps()) * kCyclesPerStep +
                        trees_ * (CeilDiv(ShapeOf(op_.getValues())[1], 8) + 2)) {}

  Launch launch() const override {
    return {.tasks = CeilDiv(rows_, rows_per_task_), .cycles = rows_ * cycles_per_row_};
  }

  void EmitTask(Code& code, const Dim& task) override {
    Descent descent(code, op_);
    const Dim start = code.Let(task * rows_per_task_, rows_);
    const Dim count =
        code.Let(Min(rows_ - start, rows_per_task_), Min(rows_, kMostRowsPerTask) + 1);
    descent.Clear(start, count);
    const auto run = [&](int64_t walks, llvm::function_ref<Walk(int64_t)> walk) {
      descent.Run(llvm::map_to_vector(llvm::seq(walks), walk));
    };

    const Dim groups = FloorDiv(count, kRowsInStep);
    code.If(code.IsNonNegative(groups - 1), [&] {
      code.Loop(trees_, [&](const Dim& tree) {
        code.Loop(groups, [&](const Dim& group) {
          run(kRowsInStep, [&](int64_t i) { return Walk{start + group * kRowsInStep + i, tree}; });
        });
      });
    });
    code.Loop(Mod(count, kRowsInStep), [&](const Dim& rest) {
      const Dim row = code.Let(start + groups * kRowsInStep + rest, rows_);
      code.Loop(trees_ / kTreesInStep, [&](const Dim& group) {
        run(kTreesInStep, [&](int64_t i) { return Walk{row, group * kTreesInStep + i}; });
      });
      run(trees_ % kTreesInStep,
          [&](int64_t i) { return Walk{row, trees_ - trees_ % kTreesInStep + i}; });
    });
  }

 private:
  ForestOp op_;
  Dim rows_;
  int64_t trees_;
  Dim rows_per_task_;
  Dim cycles_per_row_;
};

}  // namespace

std::unique_ptr<Emitter> MakeForestEmitter(KernelOp kernel, const Target&) {
  return std::make_unique<ForestEmitter>(kernel);
}

}  // namespace ingot::cpu
