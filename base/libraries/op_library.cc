#include "base/libraries/op_library.h"

namespace ingot {

std::string QualifiedName(const ingot_op& op) {
  const std::string domain = op.domain != nullptr ? op.domain : "";
  return domain.empty() || domain == "ai.onnx" ? op.name : domain + "." + op.name;
}

Status KernelFailure(const char* message) { return BadInput("its kernel failed: {}", message); }

Result<OpLibrary> OpLibrary::Load(std::span<const std::byte> code) {
  INGOT_ASSIGN_OR_RETURN(MemoryLibrary library, MemoryLibrary::Load(code));
  const auto* table = static_cast<const ingot_op_table*>(library.Find("ingot_op_library"));
  if (table == nullptr) return BadInput("it exports no operators; list them in INGOT_OP_LIBRARY");
  if (table->abi != INGOT_OP_ABI) {
    return BadInput("it was built with version {} of ingot_op.h, and this Ingot has version {}",
                    table->abi, int{INGOT_OP_ABI});
  }
  for (int32_t i = 0; i < table->count; ++i) {
    const ingot_op& op = table->ops[i];
    if (op.name == nullptr || op.shape_rule == nullptr || op.kernel == nullptr || op.outputs < 1) {
      return BadInput("operator {} of its table lacks a name, a shape rule, a kernel or outputs",
                      i);
    }
  }
  return OpLibrary(std::move(library), {table->ops, static_cast<size_t>(table->count)});
}

Result<const ingot_op*> OpLibrary::Find(std::string_view qualified_name) const {
  for (const ingot_op& op : ops_) {
    if (QualifiedName(op) == qualified_name) return &op;
  }
  return BadInput("the library lacks the operator {}", qualified_name);
}

}  // namespace ingot
