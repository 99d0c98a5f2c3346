#include "compiler/driver/manifest/step_writer.h"

#include "base/text/join.h"
#include "compiler/codegen/kernel_source.h"
#include "compiler/codegen/kernel_work.h"
#include "compiler/passes/schedule/plan_memory.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ingot {
namespace {

using Id = BufferTable::Id;
using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

std::string NodeList(Operation* op) { return Join(NodeNames(op->getLoc()), "', '"); }

}  // namespace

std::vector<Id> StepWriter::WriteEntry(FuncOp predict) {
  const auto module = predict->getParentOfType<mlir::ModuleOp>();
  const auto entries = llvm::filter_to_vector(RunningFunctions(module), IsEntry);
  const manifest::ExpressionId zero = expressions_.Of(0);
  if (entries.size() == 1) return Write(predict, zero);

  // A result has one buffer, whichever function runs. If all of them have it in the arena, its
  // offset is that of the one that runs. Otherwise each copies it to a variable.
  const mlir::ValueRange results = predict.front().getTerminator()->getOperands();
  std::map<unsigned, Id> copied;
  for (const auto [position, result] : llvm::enumerate(results)) {
    const auto is_in_arena = [&](FuncOp entry) {
      return HasPlace(StorageOf(entry.front().getTerminator()->getOperand(position)));
    };
    const auto precedes = [&](unsigned argument) { return NextOf(predict, argument) == position; };
    if (!llvm::all_of(entries, is_in_arena) &&
        llvm::none_of(llvm::seq(predict.getNumArguments()), precedes)) {
      copied[position] = buffers_.InVariable(buffers_.NewVariable(), result);
    }
  }

  std::vector<manifest::ExpressionId> offsets(results.size(), zero);
  manifest::ExpressionId arena_bytes = zero;
  std::vector<uint32_t> jumps_to_end;
  Dim is_open = 1;  // Whether no earlier function runs.
  for (FuncOp entry : entries) {
    Dim holds = 1;
    if (const DimsAttr guard = kGuardAttribute.Of(entry)) {
      for (const Dim& slack : guard.dims()) holds = holds * Min(Max(slack + 1, 0), 1);
    }
    const Dim runs = std::exchange(is_open, is_open * (1 - holds)) * holds;
    const auto where_it_runs = [&](manifest::ExpressionId sum, manifest::ExpressionId term) {
      return expressions_.Sum(sum, expressions_.Times(expressions_.Of(runs), term));
    };
    const uint32_t to_next = JumpUnless(entry, holds);
    for (const auto [argument, general] : llvm::zip(entry.getArguments(), predict.getArguments())) {
      buffers_.Set(argument, buffers_.Of(general));
    }
    buffers_.AddFunction(entry, zero);
    WriteSteps(entry);
    Operation* end = entry.front().getTerminator();
    for (const auto [position, buffer] : copied) {
      const Value result = end->getOperand(position);
      Copy(end, buffers_.Of(result), buffers_.InVariable(entry_.buffers[buffer].source, result));
    }
    for (auto [offset, buffer] : llvm::zip(offsets, Return(entry)))
      offset = where_it_runs(offset, entry_.buffers[buffer].offset);
    arena_bytes = where_it_runs(arena_bytes, std::exchange(entry_.arena_bytes, zero));
    if (entry != entries.back()) jumps_to_end.push_back(JumpUnless(entry, 0));
    Land(to_next);
  }
  for (const uint32_t jump : jumps_to_end) Land(jump);
  entry_.arena_bytes = arena_bytes;
  std::vector<Id> places;
  for (const auto [position, result] : llvm::enumerate(results)) {
    places.push_back(copied.contains(position) ? copied.at(position)
                                               : buffers_.InArena(result, offsets[position]));
  }
  return places;
}

std::vector<Id> StepWriter::Write(FuncOp function, manifest::ExpressionId base) {
  buffers_.AddFunction(function, base);
  WriteSteps(function);
  return Return(function);
}

void StepWriter::WriteSteps(FuncOp function) {
  for (Operation& op : function.front()) {
    llvm::TypeSwitch<Operation*>(&op)
        .Case<KernelOp, CollectiveOp, AwaitOp, AppendOp, RequireOp, ReadOp, LetOp, IfOp, WhileOp>(
            [&](auto step) { Write(step); });
  }
}

void StepWriter::Write(KernelOp kernel) {
  if (!kernels_.positions.contains(kernel)) return;
  manifest::KernelStep step{.kernel = kernels_.positions.at(kernel)};
  for (const Value operand : kernel.getInputs()) step.buffers.push_back(buffers_.Of(operand));
  for (const Value result : kernel.getResults()) step.buffers.push_back(buffers_.Of(result));
  step.further_results = kernel.getNumResults() - 1;
  const std::optional<unsigned> tie = kernel.TieOf(0);
  if (auto journal = tie ? kernel.getOperand(*tie).getDefiningOp<JournalOp>() : JournalOp()) {
    step.journal = {buffers_.Of(journal.getPlaces()), buffers_.Of(journal.getRows()),
                    expressions_.Of(ShapeOf(journal.getRows())[0])};
  }
  for (const Dim& symbol : SymbolsIn(kernel)) step.dimensions.push_back(expressions_.Of(symbol));
  backend_.DescribeLaunch(kernel, expressions_, step);
  for (Operation* check : ChecksOf(kernel)) step.checks.push_back(NodeList(check));
  if (auto call = mlir::dyn_cast<ExternalOp>(kernel.getBody()->front()))
    step.callee = call.getCallee();

  const KernelWork work = WorkOf(kernel);
  step.profile.operations = expressions_.Of(work.operations);
  for (const Dim& bytes : work.traffic) step.profile.traffic.push_back(expressions_.Of(bytes));
  step.profile.result =
      Join(llvm::to_vector(llvm::seq(kernel.getNumResults())), ", ",
           [&](unsigned result) { return ToString(TypeOf(kernel.Computed(result))); });
  step.profile.stop = kernel.getStop().value_or("").str();
  entry_.steps.push_back(
      {std::move(step), stringifyAnchor(kernel.getAnchor()).str(), NodesOf(kernel)});
}

void StepWriter::Write(CollectiveOp collective) {
  const auto sub_axes = [](llvm::ArrayRef<int64_t> numbers) {
    return std::vector<SubAxisId>(numbers.begin(), numbers.end());
  };
  const auto rows = [&](Value tensor) {
    return expressions_.Of(RankOf(tensor) > 0 ? ShapeOf(tensor)[0] : 1);
  };
  manifest::CollectiveStep step{};
  step.source = buffers_.Of(collective.getInput());
  step.source_rows = rows(collective.getInput());
  step.result = buffers_.Of(collective.getResult());
  step.result_rows = rows(collective.getResult());
  // The two enumerations list their kinds in one order.
  step.collective = {static_cast<manifest::Collective::Kind>(collective.getKind()),
                     ElementOf(collective), sub_axes(collective.getSubAxes()),
                     sub_axes(collective.getSources().value_or(llvm::ArrayRef<int64_t>())),
                     collective.getCause().str()};
  started_[collective] = Add(collective, std::move(step));
  entry_.steps.back().anchor = stringifyExchange(collective.getKind());
}

void StepWriter::Write(AwaitOp await) {
  Add(await, manifest::AwaitStep{started_.at(await.getInput().getDefiningOp())});
}

void StepWriter::Write(AppendOp append) {
  const uint32_t variable = *buffers_.VariableOf(append.getCarried());
  Copy(append, buffers_.Of(append.getMore()),
       buffers_.InVariable(variable, append.getMore(), BytesOf(append.getCarried())));
  buffers_.Set(append, buffers_.InVariable(variable, append));
}

void StepWriter::Write(RequireOp require) {
  const Shape& sides = require.getSides();
  const Dim zero = sides[0] - sides[1];
  const std::string text = std::format("node '{}' {}", NodeList(require), require.Complaint());
  auto function = require->getParentOfType<FuncOp>();
  if (IsEntry(function) && !expressions_.IsInner(zero)) {
    // Those of @predict hold for its copies too.
    if (!kGuardAttribute.Of(function)) entry_.requirements.push_back({expressions_.Of(zero), text});
    return;
  }
  Add(require, manifest::CheckStep{expressions_.Of(zero), text});
}

void StepWriter::Write(ReadOp read) {
  Add(read, manifest::ReadStep{buffers_.Of(read.getInput()),
                               expressions_.DeclareInner(read.getSymbol().front())});
}

void StepWriter::Write(IfOp branch) {
  for (const Value result : branch.getResults()) {
    if (!HasPlace(result))
      buffers_.Set(result, buffers_.InVariable(buffers_.NewVariable(), result));
  }
  const auto write_branch = [&](FuncOp function) {
    for (const auto [argument, input] : llvm::zip(function.getArguments(), branch.getInputs())) {
      buffers_.Set(argument, buffers_.Of(input));
    }
    buffers_.AddFunction(function, buffers_.StartOf(branch));
    const auto results = llvm::zip(function.front().back().getOperands(), branch.getResults());
    for (const auto [from, to] : results) {
      if (HasPlace(to)) buffers_.Set(StorageOf(from), buffers_.Of(to));
    }
    WriteSteps(function);
    for (const auto [from, to] : results) {
      if (!HasPlace(to)) Copy(branch, buffers_.Of(from), buffers_.Of(to));
    }
  };
  const std::vector<FuncOp> functions = CalleesOf(branch);
  const uint32_t to_second = JumpUnless(branch, branch.getCondition().front());
  write_branch(functions[0]);
  const uint32_t to_end = JumpUnless(branch, 0);
  Land(to_second);
  write_branch(functions[1]);
  Land(to_end);
}

void StepWriter::Write(WhileOp loop) {
  FuncOp body = CalleesOf(loop).front();
  for (const auto [position, argument, input] :
       llvm::enumerate(body.getArguments(), loop.getInputs())) {
    if (position >= loop.getNumResults()) {
      buffers_.Set(argument, buffers_.Of(input));
      continue;
    }
    const uint32_t variable = buffers_.NewVariable();
    buffers_.Set(argument, buffers_.InVariable(variable, argument));
    buffers_.Set(loop.getResult(position), buffers_.InVariable(variable, loop.getResult(position)));
    Copy(loop, buffers_.Of(input), buffers_.Of(argument));
  }
  const uint32_t test = JumpUnless(loop, loop.getCondition().front());
  Write(body, buffers_.StartOf(loop));
  Assign(loop, loop.getSymbols(), loop.getValues());
  JumpUnless(loop, 0, test);
  Land(test);
}

// Gives each argument its next value. A result that lies in one of those that change is first moved
// out of the way.
std::vector<Id> StepWriter::Return(FuncOp function) {
  Operation* end = function.front().getTerminator();
  std::map<uint32_t, unsigned> replaced;  // By variable, the result that goes into it.
  for (const mlir::BlockArgument argument : function.getArguments()) {
    const std::optional<unsigned> next = NextOf(function, argument.getArgNumber());
    if (!next) continue;
    const Value value = end->getOperand(*next);
    if (ParameterOf(function, argument.getArgNumber())) {
      if (buffers_.Of(value) != buffers_.Of(argument))
        Copy(end, buffers_.Of(value), buffers_.Of(argument));
    } else if (buffers_.VariableOf(value) != buffers_.VariableOf(argument)) {
      replaced[*buffers_.VariableOf(argument)] = *next;
    }
  }
  std::vector<Id> results;
  for (const Value result : end->getOperands()) {
    Id& buffer = results.emplace_back(buffers_.Of(result));
    if (const auto variable = buffers_.VariableOf(result);
        variable && replaced.contains(*variable)) {
      buffer = buffers_.InVariable(buffers_.NewVariable(), result);
      Copy(end, buffers_.Of(result), buffer);
    }
  }
  for (const auto [variable, next] : replaced) {
    Copy(end, results[next], buffers_.InVariable(variable, end->getOperand(next)));
  }
  return results;
}

uint32_t StepWriter::Add(Operation* op, manifest::Step::Action action) {
  manifest::Step& step = entry_.steps.emplace_back(manifest::Step{std::move(action)});
  step.anchor = KindName(step);
  step.nodes = NodeNames(op->getLoc());
  return entry_.steps.size() - 1;
}

void StepWriter::Copy(Operation* op, Id from, Id to) { Add(op, manifest::CopyStep{from, to}); }

void StepWriter::Assign(Operation* op, Dims symbols, Dims values) {
  manifest::AssignStep step;
  for (const auto [symbol, value] : llvm::zip(symbols, values)) {
    step.symbols.push_back(expressions_.DeclareInner(symbol));
    step.values.push_back(expressions_.Of(value));
  }
  Add(op, std::move(step));
}

uint32_t StepWriter::JumpUnless(Operation* op, const Dim& condition, uint32_t target) {
  return Add(op, manifest::JumpStep{expressions_.Of(condition), target});
}

void StepWriter::Land(uint32_t jump) {
  entry_.steps[jump].As<manifest::JumpStep>()->target = entry_.steps.size();
}

}  // namespace ingot
