#include "compiler/codegen/cuda/tile.h"

#include "compiler/codegen/access.h"
#include "compiler/codegen/cuda/planning.h"

namespace ingot::cuda {
namespace {

// That of one instruction of the tensor cores.
constexpr int64_t kLeastDepth = 16;
// The loads that a thread may have in flight. Each takes registers for its address too.
constexpr int64_t kMostFetches = 18;

}  // namespace

bool UsesTensorCores(ElementType type) { return ComputeType(type) != type; }

bool LiesAlongDepth(mlir::Value tensor) {
  const Index index = Positions("i", ShapeOf(tensor));
  return index.back().is_constant() || CountScatteredReads(tensor, index, index[index.size() - 2]) <
                                           CountScatteredReads(tensor, index, index.back());
}

Tile Tile::Of(const MatmulShape& shape, int64_t rows, int64_t depth, int64_t columns) {
  const int64_t along_depth = LanesFor(shape.type, shape.depth_run);
  Tile tile{shape,
            {shape.type, rows, depth, shape.lhs_is_scattered ? 1 : along_depth},
            shape.depth_last
                ? Panel{shape.type, columns, depth, along_depth}
                : Panel{shape.type, depth, columns, LanesFor(shape.type, shape.columns)}};
  tile.rhs.offset = tile.lhs.end();
  const auto is_whole = [&](const Panel& panel) {
    return panel.lanes * ByteSize(shape.type) == kVectorBytes;
  };
  tile.lhs.is_copied = shape.lhs_moves && is_whole(tile.lhs);
  tile.rhs.is_copied = shape.rhs_moves && is_whole(tile.rhs);
  return tile;
}

// Each step waits for memory once, and a small grid has nothing else to hide that behind.
Tile Tile::Deepest(const MatmulShape& shape, int64_t rows, int64_t columns) {
  const int64_t most =
      std::min<int64_t>((rows * columns > 2048 ? 128 : 256) / ByteSize(shape.type), 128);
  for (int64_t depth = PowerOfTwo(shape.depth.range().max, kLeastDepth, most);; depth /= 2) {
    const Tile tile = Of(shape, rows, depth, columns);
    if (depth == kLeastDepth || tile.lhs.turns() + tile.rhs.turns() <= kMostFetches) return tile;
  }
}

Panel Tile::Sums() const {
  return {ComputeType(shape.type), rows(), columns(), LanesFor(shape.type, shape.columns)};
}

std::string Tile::Declare(Code& code) const {
  const std::string sums = code.NewName("sums");
  code.Line("{}<{}, {}, {}, {}, {}> {};", UsesTensorCores(shape.type) ? "TensorTile" : "ScalarTile",
            Name(shape.type), rows(), columns(), depth(), shape.depth_last, sums);
  return sums;
}

std::string Tile::FetchRhs(Code& code, const Dim& step, const Dim& across,
                           const MatrixReader& read) const {
  if (!shape.depth_last) return rhs.Fetch(code, {shape.depth, shape.columns, step, across}, read);
  return rhs.Fetch(
      code, {shape.columns, shape.depth, across, step},
      [&](Elements& elements, const Dim& n, const Dim& k) { return read(elements, k, n); });
}

Tile Tile::InSet(std::string_view set) const {
  const std::string bytes = std::format("({}) % 2 * {}", set, end() - rhs.end());
  return {shape, lhs.Shifted(bytes), rhs.Shifted(bytes)};
}

void Tile::Add(Code& code, const std::string& sums) const {
  code.Line("{}.Add({}, {});", sums, lhs.pointer(), rhs.pointer());
}

// A step's loads fill one set of panels while the other, of the step before, is multiplied.
std::string Tile::Multiply(Code& code, const Dim& down, const Dim& across,
                           const MatrixReader& read_lhs, const MatrixReader& read_rhs,
                           const std::optional<std::pair<Dim, Dim>>& range) const {
  const auto [begin, end] = range.value_or(std::pair(Dim(0), steps()));
  const std::string sums = Declare(code);
  const auto add_before = [&](const Dim& step) {
    if (step == begin) return;
    code.If(std::format("{} > {}", code.Of(step), code.Of(begin)),
            [&] { InSet(code.Of(step + 1)).Add(code, sums); });
  };
  code.Line("Barrier();");
  code.Loop(begin, end, 1, 1, [&](const Dim& step) {
    const Tile next = InSet(code.Of(step));
    const std::string left = next.lhs.Fetch(code, {shape.rows, shape.depth, down, step}, read_lhs);
    const std::string right = next.FetchRhs(code, step, across, read_rhs);
    add_before(step);
    next.lhs.Land(code, left);
    next.rhs.Land(code, right);
    code.Line("Barrier();");
  });
  add_before(end);
  code.Line("Barrier();");
  return sums;
}

}  // namespace ingot::cuda
