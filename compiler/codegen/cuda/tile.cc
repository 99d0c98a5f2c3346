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
  const Panel lhs{shape.type, rows, depth, LanesFor(shape.type, shape.depth_run)};
  if (shape.depth_last) return {shape, lhs, {shape.type, columns, depth, lhs.lanes, lhs.end()}};
  return {shape, lhs, {shape.type, depth, columns, LanesFor(shape.type, shape.columns), lhs.end()}};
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

void Tile::FetchRhs(Code& code, const std::string& registers, const Dim& step, const Dim& across,
                    const MatrixReader& read) const {
  if (!shape.depth_last) {
    return rhs.Fetch(code, registers, {shape.depth, shape.columns, step, across}, read);
  }
  rhs.Fetch(code, registers, {shape.columns, shape.depth, across, step},
            [&](Elements& elements, const Dim& n, const Dim& k) { return read(elements, k, n); });
}

void Tile::Add(Code& code, const std::string& sums) const {
  code.Line("{}.Add({}, {});", sums, lhs.pointer(), rhs.pointer());
}

// A step's loads are in flight while the panels of the step before are multiplied.
std::string Tile::Multiply(Code& code, const Dim& down, const Dim& across,
                           const MatrixReader& read_lhs, const MatrixReader& read_rhs) const {
  const std::string sums = Declare(code);
  const Dim steps = CeilDiv(shape.depth, depth());
  code.Loop(0, steps, 1, 1, [&](const Dim& step) {
    const std::string left = lhs.DeclareRegisters(code);
    const std::string right = rhs.DeclareRegisters(code);
    lhs.Fetch(code, left, {shape.rows, shape.depth, down, step}, read_lhs);
    FetchRhs(code, right, step, across, read_rhs);
    if (step != 0) code.If(code.Of(step) + " > 0", [&] { Add(code, sums); });
    code.Line("Barrier();");
    lhs.Stash(code, left);
    rhs.Stash(code, right);
    code.Line("Barrier();");
  });
  code.If(code.Of(steps) + " > 0", [&] { Add(code, sums); });
  code.Line("Barrier();");
  return sums;
}

}  // namespace ingot::cuda
