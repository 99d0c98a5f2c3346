// Runs a decoder's graph for one token on a flat run of tokens. passes.td has an example.

#include "compiler/passes/generation/paged_cache.h"
#include "compiler/passes/generation/token_run.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "formats/manifest/generation_abi.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;
using enum ElementType;

// The graph for one token.
struct Decoder {
  Value token;
  Value logits;
  Dim past;
  // The operations that append the token to a state, and the names of those states.
  llvm::DenseMap<Operation*, std::string> caches;
};

// A model of halves may take and return its cache in f32, which changes no value.
Value Uncast(Value tensor) {
  MapOp cast = DefiningMap(tensor, Fn::kCast);
  return cast && cast->hasOneUse() ? cast.getOperand(0) : tensor;
}

ConcatOp GrowthOf(mlir::BlockArgument state, Value next) {
  const bool may_cast = ElementOf(state) == kF32;
  auto concat = (may_cast ? Uncast(next) : next).getDefiningOp<ConcatOp>();
  if (!concat || concat.getNumOperands() != 2) return {};
  if ((concat.getResult() == next ? concat.getOperand(0) : Uncast(concat.getOperand(0))) != state)
    return {};
  const Shape& fresh = ShapeOf(concat.getOperand(1));
  const bool adds_one = IsStatic(fresh) && fresh[concat.getAxis()] == 1 &&
                        ShapeOf(state)[concat.getAxis()].AsSymbol() != nullptr;
  return adds_one && state.hasOneUse() && IsFloat(ElementOf(concat)) ? concat : ConcatOp();
}

Result<Decoder> Examine(FuncOp function) {
  Operation* results = function.front().getTerminator();
  Decoder decoder;
  decoder.logits = results->getOperand(0);
  for (const mlir::BlockArgument argument : function.getArguments()) {
    const std::string name = ArgumentName(function, argument.getArgNumber());
    const std::optional<unsigned> next = NextOf(function, argument.getArgNumber());
    if (!next) {
      if (decoder.token || ElementOf(argument) == kBool || IsFloat(ElementOf(argument)) ||
          Product(ShapeOf(argument)) != 1) {
        return BadInput("input '{}' is neither the token nor a KV cache", name);
      }
      decoder.token = argument;
      continue;
    }
    ConcatOp grown = GrowthOf(argument, results->getOperand(*next));
    if (grown && decoder.caches.empty()) decoder.past = ShapeOf(argument)[grown.getAxis()];
    if (!grown || ShapeOf(argument)[grown.getAxis()] != decoder.past) {
      return BadInput("'{}' is no KV cache that grows by one position for each token", name);
    }
    decoder.caches[grown] = name;
  }
  if (!decoder.token || decoder.caches.empty() || !IsStatic(ShapeOf(decoder.logits))) {
    return BadInput("it needs a token, a KV cache, and logits of a fixed size");
  }
  return decoder;
}

// The operations that `roots` need. The search does not go past what `is_at_hand`.
llvm::DenseSet<Operation*> Needed(llvm::SmallVector<Value> roots,
                                  llvm::function_ref<bool(Value)> is_at_hand) {
  llvm::DenseSet<Operation*> needed;
  while (!roots.empty()) {
    const Value value = roots.pop_back_val();
    Operation* op = value.getDefiningOp();
    if (op != nullptr && !is_at_hand(value) && needed.insert(op).second) {
      llvm::append_range(roots, op->getOperands());
    }
  }
  return needed;
}

// Builds the new function in a block of its own, which then takes the place of the old one.
class Batcher {
 public:
  Batcher(FuncOp function, Decoder decoder, std::optional<ElementType> stored)
      : function_(function),
        decoder_(std::move(decoder)),
        stored_(stored),
        graph_(function.getLoc(), function.getContext()) {
    graph_.setInsertionPointToEnd(block_.get());
  }

  Status Run() {
    INGOT_RETURN_IF_ERROR(CheckRequirements());
    const Dim count = Dim::Symbol("tokens", 1);
    const Term tokens = AddInput(generation::kTokens, kI64, {count});
    const Term positions = AddInput(generation::kPositions, kI64, {count});
    const Term starts = AddInput(generation::kTableStarts, kI64, {count});
    const Term table = AddInput(generation::kBlockTable, kI64, {Dim::Symbol("entries", 1)});
    const Term wanted = AddInput(generation::kWanted, kI64, {Dim::Symbol("outputs")});
    const Term pool = AddInput(generation::kPool, kU8, {Dim::Symbol("blocks", 1), 0});

    const Dim keys = ShapeOf(table)[0] * kPageKeys;
    const Term offsets = starts * Dim(kPageKeys);
    TokenRun all(graph_, decoder_.past, keys, positions, offsets);
    const Shape of_token = Join({{&count, 1}, ShapeOf(decoder_.token)});
    all.Set(decoder_.token, {graph_.Reshape(tokens.As(ElementOf(decoder_.token)), of_token), true});
    const Value blocks = graph_.Gather(table, {starts + positions / Dim(kPageKeys)}, 0);
    INGOT_RETURN_IF_ERROR(
        FillCaches(all, {ShapeOf(pool)[0], table, blocks, positions % Dim(kPageKeys)}));

    TokenRun few(graph_, decoder_.past, keys, graph_.Gather(positions, {wanted}, 0),
                 graph_.Gather(offsets, {wanted}, 0));
    INGOT_RETURN_IF_ERROR(ComputeLogits(few, all, wanted));
    const Shape rows = {ShapeOf(wanted)[0], Product(ShapeOf(decoder_.logits))};
    Finish(graph_.Cast(graph_.Reshape(few.PerToken(decoder_.logits), rows), kF32));
    return {};
  }

 private:
  Status CheckRequirements() {
    for (RequireOp require : function_.getOps<RequireOp>()) {
      if (require.getSides()[0] != require.getSides()[1]) {
        return AtNodes(
            BadInput("it {}, which does not hold at every position", require.Complaint()), require);
      }
    }
    return {};
  }

  Term AddInput(std::string_view name, ElementType type, const Shape& shape) {
    arguments_.push_back(PortNamed(name, graph_.getContext()));
    const auto tensor = TensorType::get(graph_.getContext(), type, shape);
    return {graph_, block_->addArgument(tensor, graph_.getLoc())};
  }

  Status FillCaches(TokenRun& run, const Pages& pages) {
    llvm::SmallVector<Value> fresh;
    for (Operation* op : llvm::make_first_range(decoder_.caches))
      fresh.push_back(op->getOperand(1));
    const llvm::DenseSet<Operation*> needed =
        Needed(fresh, [&](Value value) { return decoder_.caches.contains(value.getDefiningOp()); });
    for (Operation& op : function_.front()) {
      if (decoder_.caches.contains(&op)) {
        AddCache(mlir::cast<ConcatOp>(op), run, pages);
      } else if (needed.contains(&op) || MayBindSymbols(&op)) {
        INGOT_RETURN_IF_ERROR(AtNodes(run.Add(&op), &op));
      }
    }
    return {};
  }

  void AddCache(ConcatOp grown, TokenRun& run, const Pages& pages) {
    graph_.setLoc(grown.getLoc());
    const PagedCache cache = BuildPagedCache(grown, run.PerToken(grown.getOperand(1)),
                                             stored_.value_or(ElementOf(grown)), pages, graph_);
    run.Set(grown, {cache.contents});
    for (std::string name = decoder_.caches.at(grown); const PoolUpdate& update : cache.pools) {
      arguments_.push_back(PortNamed(name, graph_.getContext()));
      updates_.push_back(update);
      name += ".scales";
    }
  }

  // Takes the wanted rows of what `all` has computed from the tokens. What follows from positions
  // alone, such as a mask, is cheaper to compute again.
  Status ComputeLogits(TokenRun& few, const TokenRun& all, Value wanted) {
    llvm::DenseSet<Value> from_tokens = {decoder_.token};
    for (Operation& op : function_.front()) {
      if (llvm::any_of(op.getOperands(), [&](Value v) { return from_tokens.contains(v); })) {
        from_tokens.insert_range(op.getResults());
      }
    }
    const llvm::DenseSet<Operation*> needed = Needed({decoder_.logits}, [&](Value value) {
      return from_tokens.contains(value) && all.Has(value);
    });
    const auto take = [&](Value value) {
      if (few.Has(value)) return;
      RunTensor tensor = all.Get(value);
      if (tensor.is_per_token) tensor.value = graph_.Gather(tensor.value, {wanted}, 0);
      few.Set(value, tensor);
    };
    for (Operation& op : function_.front()) {
      if (!needed.contains(&op)) continue;
      llvm::for_each(op.getOperands(), take);
      INGOT_RETURN_IF_ERROR(AtNodes(few.Add(&op), &op));
    }
    take(decoder_.logits);
    return {};
  }

  void Finish(Value logits) {
    llvm::SmallVector<Value> results = {logits};
    std::vector names = {PortNamed(generation::kLogits, graph_.getContext())};
    for (const PoolUpdate& update : updates_) {
      names.push_back(PortNamed(std::format("pool.{}", results.size()), graph_.getContext()));
      results.push_back(update.next);
    }
    graph_.create<mlir::func::ReturnOp>(results);
    function_.eraseBody();
    function_.push_back(block_.release());
    UpdateType(function_);
    function_.setAllArgAttrs(arguments_);
    function_.setAllResultAttrs(names);
    function_->removeAttr(kFrozenAttribute.name);
    for (const auto [number, update] : llvm::enumerate(updates_)) {
      const unsigned position = mlir::cast<mlir::BlockArgument>(update.pool).getArgNumber();
      SetNext(function_, position, number + 1);
      kPoolAttribute.SetOnArgument(function_, position, graph_.getUnitAttr());
    }
  }

  FuncOp function_;
  Decoder decoder_;
  std::optional<ElementType> stored_;
  std::unique_ptr<mlir::Block> block_ = std::make_unique<mlir::Block>();
  GraphBuilder graph_;
  std::vector<mlir::DictionaryAttr> arguments_;
  std::vector<PoolUpdate> updates_;
};

}  // namespace

#define GEN_PASS_DEF_BATCHTOKENS
#include "compiler/passes/passes.h.inc"

struct BatchTokensPass : impl::BatchTokensBase<BatchTokensPass> {
  using BatchTokensBase::BatchTokensBase;

  void Rewrite(FuncOp function) override {
    if (!IsEntry(function)) return;
    const std::map<std::string, std::optional<ElementType>> types = {
        {"", std::nullopt}, {"f32", kF32}, {"f16", kF16}, {"int8", kI8}};
    if (!types.contains(cache)) return Fail(BadInput("a KV cache can be f32, f16 or int8"));
    const Result<Decoder> decoder = Examine(function);
    const Status status =
        decoder.ok() ? Batcher(function, *decoder, types.at(cache)).Run() : decoder.status();
    status.ok() ? MergeEqual(function) : Fail(status);
  }
};

}  // namespace ingot
