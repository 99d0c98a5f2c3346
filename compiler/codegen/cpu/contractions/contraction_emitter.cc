// Matmuls and convolutions.
//
//   for each block of rows          its left-hand side stays in the second-level cache
//     for each panel of columns
//       for each chunk of depth     this part of the panel stays there too, as the next is fetched
//         for each tile of rows     its sums stay in registers
//
// A task is a few tiles of one block and one panel. Each sum adds its terms in order of depth,
// whichever thread computes it.

#include "compiler/codegen/cpu/contractions/blocking.h"
#include "compiler/codegen/cpu/contractions/contraction.h"
#include "compiler/codegen/cpu/contractions/tile.h"
#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/kernel_source.h"
#include "ops/reads.h"

namespace ingot::cpu {
namespace {

// A longer epilogue is not repeated for each register; it runs as a loop over the task's sums.
constexpr int64_t kLongestUnrolledEpilogue = 8;

class ContractionEmitter : public Emitter {
 public:
  ContractionEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel),
        product_(AnchorsOf(kernel).front()),
        tile_(product_.TileFor(target)),
        plan_(product_, tile_, BlockingLimits::Of(kernel)) {
    finishes_in_registers_ =
        plan_.chunks == 1 && PointwiseInstructions(kernel) <= kLongestUnrolledEpilogue &&
        (Mod(product_.columns, tile_.width()) == 0 || target.has_mask_registers());
  }

  Launch launch() const override {
    const Dim vectors = product_.batches * product_.rows * plan_.panels * tile_.vectors;
    return {.tasks = Product(plan_.tasks),
            .scratch_bytes = plan_.task_tiles * tile_.rows * tile_.width() * ByteSize(tile_.type),
            .cycles = vectors * (FloorDiv(product_.depth * product_.taps, 2) + 2) +
                      FloorDiv(BytesOf(product_.packed()), 8)};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index place = code.Split(task, plan_.tasks);
    Task part{.batch = place[0], .panel = place[2], .tile_in_block = place[3] * plan_.task_tiles};
    part.first_row = (place[1] * plan_.block_tiles + part.tile_in_block) * tile_.rows;
    const Dim most_rows =
        Min(plan_.task_tiles, plan_.block_tiles - part.tile_in_block) * tile_.rows;
    part.rows = code.Let(Max(Min(product_.rows - part.first_row, most_rows), 0),
                         plan_.most_block_tiles * tile_.rows + 1);

    code.If(IsWanted(code, part), [&] { EmitPart(code, part); });
  }

 private:
  struct Task {
    Dim batch;
    Dim panel;
    Dim tile_in_block;
    Dim first_row;
    Dim rows;
    // Whether a tile must take even the taps that lie wholly in the padding. Null if it always
    // does.
    Val must_multiply_zeros;
  };

  Dim FirstTap(const Dim& chunk) const {
    return FloorDiv(chunk, plan_.depth_chunks) * plan_.chunk_taps;
  }
  Dim TapsOf(const Dim& chunk) const {
    return Min(product_.taps - FirstTap(chunk), plan_.chunk_taps);
  }
  Dim FirstDepth(const Dim& chunk) const {
    return Mod(chunk, plan_.depth_chunks) * plan_.chunk_depth;
  }
  Dim DepthOf(const Dim& chunk) const {
    return plan_.depth_chunks == 1 ? product_.depth
                                   : Min(product_.depth - FirstDepth(chunk), plan_.chunk_depth);
  }

  // False if the kernel computes on demand, and none of the task's rows is asked for.
  Val IsWanted(Code& code, const Task& task) {
    const mlir::Value demand = DemandOf(kernel_);
    if (!demand) return code.Integer(1, ElementType::kBool);
    const Val none = code.Integer(0, ElementType::kBool);
    return code.Loop(task.rows, {none}, [&](const Dim& i, const State& any) {
      const Dim row = code.Let(task.first_row + i, product_.rows);
      const Index index = product_.ResultIndex(task.batch, row, 0);
      return State{any[0] | Elements(code, kernel_).Compute(demand, index)};
    })[0];
  }

  void EmitPart(Code& code, const Task& part) {
    EmitTiles(code, part);
    if (finishes_in_registers_) return;
    product_.FinishRows(code, kernel_, part.batch, part.panel, part.first_row, part.rows,
                        Sums(code, 0));
  }

  void EmitTiles(Code& code, Task part) {
    // Only the last rows of all can be short of a tile. If their number is unknown they go in half
    // tiles. A matmul that may have one row, as in a step of a recurrence, has a tile for that too.
    const Dim spare = Mod(product_.rows, tile_.rows);
    const Tile last = tile_.WithRows(spare.is_constant() ? spare.constant() : tile_.rows / 2);
    const Dim whole = FloorDiv(part.rows, tile_.rows);
    const Dim rest = Mod(part.rows, tile_.rows);
    const bool may_be_single =
        !spare.is_constant() && last.rows > 1 && product_.taps == 1 && Modest(product_.rows) == 1;
    const Dim singles = may_be_single ? Min(rest, 1) - Min(Max(rest - 1, 0), 1) : 0;
    code.Loop(plan_.chunks, [&](const Dim& chunk) {
      if (product_.HasWidePadding()) part.must_multiply_zeros = SpoilsZeros(code, part, chunk);
      if (!IsKnownAtMost(product_.rows, tile_.rows - 1)) {
        code.Loop(whole, [&](const Dim& i) {
          EmitTile(code, part, chunk, tile_, i, i * tile_.rows, /*may_overhang=*/false);
        });
      }
      if (spare == 0) return;
      if (may_be_single) {
        code.If(code.IsNonNegative(singles - 1), [&] {
          EmitTile(code, part, chunk, tile_.WithRows(1), whole, whole * tile_.rows,
                   /*may_overhang=*/true);
        });
      }
      code.Loop(CeilDiv(rest - singles, last.rows), [&](const Dim& i) {
        EmitTile(code, part, chunk, last, whole, whole * tile_.rows + i * last.rows,
                 !spare.is_constant());
      });
    });
  }

  Address ChunkStart(Code& code, const Task& task, const Dim& first_tap,
                     const Dim& first_depth) const {
    const Dim panel_taps = (task.batch * plan_.panels + task.panel) * product_.taps;
    return code.At(product_.Panels(code),
                   ((panel_taps + first_tap) * product_.depth + first_depth) * tile_.width());
  }

  // Whether the chunk has an infinite or NaN weight, which makes NaN of the padding.
  Val SpoilsZeros(Code& code, const Task& task, const Dim& chunk) const {
    if (!IsFloat(tile_.type)) return code.Integer(0, ElementType::kBool);
    const Tile line = tile_.WithRows(1);
    const Address panel = ChunkStart(code, task, FirstTap(chunk), FirstDepth(chunk));
    const TileOperands operands{.rows = {code.Zeros(1, panel.type)},
                                .stride = 0,
                                .panel = panel,
                                .depth = TapsOf(chunk) * DepthOf(chunk),
                                .in_words = product_.in_words()};
    Val total;
    for (const Val sum : line.Accumulate(code, operands, line.Zeros(code)))
      total = total ? total + sum : sum;
    return Any(IsNan(total));
  }

  Address Sums(Code& code, const Dim& row) const {
    return code.At(code.Scratch(0, tile_.type), row * tile_.width());
  }

  // One chunk of the task's tile number `number`, which starts at its row `row`. Where a tile
  // overhangs, it computes the last row again, and stores nothing.
  void EmitTile(Code& code, const Task& task, const Dim& chunk, const Tile& tile, const Dim& number,
                const Dim& row, bool may_overhang) {
    const Dim first_row =
        code.Let(task.first_row + row, product_.rows - (may_overhang ? 0 : tile.rows - 1));
    Index rows;
    std::vector<Contraction::RowStart> starts;
    for (int64_t i = 0; i < tile.rows; ++i) {
      rows.push_back(may_overhang ? code.Let(Min(first_row + i, product_.rows - 1), product_.rows)
                                  : first_row + i);
      starts.push_back(product_.StartRow(code, task.batch, rows.back()));
    }

    const Dim first_tap = FirstTap(chunk);
    const Dim taps = TapsOf(chunk);
    const Dim first_depth = FirstDepth(chunk);
    const Dim depth = DepthOf(chunk);
    const Address chunk_start = ChunkStart(code, task, first_tap, first_depth);

    if (plan_.chunks == 1) PrefetchResults(code, task, rows);
    const auto earlier = [&] {
      return code.If(
          code.IsNonNegative(chunk - 1),
          [&] { return tile.Load(code, Sums(code, row), tile.width()); },
          [&] { return tile.Zeros(code); });
    };
    State sums = plan_.sums_chunks_apart ? tile.Zeros(code) : earlier();
    sums = code.Loop(taps, sums, [&](const Dim& tap, const State& so_far) {
      TileOperands operands{.stride = product_.DepthStride(),
                            .panel = code.At(chunk_start, tap * depth * tile.width()),
                            .depth = depth,
                            .in_words = product_.in_words()};
      for (const auto& start : starts) {
        operands.rows.push_back(
            code.At(product_.RowAt(code, start, first_tap + tap), first_depth * operands.stride));
      }
      // A lone last row reads the panel as one stream, which prefetches only slow down.
      if (plan_.prefetches && !(may_overhang && tile.rows == 1)) {
        // The next chunk follows this one in memory. Each tile of the block fetches its share. Few
        // tiles have large shares, which come fastest as several streams.
        const int64_t row_bytes = tile.width() * ByteSize(chunk_start.type);
        const Dim& tiles = plan_.block_tiles;
        const int64_t streams = CeilDiv(row_bytes, kCacheLine * Modest(tiles)).constant();
        const Dim share =
            code.Let(Min(CeilDiv(row_bytes / streams, tiles), kCacheLine), kCacheLine + 1);
        const Dim step = ((task.tile_in_block + number) * taps + tap) * depth;
        for (int64_t stream = 0; stream < streams; ++stream) {
          const Dim start = taps * depth * (row_bytes + row_bytes / streams * stream);
          operands.lookaheads.push_back(
              {code.At({chunk_start.pointer, ElementType::kU8}, start + step * share), share});
        }
      }
      const auto accumulate = [&] { return tile.Accumulate(code, operands, so_far); };
      if (!task.must_multiply_zeros) return accumulate();
      Val is_needed = task.must_multiply_zeros;
      for (const auto& start : starts)
        is_needed = is_needed | product_.IsInside(code, start, first_tap + tap);
      return code.If(is_needed, accumulate, [&] { return so_far; });
    });

    if (plan_.sums_chunks_apart) {
      const State before = earlier();
      for (auto [sum, rest] : llvm::zip(sums, before)) sum = sum + rest;
    }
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
          const Index index = product_.ResultIndex(task.batch, rows[i], vectors[v].position());
          vectors[v].Finish(product_.result(), index, sums[i * tile.vectors + v]);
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
    const mlir::Value result = kernel_.Computed();
    std::vector<Address> tensors;
    for (const auto [number, yielded] : llvm::enumerate(kernel_.Yielded())) {
      if (yielded != kernel_.Computed(number)) continue;
      tensors.push_back(code.Buffer(kernel_.getNumOperands() + number, ElementOf(yielded)));
    }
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

  KernelOp kernel_;
  Contraction product_;
  Tile tile_;
  Blocking plan_;
  bool finishes_in_registers_ = false;
};

}  // namespace

std::unique_ptr<Emitter> MakeContractionEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<ContractionEmitter>(kernel, target);
}

}  // namespace ingot::cpu
