// Matmuls with quantised weights, which stay small in memory. A task is a block of rows and one
// panel of columns. Each lane has a column of its own, so nothing is summed across lanes.
//
// - Quantised activations meet the codes as integers. The sums of each group are then scaled, and
//   added to totals in f32.
// - Floats meet codes that are widened a chunk at a time into scratch memory, for all the block's
//   rows. For a row or two, as in decoding, they are widened in registers instead.

#include <cmath>

#include "compiler/codegen/cpu/contractions/tile.h"
#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/functions.h"
#include "compiler/codegen/cpu/language/words.h"

namespace ingot::cpu {
namespace {

using enum ElementType;

// Of the left-hand side, so that a block stays in the second-level cache.
constexpr int64_t kBlockBytes = 384 << 10;
// Rows in a block are a multiple of this, which every tile's divide.
constexpr int64_t kBlockUnit = 24;
// In steps of depth. Every block of the weights is a multiple of a run.
constexpr int64_t kRun = 16;
constexpr int64_t kChunk = 512;
constexpr int64_t kMostRowsInRegisters = 2;
constexpr int64_t kLookaheadBytes = 4096;

class QuantizedDotEmitter : public Emitter {
 public:
  QuantizedDotEmitter(KernelOp kernel, QuantizedDotOp op, const Target& target)
      : kernel_(kernel),
        op_(op),
        bits_(static_cast<int64_t>(op.getBits())),
        row_shape_(Dims(ShapeOf(op)).first(RankOf(op) - 1)),
        rows_(Product(row_shape_)),
        tile_(Tile::Tallest(op.width(), kF32, target)) {
    const int64_t row_bytes = op.multiplies_integers() ? op.depth() : kChunk * ByteSize(kF32);
    most_rows_ = std::clamp<int64_t>(kBlockBytes / row_bytes / kBlockUnit, 1, 8) * kBlockUnit;
    if (op.multiplies_integers()) tile_.rows = target.vector_registers() > 16 ? 6 : 2;
    tasks_ = {CeilDiv(rows_, most_rows_), ShapeOf(op.getCodes())[0]};
  }

  Launch launch() const override {
    const int64_t widened = op_.multiplies_integers() ? 0 : kChunk;
    const Dim steps = (rows_ + 2) * tasks_[1] * tile_.vectors * op_.depth();
    return {.tasks = Product(tasks_),
            .scratch_bytes = (most_rows_ + widened) * tile_.width() * ByteSize(kF32),
            .cycles = FloorDiv(steps, op_.multiplies_integers() ? 6 : 2)};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index place = code.Split(task, tasks_);
    panel_ = place[1];
    first_row_ = place[0] * most_rows_;
    const Dim count = code.Let(Min(rows_ - first_row_, most_rows_), Min(rows_, most_rows_) + 1);
    if (op_.multiplies_integers()) {
      // A tile's results are on their way to memory while the next is computed.
      return ForEachTile(code, count, [&](const Tile& tile, const Dim& row) {
        MultiplyIntegers(code, tile, row, count);
        FinishRows(code, row, tile.rows);
      });
    }
    code.If(
        code.IsNonNegative(kMostRowsInRegisters - count),
        [&] {
          return code.Loop(count, [&](const Dim& row) { MultiplyInRegisters(code, row); }), State();
        },
        [&] { return MultiplyWidened(code, count), State(); });
    FinishRows(code, 0, count);
  }

 private:
  void FinishRows(Code& code, const Dim& top, const Dim& count) {
    const Dim columns = ShapeOf(op_).back();
    const Dim first = panel_ * tile_.width();
    code.Loop(count, [&](const Dim& i) {
      const Index row = RowIndex(code, top + i);
      code.VectorLoop(Min(columns - first, tile_.width()), tile_.lanes, [&](Lanes lanes) {
        const Val sums = code.Load(code.At(Sums(code, top + i), lanes.first), lanes.count);
        lanes.first = first + lanes.first;
        Elements elements(code, kernel_, lanes, columns);
        elements.Finish(op_, Join({row, Index{elements.position()}}), sums);
      });
    });
  }

  // Covers `count` rows with whole tiles, then pairs, and then a single row.
  void ForEachTile(Code& code, const Dim& count,
                   llvm::function_ref<void(const Tile&, const Dim& row)> body) const {
    Dim rest = count;
    for (const int64_t height : {tile_.rows, int64_t{2}, int64_t{1}}) {
      code.Loop(FloorDiv(rest, height),
                [&](const Dim& i) { body(tile_.WithRows(height), count - rest + i * height); });
      rest = Mod(rest, height);
    }
  }

  Address Sums(Code& code, const Dim& row) const {
    return code.At(code.Scratch(0, kF32), row * tile_.width());
  }

  Index RowIndex(Code& code, const Dim& row) const {
    return code.Split(code.Let(first_row_ + row, rows_), row_shape_);
  }

  std::vector<Address> RowStarts(Code& code, const Dim& first, int64_t count) {
    std::vector<Address> starts;
    for (int64_t i = 0; i < count; ++i) {
      Index index = RowIndex(code, first + i);
      index.resize(RankOf(op_.getLhs()));
      starts.push_back(AddressByStrides(code, op_.getLhs(), index));
    }
    return starts;
  }

  // Word number `word` of each of a vector's columns.
  Val LoadCodes(Code& code, const Dim& word, int64_t vector, bool prefetches) {
    const Address start =
        AddressByStrides(code, op_.getCodes(), {panel_, word, vector * tile_.lanes, 0});
    if (prefetches && vector * tile_.lanes * ByteSize(kI32) % kCacheLine == 0)
      code.Prefetch(code.At(start, kLookaheadBytes));
    return code.Load({start.pointer, kI32}, tile_.lanes);
  }

  // The scales or the zero points at `depth`, for each vector.
  State LoadParameters(Code& code, mlir::Value tensor, const Dim& depth) {
    const Dim block = code.Let(FloorDiv(depth, op_.block()), ShapeOf(tensor)[1]);
    State vectors;
    for (int64_t v = 0; v < tile_.vectors; ++v) {
      Elements elements(code, kernel_, {v * tile_.lanes, tile_.lanes}, tile_.width());
      vectors.push_back(EmitCast(code,
                                 elements.Compute(tensor, {panel_, block, elements.position()}),
                                 ElementOf(tensor), kF32));
    }
    return vectors;
  }

  // The zero point of all blocks, if they have one and it is a code.
  std::optional<double> SharedZero() {
    const std::optional<HostTensor> splat = SplatOf(op_.getZeros());
    const double zero = splat ? splat->Get<double>(0) : -1;
    return zero >= 0 && zero <= 255 && zero == std::floor(zero) ? std::optional(zero)
                                                                : std::nullopt;
  }

  // While a task's rows go through its panel, they fetch the next one, at the pace at which they
  // get `done` with their groups. So memory is busy all the time, whether there is one row or many.
  void PrefetchNextPanel(Code& code, const Dim& done, const Dim& bytes_for_each) {
    const Address codes = AddressByStrides(code, op_.getCodes(), {panel_ + 1, 0, 0, 0});
    const Address next = code.At(codes, done * bytes_for_each);
    for (int64_t byte = 0; byte < GroupBytes(); byte += kCacheLine)
      code.Prefetch(code.At(next, byte));
  }

  int64_t GroupBytes() { return op_.group() * bits_ / 8 * tile_.width(); }

  // For the tile at row `first` of the task's `count`.
  void MultiplyIntegers(Code& code, const Tile& tile, const Dim& first, const Dim& count) {
    const Dim share = code.Let(CeilDiv(GroupBytes(), count), GroupBytes() + 1);
    const std::vector<Address> rows = RowStarts(code, first, tile.rows);
    const int64_t group = op_.group();
    const std::optional<double> zero = SharedZero();
    const State totals =
        code.Loop(op_.depth() / group, tile.Zeros(code), [&](const Dim& number, State so_far) {
          PrefetchNextPanel(code, first * (op_.depth() / group) + number * tile.rows, share);
          Elements(code, kernel_)
              .Prefetch(op_.getScales(), {panel_ + 1, FloorDiv(number * group, op_.block()), 0});
          const auto in_group = [&](int64_t row, const Dim& byte, ElementType type) {
            const Dim offset = number * StrideAlong(op_.getLhs(), row_shape_.size()) + byte;
            return code.Load({code.At(rows[row], offset).pointer, type}).Spread(tile.lanes);
          };
          const auto sum_of = [&](int64_t row) {
            return in_group(row, group + ByteSize(kF32), kI32);
          };
          State sums;
          for (int64_t row = 0; row < tile.rows; ++row) {
            sums.resize(sums.size() + tile.vectors,
                        zero ? sum_of(row) * -*zero : code.Integer(0, kI32).Spread(tile.lanes));
          }
          const int64_t run = group % (2 * kRun) == 0 ? 2 * kRun : kRun;
          sums = code.Loop(group / run, sums, [&](const Dim& i, const State& carried) {
            return AddRun(
                code, tile, number * group + i * run, run, carried,
                [&](int64_t row, int64_t byte) { return in_group(row, i * run + byte, kI32); });
          });

          const State scales = LoadParameters(code, op_.getScales(), number * group);
          const State zeros = zero ? State() : LoadParameters(code, op_.getZeros(), number * group);
          for (auto [i, total] : llvm::enumerate(so_far)) {
            const auto row = static_cast<int64_t>(i) / tile.vectors;
            Val sum = EmitCast(code, sums[i], kI32, kF32);
            if (!zero)
              sum = MultiplyAdd(-zeros[i % tile.vectors], EmitCast(code, sum_of(row), kI32, kF32),
                                sum);
            total = MultiplyAdd(sum, scales[i % tile.vectors] * in_group(row, group, kF32), total);
          }
          return so_far;
        });
    tile.Store(code, Sums(code, first), tile.width(), totals);
  }

  // Adds `count` steps from `depth` on. `bytes` gives four of a row's integers, counting from
  // there.
  State AddRun(Code& code, const Tile& tile, const Dim& depth, int64_t count, State sums,
               llvm::function_ref<Val(int64_t row, int64_t byte)> bytes) {
    const int64_t per_word = op_.codes_per_word();
    // VNNI adds each product to the sums at once, and so needs few codes in registers.
    const int64_t at_once = code.target().vnni ? per_word : count;
    for (int64_t done = 0; done < count; done += at_once) {
      std::vector<State> codes(tile.vectors);
      for (int64_t v = 0; v < tile.vectors; ++v) {
        for (int64_t step = done; step < done + at_once; step += per_word) {
          const Val words =
              LoadCodes(code, FloorDiv(depth + step, per_word), v, /*prefetches=*/false);
          for (int shift = 0; shift < 8; shift += static_cast<int>(bits_)) {
            codes[v].push_back(bits_ == 8 ? words
                                          : (words >> shift) &
                                                words.Like(0x01010101 * ((1 << bits_) - 1)));
          }
        }
      }
      for (int64_t row = 0; row < tile.rows; ++row) {
        State left;
        for (int64_t byte = done; byte < done + at_once; byte += 4)
          left.push_back(bytes(row, byte));
        for (int64_t v = 0; v < tile.vectors; ++v) {
          Val& sum = sums[row * tile.vectors + v];
          sum = MultiplyAddCodes(codes[v], left, sum, bits_, code.target());
        }
      }
    }
    return sums;
  }

  // Calls `use` with each vector of weights in the run that starts at `depth`.
  void WidenRun(Code& code, const Dim& depth,
                llvm::function_ref<void(int64_t step, int64_t vector, Val weights)> use) {
    const int64_t per_word = op_.codes_per_word();
    const State scales = LoadParameters(code, op_.getScales(), depth);
    const State zeros = LoadParameters(code, op_.getZeros(), depth);
    const std::optional<double> zero = SharedZero();
    State words(tile_.vectors);
    for (int64_t step = 0; step < kRun; ++step) {
      for (int64_t v = 0; v < tile_.vectors; ++v) {
        if (step % per_word == 0)
          words[v] = LoadCodes(code, FloorDiv(depth + step, per_word), v, /*prefetches=*/true);
        const Val shifted = words[v] >> static_cast<int>(step % per_word * bits_);
        Val centered;
        if (bits_ == 4 && tile_.lanes == 16) {
          centered = zero ? CenterNibbles(shifted, *zero) : CenterNibbles(shifted, 0) - zeros[v];
        } else {
          centered =
              EmitCast(code, shifted & shifted.Like((1 << bits_) - 1), kI32, kF32) - zeros[v];
        }
        use(step, v, centered * scales[v]);
      }
    }
  }

  Dim RunsIn(const Dim& chunk) {
    return Min(op_.depth() / kRun - chunk * (kChunk / kRun), kChunk / kRun);
  }

  // Each chunk is summed apart, here as in MultiplyWidened, since one long sum would drift.
  void MultiplyInRegisters(Code& code, const Dim& row) {
    const Tile tile = tile_.WithRows(1);
    const Address left = RowStarts(code, row, 1).front();
    const State totals = code.Loop(
        CeilDiv(op_.depth(), kChunk), tile.Zeros(code), [&](const Dim& chunk, State so_far) {
          const State sums =
              code.Loop(RunsIn(chunk), tile.Zeros(code), [&](const Dim& run, State carried) {
                const Dim depth = chunk * kChunk + run * kRun;
                WidenRun(code, depth, [&](int64_t step, int64_t vector, Val weights) {
                  carried[vector] =
                      MultiplyAdd(code.Load(code.At(left, depth + step)), weights, carried[vector]);
                });
                return carried;
              });
          for (auto [total, sum] : llvm::zip(so_far, sums)) total = total + sum;
          return so_far;
        });
    tile.Store(code, Sums(code, row), tile.width(), totals);
  }

  void MultiplyWidened(Code& code, const Dim& count) {
    const Address widened = Sums(code, most_rows_);
    const Tile single = tile_.WithRows(1);
    code.Loop(count,
              [&](const Dim& row) { single.Store(code, Sums(code, row), 0, single.Zeros(code)); });
    code.Loop(CeilDiv(op_.depth(), kChunk), [&](const Dim& chunk) {
      code.Loop(RunsIn(chunk), [&](const Dim& run) {
        WidenRun(code, chunk * kChunk + run * kRun, [&](int64_t step, int64_t vector, Val weights) {
          code.Store(code.At(widened, (run * kRun + step) * tile_.width() + vector * tile_.lanes),
                     weights);
        });
      });
      ForEachTile(code, count, [&](const Tile& tile, const Dim& row) {
        TileOperands operands{.rows = RowStarts(code, row, tile.rows),
                              .panel = widened,
                              .depth = RunsIn(chunk) * kRun};
        for (Address& start : operands.rows) start = code.At(start, chunk * kChunk);
        State sums = tile.Accumulate(code, operands, tile.Zeros(code));
        for (auto [sum, earlier] : llvm::zip(sums, tile.Load(code, Sums(code, row), tile.width())))
          sum = earlier + sum;
        tile.Store(code, Sums(code, row), tile.width(), sums);
      });
    });
  }

  KernelOp kernel_;
  mutable QuantizedDotOp op_;
  int64_t bits_;
  Dims row_shape_;
  Dim rows_;
  Tile tile_;
  int64_t most_rows_ = 0;  // In a block.
  Shape tasks_;            // Blocks and panels.
  // Of the task that is being emitted.
  Dim panel_;
  Dim first_row_;
};

}  // namespace

std::unique_ptr<Emitter> MakeQuantizedDotEmitter(KernelOp kernel, const Target& target) {
  auto op = mlir::dyn_cast<QuantizedDotOp>(AnchorsOf(kernel).front());
  return op ? std::make_unique<QuantizedDotEmitter>(kernel, op, target) : nullptr;
}

}  // namespace ingot::cpu
