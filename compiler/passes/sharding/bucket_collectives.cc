// Sends small all-reduces together, since each costs a round trip however little it carries.
//
// Going through the function, an all-reduce joins an open bucket, and element-wise work on its
// result is put off. The bucket goes when it is full, or when heavier work needs a member.
// Gradients, which only the optimiser reads, have buckets of their own, so that no layer's
// statistics wait for them.

#include <map>
#include <set>
#include <tuple>

#include "compiler/passes/passes.h"
#include "ops/graph_builder.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

// From this size on, the copy into a bucket costs more than the round trip that it saves.
constexpr int64_t kLargestMemberBytes = 256 << 10;
constexpr int64_t kFullBytes = 1 << 20;
// Keeps the kernel that fills a bucket small.
constexpr size_t kMostMembers = 16;

// The operations that something other than element-wise work and collectives waits for.
llvm::DenseSet<Operation*> FindPressing(mlir::func::FuncOp function) {
  llvm::DenseSet<Operation*> pressing;
  for (Operation& op : llvm::reverse(function.front().without_terminator())) {
    const auto is_pressing = [&](Operation* user) { return pressing.contains(user); };
    if (!(IsPointwise(&op) || mlir::isa<CollectiveOp>(op)) ||
        llvm::any_of(op.getUsers(), is_pressing)) {
      pressing.insert(&op);
    }
  }
  return pressing;
}

void Merge(const std::vector<CollectiveOp>& members, Operation* before) {
  CollectiveOp first = members.front();
  if (members.size() == 1) return first->moveBefore(before);
  GraphBuilder graph(before);
  graph.setLoc(
      graph.getFusedLoc(llvm::map_to_vector(members, [](auto op) { return op.getLoc(); })));
  const auto parts = llvm::map_to_vector(members, [&](CollectiveOp op) {
    return graph.Reshape(op.getInput(), {Product(ShapeOf(op))});
  });
  const Value terms = graph.Concat(parts, 0);
  const Value sums = graph.create<CollectiveOp>(
      terms.getType(), Exchange::kAllReduce, terms, first.getSubAxesAttr(), nullptr,
      std::format("a bucket of {}; in the first, {}", members.size(), first.getCause().str()));
  Dim start = 0;
  for (CollectiveOp op : members) {
    const Dim size = Product(ShapeOf(op));
    graph.setLoc(op.getLoc());
    op.replaceAllUsesWith(graph.Reshape(graph.SliceAxis(sums, 0, start, size), ShapeOf(op)));
    start = start + size;
  }
}

class Bucketer {
 public:
  explicit Bucketer(mlir::func::FuncOp function) : pressing_(FindPressing(function)) {}

  void Visit(Operation* op) {
    std::set<Key> awaited;
    for (const Value operand : op->getOperands())
      awaited.merge(waits_.lookup(operand.getDefiningOp()));
    if (IsPointwise(op)) {
      if (awaited.empty()) return;
      waits_[op] = awaited;
      return put_off_.push_back(op);
    }
    if (MayBindSymbols(op) || op->hasTrait<mlir::OpTrait::IsTerminator>()) {
      for (const auto& [key, bucket] : buckets_) awaited.insert(key);
    }
    for (const Key& key : awaited) Send(key, op);

    auto sum = mlir::dyn_cast<CollectiveOp>(op);
    if (!sum || sum.getKind() != Exchange::kAllReduce || !IsStaticOnRank(ShapeOf(sum)) ||
        BytesOf(sum).range().max > kLargestMemberBytes) {
      return;
    }
    const Key key{sum.getSubAxes().vec(), ElementOf(sum), pressing_.contains(op)};
    Bucket& bucket = buckets_[key];
    bucket.members.push_back(sum);
    bucket.bytes += BytesOf(sum).range().max;
    waits_[op] = {key};
    if (bucket.bytes >= kFullBytes || bucket.members.size() == kMostMembers) {
      Send(key, op->getNextNode());
    }
  }

 private:
  using Key = std::tuple<Sizes, ElementType, bool>;

  struct Bucket {
    std::vector<CollectiveOp> members;
    int64_t bytes = 0;
  };

  void Send(const Key& key, Operation* before) {
    const std::vector<CollectiveOp> members = buckets_.extract(key).mapped().members;
    Merge(members, before);
    for (const CollectiveOp member : members) waits_.erase(member);
    std::erase_if(put_off_, [&](Operation* op) {
      waits_[op].erase(key);
      if (waits_[op].empty()) op->moveBefore(before);
      return waits_[op].empty();
    });
  }

  llvm::DenseSet<Operation*> pressing_;
  std::map<Key, Bucket> buckets_;
  llvm::DenseMap<Operation*, std::set<Key>> waits_;  // For which open buckets.
  std::vector<Operation*> put_off_;
};

}  // namespace

#define GEN_PASS_DEF_BUCKETCOLLECTIVES
#include "compiler/passes/passes.h.inc"

struct BucketCollectivesPass : impl::BucketCollectivesBase<BucketCollectivesPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    if (function.getOps<CollectiveOp>().empty()) return;
    Bucketer bucketer(function);
    for (Operation* op : llvm::map_to_vector(function.front(), [](Operation& op) { return &op; })) {
      bucketer.Visit(op);
    }
  }
};

}  // namespace ingot
