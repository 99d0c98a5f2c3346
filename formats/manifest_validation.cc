#include "formats/manifest_validation.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "formats/cuda_abi.h"

namespace ingot::manifest {
namespace {

Status CheckId(std::string_view kind, uint64_t id, size_t count) {
  if (id < count) return {};
  return BadInput("it refers to {} {}, and there are only {}", kind, id, count);
}

// Applies `check` to each item, and says which one an error is about.
template <typename T, typename Check>
Status CheckEach(std::string_view kind, const std::vector<T>& items, const Check& check) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (const Status status = check(items[i]); !status.ok()) {
      return status.At(std::format("{} {}", kind, i));
    }
  }
  return {};
}

// The number of axes that `role` has in `call`, or zero if it has no place there.
size_t RankOf(const LibraryCall& call, Operand::Role role) {
  using enum Operand::Role;
  if (role > kResidual) return 0;
  if (call.kind == LibraryCall::Kind::kAttention) return role == kResidual ? 0 : 4;
  if (role == kValue) return 0;
  if (role == kBias) return 1;
  return call.kind == LibraryCall::Kind::kMatmul ? 3 : call.strides.size() + 2;
}

Status CheckForm(const LibraryCall& call) {
  using enum Operand::Role;
  if (call.kind > LibraryCall::Kind::kAttention) return BadInput("its kind is unknown");
  if (call.activation > LibraryCall::Activation::kGelu) {
    return BadInput("its activation is unknown");
  }
  const size_t axes = call.strides.size();
  if (call.kind == LibraryCall::Kind::kConvolution &&
      (axes < 1 || axes > 3 || call.dilations.size() != axes || call.low.size() != axes ||
       call.high.size() != axes || call.groups < 1)) {
    return BadInput("its window is malformed");
  }
  for (const Operand::Role role : {kResult, kLhs, kRhs, kValue, kBias, kResidual}) {
    const auto count = std::ranges::count(call.operands, role, &Operand::role);
    const bool needed = role < kBias && RankOf(call, role) > 0;
    if (count > 1 || (needed && count == 0)) {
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
  EntryPointValidator(const EntryPoint& entry, const Program& program, size_t section_count)
      : entry_(entry), program_(program), section_count_(section_count) {}

  Status Validate() const {
    const auto check = [this](const auto& item) { return Check(item); };
    INGOT_RETURN_IF_ERROR(CheckEach("expression", entry_.expressions, check));
    INGOT_RETURN_IF_ERROR(CheckEach("requirement", entry_.requirements, check));
    INGOT_RETURN_IF_ERROR(CheckEach("buffer", entry_.buffers, check));
    INGOT_RETURN_IF_ERROR(CheckEach("input", entry_.inputs, check));
    INGOT_RETURN_IF_ERROR(CheckEach("output", entry_.outputs, check));
    INGOT_RETURN_IF_ERROR(CheckEach("step", entry_.steps, check));
    INGOT_RETURN_IF_ERROR(CheckEach("symbol", entry_.symbols, check));
    return CheckExpressions({entry_.arena_bytes, entry_.peak_live_bytes});
  }

 private:
  Status CheckExpressions(const std::vector<ExpressionId>& ids) const {
    for (const ExpressionId id : ids) {
      INGOT_RETURN_IF_ERROR(CheckId("expression", id, entry_.expressions.size()));
    }
    return {};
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
        return CheckId("section", buffer.source, section_count_);
      case Buffer::Kind::kArena:
        return {};
    }
    return BadInput("its kind is unknown");
  }

  Status Check(const Port& port) const {
    if (!ElementTypeNumbered(static_cast<int64_t>(port.type))) {
      return BadInput("its element type is unknown");
    }
    INGOT_RETURN_IF_ERROR(CheckExpressions(port.shape));
    return CheckId("buffer", port.buffer, entry_.buffers.size());
  }

  Status Check(const Step& step) const {
    INGOT_RETURN_IF_ERROR(CheckId("kernel", step.kernel, program_.kernels.size()));
    for (const BufferId buffer : step.buffers) {
      INGOT_RETURN_IF_ERROR(CheckId("buffer", buffer, entry_.buffers.size()));
    }
    INGOT_RETURN_IF_ERROR(CheckExpressions(step.dimensions));
    if (CudaArchitecture(program_.target)) return CheckLaunch(step);
    return CheckExpressions({step.tasks, step.scratch_bytes, step.cycles});
  }

  Status CheckLaunch(const Step& step) const {
    if (step.grid.size() != 3 || step.block.size() != 3) {
      return BadInput("its grid and block do not have three axes");
    }
    INGOT_RETURN_IF_ERROR(CheckExpressions(step.grid));
    INGOT_RETURN_IF_ERROR(CheckExpressions({step.shared_bytes}));
    if (!step.library_call) return {};
    INGOT_RETURN_IF_ERROR(CheckForm(*step.library_call).At("library call"));
    return CheckEach("operand", step.library_call->operands,
                     [this](const Operand& operand) { return Check(operand); });
  }

  Status Check(const Operand& operand) const {
    if (!ElementTypeNumbered(static_cast<int64_t>(operand.type))) {
      return BadInput("its element type is unknown");
    }
    INGOT_RETURN_IF_ERROR(CheckExpressions({operand.offset}));
    INGOT_RETURN_IF_ERROR(CheckExpressions(operand.sizes));
    INGOT_RETURN_IF_ERROR(CheckExpressions(operand.strides));
    return CheckId("buffer", operand.buffer, entry_.buffers.size());
  }

  Status Check(const Symbol& symbol) const {
    if (symbol.min < 0 || symbol.min > symbol.max) {
      return BadInput("'{}' has the bounds {}..{}", symbol.name, symbol.min, symbol.max);
    }
    const int64_t position = &symbol - entry_.symbols.data();
    for (const Port& input : entry_.inputs) {
      for (const ExpressionId id : input.shape) {
        const Expression& size = entry_.expressions[id];
        if (size.kind == Expression::Kind::kSymbol && size.value == position) return {};
      }
    }
    return BadInput("'{}' is not a dimension of any input", symbol.name);
  }

  const EntryPoint& entry_;
  const Program& program_;
  size_t section_count_;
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

}  // namespace

Status Validate(const Manifest& manifest, size_t section_count) {
  if (manifest.programs.empty()) return BadInput("it has no program");
  return CheckEach("program", manifest.programs, [&](const Program& program) {
    INGOT_RETURN_IF_ERROR(CheckCode(program, section_count));
    if (program.entry_points.empty()) return BadInput("it has no entry point");
    return CheckEach("entry point", program.entry_points, [&](const EntryPoint& entry) {
      return EntryPointValidator(entry, program, section_count).Validate();
    });
  });
}

}  // namespace ingot::manifest
