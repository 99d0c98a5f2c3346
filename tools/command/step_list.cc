#include "tools/command/step_list.h"

#include "base/text/join.h"
#include "base/text/units.h"

namespace ingot {
namespace {

using manifest::Expression;

// For each expression, whether it has a symbol that steps bind.
std::vector<bool> DependenceOnData(const manifest::EntryPoint& entry) {
  std::vector<bool> depends;
  for (const Expression& expression : entry.expressions) {
    if (expression.kind == Expression::Kind::kSymbol) {
      depends.push_back(entry.symbols[expression.value].inner);
    } else {
      depends.push_back(expression.kind != Expression::Kind::kConstant &&
                        (depends[expression.lhs] || depends[expression.rhs]));
    }
  }
  return depends;
}

Json StepJson(const manifest::Program& program, const manifest::EntryPoint& entry,
              const manifest::Step& step, std::span<const int64_t> values) {
  // As doubles, sums at the bounds of dynamic sizes cannot overflow.
  const auto value = [&](manifest::ExpressionId id) { return std::max<double>(values[id], 0); };
  const auto whole = [](double number) { return static_cast<int64_t>(std::min(number, 0x1p62)); };
  Json json = {{"anchor", step.anchor},
               {"nodes", step.nodes},
               {"library", nullptr},
               {"bytes", 0},
               {"flops", 0},
               {"blocks", nullptr},
               {"launches", nullptr},
               {"kernel", nullptr}};
  double bytes = 0;
  if (const auto* kernel = step.As<manifest::KernelStep>()) {
    for (const manifest::ExpressionId id : kernel->profile.traffic) bytes += value(id);
    json["flops"] = whole(value(kernel->profile.operations));
    double blocks = 1;
    for (const manifest::ExpressionId id : kernel->cuda.grid) blocks *= value(id);
    if (!kernel->cuda.grid.empty()) json["blocks"] = whole(blocks);
    const auto& call = kernel->cuda.library_call;
    const auto& rounds = kernel->cuda.rounds;
    // Scratch memory is written and read again, and by a sort in every other round.
    if (call && call->Applies(values)) {
      json["library"] = call->kind == manifest::LibraryCall::Kind::kMatmul ? "cublaslt" : "cudnn";
      if (call->staging) bytes += 2 * value(call->staging->scratch_bytes);
      json["launches"] =
          1 + (call->staging ? int{call->staging->prepares} + int{call->staging->finishes} : 0);
    } else if (!kernel->cuda.grid.empty()) {
      const double count = rounds ? value(rounds->count) : 1;
      if (rounds) bytes += std::max(count - 1, 2.0) * value(rounds->scratch_bytes);
      json["launches"] = whole(count);
    }
    json["kernel"] = program.kernels[kernel->kernel];
  } else {
    for (const manifest::BufferId id : BuffersOf(step)) bytes += value(entry.buffers[id].bytes);
  }
  json["bytes"] = whole(bytes);
  return json;
}

}  // namespace

Json StepsJson(const manifest::Program& program, const manifest::EntryPoint& entry,
               std::span<const int64_t> values) {
  const std::vector<bool> depends_on_data = DependenceOnData(entry);
  std::vector<bool> is_reached(entry.steps.size() + 1);
  is_reached[0] = true;
  Json list = Json::array();
  for (size_t position = 0; position < entry.steps.size(); ++position) {
    if (!is_reached[position]) continue;
    const manifest::Step& step = entry.steps[position];
    const auto* jump = step.As<manifest::JumpStep>();
    const bool is_open = jump != nullptr && depends_on_data[jump->condition];
    const bool jumps = jump != nullptr && values[jump->condition] == 0;
    if (is_open || jumps) is_reached[jump->target] = true;
    if (is_open || !jumps) is_reached[position + 1] = true;
    if (jump == nullptr) list.push_back(StepJson(program, entry, step, values));
  }
  return list;
}

std::string StepsText(const Json& steps) {
  std::vector<TableRow> rows = {{"step", "library", "bytes", "flops", "blocks", "nodes"}};
  for (const Json& step : steps) {
    const Json& library = step["library"];
    rows.push_back({step["anchor"], library.is_null() ? "-" : library.get<std::string>(),
                    FormatSize(step["bytes"]), step["flops"].dump(),
                    step["blocks"].is_null() ? "-" : step["blocks"].dump(),
                    QuoteFirstFew(step["nodes"].get<std::vector<std::string>>())});
  }
  return "\n" + TableText(rows, "<<>>><");
}

}  // namespace ingot
