#include "formats/manifest/manifest_validation.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "formats/abi/cuda_abi.h"
#include "formats/manifest/expression.h"
#include "formats/manifest/list_checks.h"
#include "formats/manifest/mesh_validation.h"
#include "formats/tensors/tensor.h"

namespace ingot::manifest {
namespace {

Status CheckType(ElementType type) {
  if (ElementTypeNumbered(static_cast<int64_t>(type))) return {};
  return BadInput("its element type is unknown");
}

// The number of axes that `role` has in `call`, or zero if it has no place there.
size_t RankOf(const LibraryCall& call, Operand::Role role) {
  using enum Operand::Role;
  if (role > kValueGradient) return 0;
  if (call.is_attention()) return role == kResidual ? 0 : 4;
  if (role == kValue || role > kResidual) return 0;
  if (role == kBias) return 1;
  return call.is_convolution() ? call.strides.size() + 2 : 3;
}

bool Needs(const LibraryCall& call, Operand::Role role) {
  using enum Operand::Role;
  const auto has = [&](Operand::Role other) {
    return std::ranges::count(call.operands, other, &Operand::role) > 0;
  };
  if (role == kQueryLengths || role == kKeyLengths) {
    return call.diagonal == LibraryCall::Diagonal::kBottomRight || has(kQueryLengths) ||
           has(kKeyLengths) || has(kKeyPages) || has(kValuePages);
  }
  if (role == kStatistics || role >= kResultGradient)
    return call.kind == LibraryCall::Kind::kAttentionGradient;
  return role < kBias && RankOf(call, role) > 0;
}

Status CheckForm(const LibraryCall& call) {
  if (call.kind > LibraryCall::Kind::kAttentionGradient ||
      call.diagonal > LibraryCall::Diagonal::kBottomRight) {
    return BadInput("its kind is unknown");
  }
  if (call.activation > LibraryCall::Activation::kGelu) {
    return BadInput("its activation is unknown");
  }
  const size_t axes = call.strides.size();
  if (call.is_convolution() &&
      (axes < 1 || axes > 3 || call.dilations.size() != axes || call.low.size() != axes ||
       call.high.size() != axes || call.groups < 1)) {
    return BadInput("its window is malformed");
  }
  for (size_t number = 0; number < Operand::kRoles; ++number) {
    const auto role = static_cast<Operand::Role>(number);
    const auto count = std::ranges::count(call.operands, role, &Operand::role);
    if (count > 1 || (count == 0 && Needs(call, role))) {
      return BadInput("it has {} operands of role {}", count, static_cast<int>(role));
    }
  }
  return CheckEach("operand", call.operands, [&](const Operand& operand) {
    const size_t rank = RankOf(call, operand.role);
    if (rank > 0 && operand.sizes.size() == rank && operand.strides.size() == rank) return Status();
    return BadInput("it has {} sizes and {} strides, and its role has {} axes",
                    operand.sizes.size(), operand.strides.size(), rank);
  });
}

class EntryPointValidator {
 public:
  EntryPointValidator(const EntryPoint& entry, const Program& program, size_t section_count,
                      std::span<const Parameter> parameters)
      : entry_(entry), program_(program), section_count_(section_count), parameters_(parameters) {}

  Status Validate() const {
    const auto check = [this](const auto& item) { return Check(item); };
    INGOT_RETURN_IF_ERROR(CheckEach("expression", entry_.expressions, check));
    INGOT_RETURN_IF_ERROR(CheckEach("requirement", entry_.requirements, check));
    INGOT_RETURN_IF_ERROR(CheckEach("buffer", entry_.buffers, check));
    INGOT_RETURN_IF_ERROR(CheckEach("input", entry_.inputs, check));
    INGOT_RETURN_IF_ERROR(CheckEach("output", entry_.outputs, check));
    INGOT_RETURN_IF_ERROR(CheckEach("state", entry_.states, check));
    INGOT_RETURN_IF_ERROR(CheckEach("step", entry_.steps, check));
    INGOT_RETURN_IF_ERROR(CheckEach("symbol", entry_.symbols, check));
    INGOT_RETURN_IF_ERROR(CheckEach("recipe", entry_.recipe, [&](SectionId id) {
      return CheckId("section", id, section_count_);
    }));
    INGOT_RETURN_IF_ERROR(CheckWhatPrecedesSteps());
    if (entry_.variables > entry_.buffers.size() + entry_.states.size()) {
      return BadInput("it has {} variables, more than it can use", entry_.variables);
    }
    return CheckExpressions({entry_.arena_bytes, entry_.peak_live_bytes});
  }

 private:
  Status CheckExpressions(const std::vector<ExpressionId>& ids) const {
    for (const ExpressionId id : ids) {
      INGOT_RETURN_IF_ERROR(CheckId("expression", id, entry_.expressions.size()));
    }
    return {};
  }

  // What is checked before the first step cannot use what steps bind.
  Status CheckWhatPrecedesSteps() const {
    const std::vector<ExpressionId> inner = Dependents(entry_, InnerSymbols(entry_));
    const auto check = [&](const std::vector<ExpressionId>& ids) {
      const auto is_inner = [&](ExpressionId id) { return std::ranges::binary_search(inner, id); };
      return std::ranges::any_of(ids, is_inner) ? BadInput("it uses an inner symbol") : Status();
    };
    const auto check_shape = [&](const auto& tensor) { return check(tensor.shape); };
    INGOT_RETURN_IF_ERROR(CheckEach("input", entry_.inputs, check_shape));
    INGOT_RETURN_IF_ERROR(CheckEach("state", entry_.states, check_shape));
    return CheckEach("requirement", entry_.requirements,
                     [&](const Requirement& requirement) { return check({requirement.zero}); });
  }

  Status Check(const Expression& expression) const {
    using enum Expression::Kind;
    if (expression.kind > kMax) return BadInput("its kind is unknown");
    if (expression.kind == kConstant) return {};
    if (expression.kind == kSymbol) {
      return CheckId("symbol", expression.value, entry_.symbols.size());
    }
    const size_t earlier = &expression - entry_.expressions.data();
    INGOT_RETURN_IF_ERROR(CheckId("earlier expression", expression.lhs, earlier));
    return CheckId("earlier expression", expression.rhs, earlier);
  }

  Status Check(const Requirement& requirement) const {
    return CheckExpressions({requirement.zero});
  }

  Status Check(const Buffer& buffer) const {
    INGOT_RETURN_IF_ERROR(CheckExpressions({buffer.offset, buffer.bytes}));
    switch (buffer.kind) {
      case Buffer::Kind::kInput:
        return CheckId("input", buffer.source, entry_.inputs.size());
      case Buffer::Kind::kWeight:
        return buffer.shards.empty() ? CheckId("section", buffer.source, section_count_) : Status();
      case Buffer::Kind::kArena:
        return {};
      case Buffer::Kind::kVariable:
        return CheckId("variable", buffer.source, entry_.variables);
      case Buffer::Kind::kParameter:
        INGOT_RETURN_IF_ERROR(CheckId("parameter", buffer.source, parameters_.size()));
        if (parameters_[buffer.source].role != Parameter::Role::kConstant) return {};
        return BadInput("its parameter is a constant");
    }
    return BadInput("its kind is unknown");
  }

  Status Check(const Port& port) const {
    INGOT_RETURN_IF_ERROR(CheckType(port.type));
    INGOT_RETURN_IF_ERROR(CheckExpressions(port.shape));
    return CheckId("buffer", port.buffer, entry_.buffers.size());
  }

  Status Check(const State& state) const {
    INGOT_RETURN_IF_ERROR(CheckType(state.type));
    INGOT_RETURN_IF_ERROR(CheckExpressions(state.shape));
    INGOT_RETURN_IF_ERROR(CheckExpressions(state.next_shape));
    INGOT_RETURN_IF_ERROR(CheckCount("next sizes", state.next_shape.size(), state.shape.size()));
    if (std::ranges::count(entry_.states, state.variable, &State::variable) > 1) {
      return BadInput("another state shares its variable");
    }
    return CheckId("variable", state.variable, entry_.variables);
  }

  Status Check(const Step& step) const {
    for (const BufferId buffer : BuffersOf(step)) {
      INGOT_RETURN_IF_ERROR(CheckId("buffer", buffer, entry_.buffers.size()));
    }
    for (const SymbolId symbol : SymbolsBoundBy(step)) {
      INGOT_RETURN_IF_ERROR(CheckId("symbol", symbol, entry_.symbols.size()));
      if (!entry_.symbols[symbol].inner) return BadInput("symbol {} is not inner", symbol);
    }
    return std::visit([this](const auto& action) { return CheckAction(action); }, step.action);
  }

  Status CheckAction(const KernelStep& step) const {
    INGOT_RETURN_IF_ERROR(CheckId("kernel", step.kernel, program_.kernels.size()));
    const auto is_writable = [&](BufferId id) {
      const bool is_tied = std::ranges::count(step.buffers, id) > 1;
      return IsParameterOr(Buffer::Kind::kArena, id) ||
             (is_tied && entry_.buffers[id].kind == Buffer::Kind::kVariable);
    };
    if (step.buffers.size() <= step.further_results ||
        !std::ranges::all_of(step.results(), is_writable)) {
      return BadInput("it has no result in the arena");
    }
    if (!step.callee.empty() && entry_.buffers[step.buffers[0]].kind != Buffer::Kind::kWeight) {
      return BadInput("the library of its callee is not a weight");
    }
    if (step.journal) {
      INGOT_RETURN_IF_ERROR(CheckId("buffer", step.journal->places, entry_.buffers.size()));
      INGOT_RETURN_IF_ERROR(CheckId("buffer", step.journal->rows, entry_.buffers.size()));
      INGOT_RETURN_IF_ERROR(CheckExpressions({step.journal->outer}));
    }
    const std::vector<ExpressionId>& traffic = step.profile.traffic;
    if (!traffic.empty() && traffic.size() != step.buffers.size()) {
      return BadInput("it counts the traffic of {} buffers, and has {}", traffic.size(),
                      step.buffers.size());
    }
    INGOT_RETURN_IF_ERROR(CheckExpressions(step.dimensions));
    INGOT_RETURN_IF_ERROR(CheckExpressions({step.profile.operations}));
    INGOT_RETURN_IF_ERROR(CheckExpressions(traffic));
    if (const auto& call = step.cuda.library_call) {
      INGOT_RETURN_IF_ERROR(Check(*call).At("library call"));
    }
    if (CudaArchitecture(program_.target)) return Check(step.cuda);
    return CheckExpressions({step.cpu.tasks, step.cpu.scratch_bytes, step.cpu.cycles});
  }

  Status CheckAction(const CopyStep& step) const {
    if (IsParameterOr(Buffer::Kind::kVariable, step.to)) return {};
    return BadInput("it copies to a buffer that is not in a variable");
  }

  Status CheckAction(const ReadStep& step) const { return {}; }

  Status CheckAction(const AssignStep& step) const {
    INGOT_RETURN_IF_ERROR(CheckExpressions(step.values));
    return CheckCount("values", step.values.size(), step.symbols.size());
  }

  Status CheckAction(const JumpStep& step) const {
    INGOT_RETURN_IF_ERROR(CheckExpressions({step.condition}));
    const size_t end = entry_.steps.size();
    return step.target == end ? Status() : CheckId("step", step.target, end);
  }

  Status CheckAction(const CheckStep& step) const {
    if (step.message.empty()) return BadInput("it has no message");
    return CheckExpressions({step.condition});
  }

  Status CheckAction(const CollectiveStep& step) const {
    INGOT_RETURN_IF_ERROR(CheckExpressions({step.source_rows, step.result_rows}));
    if (entry_.buffers[step.result].kind != Buffer::Kind::kArena) {
      return BadInput("it has no result in the arena");
    }
    return CheckType(step.collective.type);
  }

  Status CheckAction(const AwaitStep& step) const {
    return CheckId("step", step.start, entry_.steps.size());
  }

  bool IsParameterOr(Buffer::Kind kind, BufferId id) const {
    return entry_.buffers[id].kind == kind || entry_.buffers[id].kind == Buffer::Kind::kParameter;
  }

  Status Check(const CudaLaunch& launch) const {
    if (launch.grid.size() != 3 || launch.block.size() != 3) {
      return BadInput("its grid and block do not have three axes");
    }
    INGOT_RETURN_IF_ERROR(CheckExpressions(launch.grid));
    if (launch.rounds)
      INGOT_RETURN_IF_ERROR(CheckExpressions({launch.rounds->count, launch.rounds->scratch_bytes}));
    return CheckExpressions({launch.shared_bytes});
  }

  Status Check(const LibraryCall& call) const {
    INGOT_RETURN_IF_ERROR(CheckForm(call));
    INGOT_RETURN_IF_ERROR(CheckExpressions(call.guards));
    if (call.staging) INGOT_RETURN_IF_ERROR(CheckExpressions({call.staging->scratch_bytes}));
    return CheckEach("operand", call.operands,
                     [this](const Operand& operand) { return Check(operand); });
  }

  Status Check(const Operand& operand) const {
    INGOT_RETURN_IF_ERROR(CheckType(operand.type));
    INGOT_RETURN_IF_ERROR(CheckExpressions({operand.offset}));
    INGOT_RETURN_IF_ERROR(CheckExpressions(operand.sizes));
    INGOT_RETURN_IF_ERROR(CheckExpressions(operand.strides));
    return CheckId("buffer", operand.buffer, entry_.buffers.size());
  }

  Status Check(const Symbol& symbol) const {
    if ((symbol.min < 0 && !symbol.inner) || symbol.min > symbol.max) {
      return BadInput("'{}' has the bounds {}..{}", symbol.name, symbol.min, symbol.max);
    }
    const SymbolId id = &symbol - entry_.symbols.data();
    if (symbol.inner || symbol.rank || IsDimensionOf(entry_, id, entry_.inputs) ||
        IsDimensionOf(entry_, id, entry_.states)) {
      return {};
    }
    return BadInput("'{}' is not a dimension of any input or state", symbol.name);
  }

  const EntryPoint& entry_;
  const Program& program_;
  size_t section_count_;
  std::span<const Parameter> parameters_;
};

Status CheckCode(const Program& program, size_t section_count) {
  if (!CudaArchitecture(program.target)) return CheckId("section", program.code, section_count);
  if (program.cubins.size() != program.kernels.size()) {
    return BadInput("it has {} kernels and {} CUBINs", program.kernels.size(),
                    program.cubins.size());
  }
  return CheckEach("CUBIN", program.cubins,
                   [&](SectionId id) { return CheckId("section", id, section_count); });
}

Status CheckTraining(const Training& training, const Mesh& mesh, size_t section_count) {
  INGOT_RETURN_IF_ERROR(CheckEach(
      "model", training.onnx, [&](SectionId id) { return CheckId("section", id, section_count); }));
  return CheckEach("parameter", training.parameters, [&](const Parameter& parameter) {
    if (parameter.role > Parameter::Role::kGradient) return BadInput("its role is unknown");
    INGOT_RETURN_IF_ERROR(CheckType(parameter.type));
    if (!TensorBytes(parameter.type, parameter.shape)) return BadInput("its shape is impossible");
    INGOT_RETURN_IF_ERROR(CheckOnMesh(parameter, mesh, section_count));
    if (!parameter.in_model() || !parameter.shards.empty()) return Status();
    return CheckId("section", parameter.initial, section_count);
  });
}

// The engine checks the rest when it calls the model.
Status CheckGeneration(const Generation& generation, const std::vector<Program>& programs) {
  for (const int64_t size : {generation.context, generation.vocabulary, generation.block_tokens,
                             generation.table_alignment}) {
    if (size < 1 || size > INT32_MAX) return BadInput("it has the impossible size {}", size);
  }
  if (generation.block_bytes < 1) return BadInput("its blocks have no bytes");
  INGOT_RETURN_IF_ERROR(CheckType(generation.cache_type));
  INGOT_RETURN_IF_ERROR(CheckEach("end token", generation.end_tokens, [&](int64_t token) {
    return CheckId("token", token, generation.vocabulary);
  }));
  for (const Program& program : programs) {
    const std::vector<Port>& outputs = program.entry_points.front().outputs;
    if (outputs.size() != 1 || outputs.front().type != ElementType::kF32) {
      return BadInput("the model's only output is not its logits in f32");
    }
  }
  return {};
}

}  // namespace

Status Validate(const Manifest& manifest, size_t section_count) {
  if (manifest.programs.empty()) return BadInput("it has no program");
  INGOT_RETURN_IF_ERROR(Mesh::Check(manifest.mesh));
  INGOT_RETURN_IF_ERROR(CheckEach("initializer", manifest.initializers,
                                  [](const Initializer& each) { return CheckType(each.type); }));
  const Mesh mesh(manifest.mesh);
  std::span<const Parameter> parameters;
  if (manifest.training) {
    INGOT_RETURN_IF_ERROR(CheckTraining(*manifest.training, mesh, section_count));
    parameters = manifest.training->parameters;
  }
  const auto check_program = [&](const Program& program) {
    INGOT_RETURN_IF_ERROR(CheckCode(program, section_count));
    if (program.entry_points.empty()) return BadInput("it has no entry point");
    return CheckEach("entry point", program.entry_points, [&](const EntryPoint& entry) {
      INGOT_RETURN_IF_ERROR(
          EntryPointValidator(entry, program, section_count, parameters).Validate());
      return CheckOnMesh(entry, mesh, section_count);
    });
  };
  INGOT_RETURN_IF_ERROR(CheckEach("program", manifest.programs, check_program));
  if (!manifest.generation) return {};
  return CheckGeneration(*manifest.generation, manifest.programs).At("generation");
}

}  // namespace ingot::manifest
