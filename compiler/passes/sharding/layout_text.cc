#include "compiler/passes/sharding/layout_text.h"

#include "base/text/join.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"

namespace ingot::sharding {
namespace {

// A size in the place of one part, which may not hold the marks that separate parts.
std::string PartText(const Dim& size) {
  const std::string text = size.ToString();
  return text.find_first_of(" /\"") == std::string::npos ? text : "?";
}

std::optional<Dim> SizeNamed(llvm::StringRef name, const Dim& whole) {
  if (int64_t number = 0; !name.getAsInteger(10, number)) return number;
  std::vector<Dim> symbols;
  whole.CollectSymbols(symbols);
  const auto symbol = llvm::find_if(symbols, [&](const Dim& s) { return s.ToString() == name; });
  return symbol != symbols.end() ? std::optional(*symbol) : std::nullopt;
}

// Splits a part of `size`, whose positions are `stride` apart on the axis.
Status AddBlocks(std::string_view names, int64_t axis, const Dim& size, const Dim& stride,
                 const Mesh& mesh, const Dim& batch, Layout& layout) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<SubAxisId> sub_axes, mesh.SubAxesNamed(names));
  Layout part;
  for (const SubAxisId sub_axis : sub_axes) {
    if (layout.By(sub_axis) != nullptr) {
      return BadInput("'{}' divides one tensor twice", mesh.NameOf(std::span(&sub_axis, 1)));
    }
    std::optional<Split> split = part.NextSplit(axis, size, mesh, sub_axis, batch);
    if (!split) break;
    part.Add(*split);
    split->stride = split->stride * stride;
    layout.Add(*split);
  }
  return {};
}

}  // namespace

std::string AxisText(const Dim& size, const Splits& splits, const Mesh& mesh) {
  if (splits.empty()) return size.ToString();
  std::vector<std::string> parts;
  Dim top = size;
  const auto descend_to = [&](const Dim& bottom) {
    if (top != bottom) parts.push_back(PartText(*Quotient(top, bottom)));
  };
  for (auto first = splits.begin(); first != splits.end();) {
    const auto last = std::adjacent_find(first, splits.end(), [](const Split& a, const Split& b) {
      return !a.IsAt(b) && !(a.is_even() && a.stride == b.top() && b.extent.is_constant());
    });
    const Splits run(first, last == splits.end() ? last : last + 1);
    first += std::ssize(run);
    descend_to(run.front().top());
    // An even split takes in the positions that its blocks are made of.
    top = first == splits.end() ? 1 : first->top();
    if (!run.back().is_even() || !Quotient(run.back().stride, top)->is_constant()) {
      top = run.back().stride;
    }
    const Dim part = *Quotient(run.front().top(), top);
    const bool is_product = !part.is_constant() && part.AsSymbol() == nullptr;
    parts.push_back(
        std::format("{}/{}", is_product ? "?" : PartText(part), mesh.NameOf(SubAxesOf(run))));
  }
  descend_to(1);
  return Join(parts, "*");
}

std::string LayoutText(Dims shape, const Layout& layout, const Mesh& mesh) {
  const auto text = [&](int64_t axis) { return AxisText(shape[axis], layout.Along(axis), mesh); };
  return std::format("[{}]", Join(llvm::seq(std::ssize(shape)), ", ", text));
}

Status ParseAxis(std::string_view text, int64_t axis, const Dim& size, const Mesh& mesh,
                 const Dim& batch, Layout& layout) {
  if (text.find('/') == std::string_view::npos) {
    return AddBlocks(text, axis, size, 1, mesh, batch, layout);
  }
  const auto parts = llvm::to_vector(llvm::split(text, '*'));
  std::vector<std::optional<Dim>> sizes;
  Dim known = 1;
  for (const llvm::StringRef part : parts) {
    known = known * sizes.emplace_back(SizeNamed(part.split('/').first, size)).value_or(1);
  }
  const std::optional<Dim> rest = Quotient(size, known);
  const auto open = llvm::count(sizes, std::nullopt);
  if (!rest || known.range().min < 0 || open > 1 || (open == 0 && *rest != 1)) {
    return BadInput("the parts of '{}' do not make up the axis's size, {}", text, size.ToString());
  }
  Dim stride = size;
  for (const auto [part, given] : llvm::zip(parts, sizes)) {
    const Dim part_size = given.value_or(*rest);
    stride = *Quotient(stride, part_size);
    if (!part.contains('/')) continue;
    INGOT_RETURN_IF_ERROR(
        AddBlocks(part.split('/').second, axis, part_size, stride, mesh, 1, layout));
  }
  return {};
}

}  // namespace ingot::sharding
