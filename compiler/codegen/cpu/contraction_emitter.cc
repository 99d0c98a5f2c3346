// Matrix products and convolutions.
//
//   for each block of rows          its left-hand side stays in the second-level cache
//     for each panel of columns
//       for each chunk of depth     this part of the panel stays there too, while the next is
//       fetched
//         for each tile of rows     its sums stay in registers
//
// A task is a few tiles of one block and one panel. Each sum adds its terms in order of depth,
// whichever thread computes it.
//
// Quantized weights are widened a chunk at a time, into scratch memory, for a whole block of rows.
// For a row or two, as in decoding, they are widened in registers instead.

#include "compiler/codegen/cpu/access.h"
#include "compiler/codegen/cpu/elements.h"
#include "compiler/codegen/cpu/emitters.h"
#include "compiler/codegen/cpu/product.h"
#include "compiler/codegen/cpu/tile.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kDeepestChunk = 1152;
// The most of the left-hand side that a block may hold for one chunk, and the most rows.
constexpr int64_t kBlockBytes = 512 << 10;
constexpr int64_t kTallestBlock = 256;
constexpr int64_t kTilesPerTask = 4;
// A right-hand side up to this size is soon read, and then stays in the cache.
constexpr int64_t kLargestResident = 64 << 10;
// A longer epilogue is not repeated for each register; it runs as a loop over the task's sums.
constexpr int64_t kLongestUnrolledEpilogue = 8;

constexpr int64_t kMostRowsToWidenFor = 2;

// Cuts `total` into the fewest equal parts of at most `most`, and gives their size.
Dim EvenPart(const Dim& total, int64_t most) {
  return total.is_constant() ? Max(CeilDiv(total, CeilDiv(total, most)), 1) : most;
}

class ContractionEmitter : public Emitter {
 public:
  ContractionEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel),
        product_(AnchorsOf(kernel).front()),
        tile_(Tile::Tallest(ShapeOf(product_.packed()).back().constant(),
                            ElementOf(product_.packed()), target)),
        panels_(CeilDiv(product_.columns, tile_.width())) {
    // A chunk is some whole taps, or a part of one.
    chunk_depth_ = Min(CeilDiv(EvenPart(product_.depth, kDeepestChunk), 16) * 16,
                       Max(product_.depth.range().max, 1))
                       .constant();
    depth_chunks_ = Max(CeilDiv(product_.depth, chunk_depth_), 1);
    chunk_taps_ =
        depth_chunks_ == 1 ? EvenPart(product_.taps, kDeepestChunk / chunk_depth_).constant() : 1;
    chunks_ = Max(CeilDiv(product_.taps, chunk_taps_), 1) * depth_chunks_;

    int64_t block_rows =
        std::min(kBlockBytes / (chunk_depth_ * ByteSize(tile_.type)), kTallestBlock);
    // If the whole right-hand side stays in the cache, short blocks go through memory in order.
    is_resident_ = !widens() && IsKnownAtMost(BytesOf(product_.packed()), kLargestResident);
    if (is_resident_) block_rows = kTilesPerTask * tile_.rows;
    const Dim tiles = CeilDiv(product_.rows, tile_.rows);
    most_block_tiles_ = block_rows / tile_.rows;
    blocks_ = CeilDiv(tiles, most_block_tiles_);
    block_tiles_ = Min(CeilDiv(tiles, blocks_), most_block_tiles_);
    // Between chunks a task's sums wait in scratch memory, so that it must be the whole block.
    const bool splits_blocks = chunks_ == 1 && !widens();
    task_tiles_ = splits_blocks ? EvenPart(block_tiles_, kTilesPerTask) : block_tiles_;
    tasks_ = {product_.batches, blocks_, panels_,
              splits_blocks ? CeilDiv(block_tiles_, task_tiles_) : 1};

    finishes_in_registers_ =
        chunks_ == 1 && PointwiseInstructions(kernel) <= kLongestUnrolledEpilogue &&
        (Mod(product_.columns, tile_.width()) == 0 || target.has_mask_registers());
  }

  Launch launch() const override {
    const Dim vectors = product_.batches * product_.rows * panels_ * tile_.vectors;
    return {.tasks = Product(tasks_),
            .scratch_bytes =
                (task_tiles_ * tile_.rows + WidenedRows()) * tile_.width() * ByteSize(tile_.type),
            .cycles = vectors * (FloorDiv(product_.depth * product_.taps, 2) + 2) +
                      FloorDiv(BytesOf(product_.packed()), 8)};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index place = code.Split(task, tasks_);
    Task part{.batch = place[0], .panel = place[2], .tile_in_block = place[3] * task_tiles_};
    part.first_row = (place[1] * block_tiles_ + part.tile_in_block) * tile_.rows;
    const Dim most_rows = Min(task_tiles_, block_tiles_ - part.tile_in_block) * tile_.rows;
    part.rows = code.Let(Max(Min(product_.rows - part.first_row, most_rows), 0),
                         most_block_tiles_ * tile_.rows + 1);

    if (widens()) {
      const auto emit = [&](bool in_registers) {
        part.widens_in_registers = in_registers;
        in_registers ? EmitRows(code, part) : EmitTiles(code, part);
        return State();
      };
      code.If(
          code.IsNonNegative(kMostRowsToWidenFor - part.rows), [&] { return emit(true); },
          [&] { return emit(false); });
    } else {
      EmitTiles(code, part);
    }
    if (!finishes_in_registers_) EmitEpilogueLoop(code, part);
  }

 private:
  struct Task {
    Dim batch;
    Dim panel;
    Dim tile_in_block;
    Dim first_row;
    Dim rows;
    bool widens_in_registers = false;
  };

  bool widens() const { return !mlir::isa<mlir::BlockArgument>(product_.packed()); }
  // They come first in scratch memory, and the sums after them.
  int64_t WidenedRows() const { return widens() ? chunk_depth_ : 0; }

  Dim FirstDepth(const Dim& chunk) const { return Mod(chunk, depth_chunks_) * chunk_depth_; }
  Dim DepthOf(const Dim& chunk) const {
    return depth_chunks_ == 1 ? product_.depth
                              : Min(product_.depth - FirstDepth(chunk), chunk_depth_);
  }

  void EmitTiles(Code& code, const Task& part) {
    // Only the last rows of all can be short of a tile. If their number is unknown they go in half
    // tiles, which are no slower than single rows: each sum waits for its last addition.
    const Dim spare = Mod(product_.rows, tile_.rows);
    const Tile last = tile_.WithRows(spare.is_constant() ? spare.constant() : tile_.rows / 2);
    const Dim whole = FloorDiv(part.rows, tile_.rows);
    code.Loop(chunks_, [&](const Dim& chunk) {
      if (widens()) WidenChunk(code, part, chunk);
      if (!IsKnownAtMost(product_.rows, tile_.rows - 1)) {
        code.Loop(whole, [&](const Dim& i) {
          EmitTile(code, part, chunk, tile_, i, i * tile_.rows, /*may_overhang=*/false);
        });
      }
      if (spare == 0) return;
      code.Loop(CeilDiv(Mod(part.rows, tile_.rows), last.rows), [&](const Dim& i) {
        EmitTile(code, part, chunk, last, whole, whole * tile_.rows + i * last.rows,
                 !spare.is_constant());
      });
    });
  }

  void EmitRows(Code& code, const Task& task) {
    code.Loop(chunks_, [&](const Dim& chunk) {
      code.Loop(task.rows, [&](const Dim& row) {
        EmitTile(code, task, chunk, tile_.WithRows(1), 0, row, /*may_overhang=*/false);
      });
    });
  }

  Val Widen(Code& code, const Task& task, const Dim& depth, int64_t vector) const {
    Elements elements(code, kernel_, {vector * tile_.lanes, tile_.lanes}, tile_.width());
    return elements.Compute(product_.packed(), {0, task.panel, depth, elements.position()});
  }

  // Two rows at a time, which may share their bytes.
  void WidenChunk(Code& code, const Task& task, const Dim& chunk) const {
    code.Loop(FloorDiv(DepthOf(chunk), 2), [&](const Dim& pair) {
      for (int64_t i = 0; i < 2 * tile_.vectors; ++i) {
        const Dim row = 2 * pair + i / tile_.vectors;
        code.Store(code.At(code.Scratch(0, tile_.type), 2 * pair * tile_.width() + i * tile_.lanes),
                   Widen(code, task, FirstDepth(chunk) + row, i % tile_.vectors));
      }
    });
  }

  Address ChunkStart(Code& code, const Task& task, const Dim& first_tap,
                     const Dim& first_depth) const {
    if (widens()) return code.Scratch(0, tile_.type);
    const auto operand = mlir::cast<mlir::BlockArgument>(product_.packed());
    const Dim panel_taps = (task.batch * panels_ + task.panel) * product_.taps;
    return code.At(code.Buffer(operand.getArgNumber(), ElementOf(operand)),
                   ((panel_taps + first_tap) * product_.depth + first_depth) * tile_.width());
  }

  Address Sums(Code& code, const Dim& row) const {
    return code.At(code.Scratch(0, tile_.type), (WidenedRows() + row) * tile_.width());
  }

  // One chunk of the task's tile number `number`, which starts at its row `row`. Where a tile
  // overhangs, it computes the last row again, and stores nothing.
  void EmitTile(Code& code, const Task& task, const Dim& chunk, const Tile& tile, const Dim& number,
                const Dim& row, bool may_overhang) {
    const Dim first_row =
        code.Let(task.first_row + row, product_.rows - (may_overhang ? 0 : tile.rows - 1));
    Index rows;
    std::vector<MatrixProduct::RowStart> starts;
    for (int64_t i = 0; i < tile.rows; ++i) {
      rows.push_back(may_overhang ? code.Let(Min(first_row + i, product_.rows - 1), product_.rows)
                                  : first_row + i);
      starts.push_back(product_.StartRow(code, task.batch, rows.back()));
    }

    const Dim first_tap = FloorDiv(chunk, depth_chunks_) * chunk_taps_;
    const Dim taps = Min(product_.taps - first_tap, chunk_taps_);
    const Dim first_depth = FirstDepth(chunk);
    const Dim depth = DepthOf(chunk);
    const Address chunk_start = ChunkStart(code, task, first_tap, first_depth);

    if (chunks_ == 1) PrefetchResults(code, task, rows);
    State sums = code.If(
        code.IsNonNegative(chunk - 1),
        [&] { return tile.Load(code, Sums(code, row), tile.width()); },
        [&] { return tile.Zeros(code); });
    sums = code.Loop(taps, sums, [&](const Dim& tap, const State& so_far) {
      TileOperands operands{.stride = product_.DepthStride(),
                            .panel = code.At(chunk_start, tap * depth * tile.width()),
                            .depth = depth};
      for (const auto& start : starts) {
        operands.rows.push_back(
            code.At(product_.RowAt(code, start, first_tap + tap), first_depth * operands.stride));
      }
      if (task.widens_in_registers) {
        operands.compute = [&](const Dim& k, int64_t vector) {
          return Widen(code, task, first_depth + k, vector);
        };
      } else if (!is_resident_ && !widens()) {
        // The next chunk follows this one in memory. Each tile of the block fetches its share.
        const int64_t row_bytes = tile.width() * ByteSize(chunk_start.type);
        const Dim share = code.Let(Min(CeilDiv(row_bytes, block_tiles_), 64), 65);
        const Dim step = ((task.tile_in_block + number) * taps + tap) * depth;
        operands.lookahead = {code.At({chunk_start.pointer, ElementType::kU8},
                                      taps * depth * row_bytes + step * share),
                              share};
      }
      return tile.Accumulate(code, operands, so_far);
    });

    if (!finishes_in_registers_) return tile.Store(code, Sums(code, row), tile.width(), sums);
    std::vector<Elements> columns;
    for (int64_t v = 0; v < tile.vectors; ++v) {
      const Dim first = task.panel * tile.width() + v * tile.lanes;
      columns.emplace_back(code, kernel_, code.LanesBelow(first, tile.lanes, product_.columns),
                           product_.columns);
    }
    for (int64_t i = 0; i < tile.rows; ++i) {
      const auto finish = [&](std::vector<Elements>& vectors) {
        for (int64_t v = 0; v < tile.vectors; ++v) {
          Finish(vectors[v], task, rows[i], sums[i * tile.vectors + v]);
        }
      };
      if (!may_overhang || i == 0) {
        finish(columns);
        continue;
      }
      // What a branch emits is of no use outside it.
      std::vector<Elements> copies = columns;
      code.If(code.IsNonNegative(product_.rows - 1 - first_row - i), [&] { finish(copies); });
    }
  }

  // A tile's results lie in short pieces, a row apart, which the processor does not foresee. So do
  // those of any operand of their shape, such as a residual.
  void PrefetchResults(Code& code, const Task& task, Dims rows) {
    const mlir::Value result = kernel_.Yielded();
    std::vector<Address> tensors = {code.Buffer(kernel_.getNumOperands(), ElementOf(result))};
    for (const mlir::BlockArgument operand : kernel_.getBody()->getArguments()) {
      const auto is_map = [](mlir::Operation* user) { return mlir::isa<MapOp>(user); };
      if (operand.getType() == result.getType() && llvm::any_of(operand.getUsers(), is_map)) {
        tensors.push_back(code.Buffer(operand.getArgNumber(), ElementOf(operand)));
      }
    }
    for (const Address tensor : tensors) {
      for (const Dim& row : rows) {
        const Index index = product_.ResultIndex(task.batch, row, task.panel * tile_.width());
        const Address start = code.At(tensor, Linearize(index, ShapeOf(product_.result())));
        for (int64_t column = 0; column < tile_.width();
             column += kCacheLine / ByteSize(tensor.type)) {
          code.Prefetch(code.At(start, column));
        }
      }
    }
  }

  void EmitEpilogueLoop(Code& code, const Task& task) {
    const Dim first = task.panel * tile_.width();
    code.Loop(task.rows, [&](const Dim& i) {
      const Dim row = code.Let(task.first_row + i, product_.rows);
      code.VectorLoop(Min(product_.columns - first, tile_.width()), tile_.lanes, [&](Lanes lanes) {
        const Val sums = code.Load(code.At(Sums(code, i), lanes.first), lanes.count);
        lanes.first = first + lanes.first;
        Elements elements(code, kernel_, lanes, product_.columns);
        Finish(elements, task, row, sums);
      });
    });
  }

  void Finish(Elements& elements, const Task& task, const Dim& row, Val sums) const {
    elements.Finish(product_.result(), product_.ResultIndex(task.batch, row, elements.position()),
                    sums);
  }

  KernelOp kernel_;
  MatrixProduct product_;
  Tile tile_;
  Dim panels_;
  int64_t chunk_depth_ = 0;
  int64_t chunk_taps_ = 0;
  Dim depth_chunks_;  // For each tap.
  Dim chunks_;
  int64_t most_block_tiles_ = 0;
  Dim block_tiles_;
  Dim blocks_;
  Dim task_tiles_;
  Shape tasks_;  // Batches, blocks, panels, and tasks in each.
  bool is_resident_ = false;
  bool finishes_in_registers_ = false;
};

}  // namespace

std::unique_ptr<Emitter> MakeContractionEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<ContractionEmitter>(kernel, target);
}

}  // namespace ingot::cpu
