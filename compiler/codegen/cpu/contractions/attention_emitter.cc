// Attention. A task is a block of one head's queries. It packs the head's keys and values into
// panels, and then takes a strip of queries at a time through scores, softmax and the second
// matmul, all in scratch memory: the matrix of scores never exists whole.
//
// A lone query, as in decoding, would not repay the packing. It reads keys and values where they
// lie.

#include "compiler/codegen/cpu/contractions/tile.h"
#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/emitters/rows.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cpu {
namespace {

using mlir::Value;

constexpr ElementType kType = ElementType::kF32;
// Rows in a strip: a multiple of every tile's.
constexpr int64_t kStrip = 24;
constexpr int64_t kStripsPerTask = 8;

Tile TileFor(const Dim& rows, const Dim& columns, const Target& target) {
  const int64_t vectors = std::clamp<int64_t>(CeilDiv(columns, target.Lanes()).range().max, 1,
                                              target.vector_registers() / 8);
  const Tile tile = Tile::Tallest(vectors * target.Lanes(), kType, target);
  return tile.WithRows(std::clamp<int64_t>(rows.range().max, 1, tile.rows));
}

// A matmul of a strip by panels, and where in scratch memory its matrices lie, in elements.
struct Stage {
  Tile tile;
  Dim depth;
  Dim columns;
  Dim lhs;
  Dim lhs_stride;
  Dim rhs;
  Dim result;

  Dim padded_columns() const { return CeilDiv(columns, tile.width()) * tile.width(); }
  Dim padded_depth() const { return CeilDiv(depth, tile.lanes) * tile.lanes; }
  Dim RhsOffset(const Dim& k, const Dim& column) const {
    return rhs + (FloorDiv(column, tile.width()) * padded_depth() + k) * tile.width() +
           Mod(column, tile.width());
  }
};

class AttentionEmitter : public Emitter {
 public:
  AttentionEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel), lanes_(target.Lanes()) {
    const std::vector<mlir::Operation*> anchors = AnchorsOf(kernel);
    scores_ = mlir::cast<DotOp>(anchors[0]);
    softmax_ = mlir::cast<SoftmaxOp>(anchors[1]);
    mix_ = mlir::cast<DotOp>(anchors[2]);
    const Dims shape = ShapeOf(scores_);
    heads_ = Product(shape.first(shape.size() - 2));
    queries_ = shape[shape.size() - 2];
    blocks_ = CeilDiv(queries_, kStrip * kStripsPerTask);

    const auto reserve = [&](const Dim& elements) {
      return std::exchange(scratch_, scratch_ + elements);
    };
    first_ = {TileFor(queries_, shape.back(), target), ShapeOf(scores_.getLhs()).back(),
              shape.back()};
    second_ = {TileFor(queries_, ShapeOf(mix_).back(), target), shape.back(), ShapeOf(mix_).back()};
    first_.lhs_stride = first_.padded_depth();
    first_.lhs = reserve(first_.lhs_stride * kStrip);
    for (Stage* stage : {&first_, &second_}) {
      stage->rhs = reserve(stage->padded_depth() * stage->padded_columns());
      stage->result = reserve(stage->padded_columns() * kStrip);
    }
    second_.lhs = first_.result;
    second_.lhs_stride = first_.padded_columns();
  }

  Launch launch() const override {
    const Dim per_vector = FloorDiv(first_.depth + second_.columns, 2) + 20;
    return {.tasks = heads_ * blocks_,
            .scratch_bytes = scratch_ * ByteSize(kType),
            .cycles = heads_ * (queries_ + 4) * CeilDiv(first_.columns, lanes_) * per_vector};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Dim head = code.Let(FloorDiv(task, blocks_), heads_);
    const Dim block_start = code.Let(Mod(task, blocks_), blocks_) * (kStrip * kStripsPerTask);
    if (!RunsAlongDepth(scores_.getRhs()) || RunsAlongDepth(mix_.getRhs())) {
      return EmitBlock(code, head, block_start);
    }
    code.If(
        code.IsNonNegative(1 - queries_), [&] { return EmitLoneQuery(code, head), State(); },
        [&] { return EmitBlock(code, head, block_start), State(); });
  }

 private:
  static bool RunsAlongDepth(Value matrix) {
    const Index probe = Positions("i", ShapeOf(matrix));
    return CountScatteredReads(matrix, probe, probe.back()) >
           CountScatteredReads(matrix, probe, probe[probe.size() - 2]);
  }

  void EmitLoneQuery(Code& code, const Dim& head) {
    const Val zeros = code.Number(kType, 0).Spread(lanes_);
    CopyQuery(code, head, 0, 0);
    code.Loop(first_.columns, [&](const Dim& key) {
      const State products = code.VectorLoop(
          first_.depth, lanes_, {zeros}, [&](const Lanes& lanes, const State& so_far) -> State {
            Elements elements(code, kernel_, lanes, first_.depth);
            const Value keys = scores_.getRhs();
            const Val sums = MultiplyAdd(
                code.Load(At(code, first_.lhs + lanes.first), lanes_),
                elements.Compute(keys, InHead(keys, head, elements.position(), key)), so_far[0]);
            return {lanes.mask ? Select(lanes.mask, sums, so_far[0]) : sums};
          });
      code.Store(At(code, first_.result + key), FoldLanes(products[0], std::plus()));
    });
    WeighKeys(code, head, 0, 0);
    const Tile tile = second_.tile.WithRows(1);
    code.Loop(CeilDiv(second_.columns, tile.width()), [&](const Dim& panel) {
      const auto values = [&](const Dim& key, int64_t vector) {
        const Dim first = panel * tile.width() + vector * lanes_;
        return ComputeRow(code, mix_.getRhs(), head, key,
                          code.LanesBelow(first, lanes_, second_.columns));
      };
      const TileOperands operands{.rows = {At(code, second_.lhs)},
                                  .panel = At(code, second_.rhs),
                                  .depth = second_.depth,
                                  .compute = values};
      tile.Store(code, At(code, second_.result + panel * tile.width()), 0,
                 tile.Accumulate(code, operands, tile.Zeros(code)));
    });
    FinishRow(code, head, 0, 0);
  }

  void EmitBlock(Code& code, const Dim& head, const Dim& block_start) {
    Pack(code, first_, scores_.getRhs(), head);
    Pack(code, second_, mix_.getRhs(), head);

    code.Loop(Min(CeilDiv(queries_ - block_start, kStrip), kStripsPerTask), [&](const Dim& strip) {
      const Dim start = block_start + strip * kStrip;
      const Dim rows = code.Let(Min(queries_ - start, kStrip), kStrip + 1);
      const auto for_each_row = [&](auto body) {
        code.Loop(rows, [&](const Dim& row) { body(row, code.Let(start + row, queries_)); });
      };
      for_each_row([&](const Dim& row, const Dim& query) { CopyQuery(code, head, row, query); });
      Multiply(code, first_, rows);
      for_each_row([&](const Dim& row, const Dim& query) { WeighKeys(code, head, row, query); });
      Multiply(code, second_, rows);
      for_each_row([&](const Dim& row, const Dim& query) { FinishRow(code, head, row, query); });
    });
  }

  static Address At(Code& code, const Dim& offset) {
    return code.At(code.Scratch(0, kType), offset);
  }

  Val ComputeRow(Code& code, Value matrix, const Dim& head, const Dim& row, const Lanes& lanes) {
    Elements elements(code, kernel_, lanes, ShapeOf(matrix).back());
    return elements.Compute(matrix, InHead(matrix, head, row, elements.position()));
  }

  void Pack(Code& code, const Stage& stage, Value matrix, const Dim& head) {
    if (!RunsAlongDepth(matrix)) {
      code.Loop(stage.depth, [&](const Dim& k) {
        code.VectorLoop(stage.columns, lanes_, [&](const Lanes& lanes) {
          const Val elements = ComputeRow(code, matrix, head, k, lanes);
          code.Store(At(code, stage.RhsOffset(k, lanes.first)), elements);
        });
      });
      return;
    }
    // Keys mostly lie transposed: squares of them are read along the depth, and turned in
    // registers.
    code.Loop(CeilDiv(stage.columns, lanes_), [&](const Dim& group) {
      code.VectorLoop(stage.depth, lanes_, [&](const Lanes& lanes) {
        State square;
        for (int64_t i = 0; i < lanes_; ++i) {
          Elements elements(code, kernel_, lanes, stage.depth);
          const Dim column = Min(group * lanes_ + i, stage.columns - 1);
          square.push_back(
              elements.Compute(matrix, InHead(matrix, head, elements.position(), column)));
        }
        for (int64_t k = 0; const Val row : Transposed(square)) {
          code.Store(At(code, stage.RhsOffset(lanes.first + k++, group * lanes_)), row);
        }
      });
    });
  }

  // Tiles are whole, so they may compute rows and columns past the last, which nothing reads.
  static void Multiply(Code& code, const Stage& stage, const Dim& rows) {
    const Tile& tile = stage.tile;
    code.Loop(CeilDiv(stage.columns, tile.width()), [&](const Dim& panel) {
      code.Loop(CeilDiv(rows, tile.rows), [&](const Dim& number) {
        const Dim row = number * tile.rows;
        TileOperands operands{.panel = At(code, stage.RhsOffset(0, panel * tile.width())),
                              .depth = stage.depth};
        for (int64_t i = 0; i < tile.rows; ++i) {
          operands.rows.push_back(At(code, stage.lhs + (row + i) * stage.lhs_stride));
        }
        const State sums = tile.Accumulate(code, operands, tile.Zeros(code));
        tile.Store(code,
                   At(code, stage.result + row * stage.padded_columns() + panel * tile.width()),
                   stage.padded_columns(), sums);
      });
    });
  }

  void CopyQuery(Code& code, const Dim& head, const Dim& row, const Dim& query) {
    code.VectorLoop(first_.depth, lanes_, [&](const Lanes& lanes) {
      const Val elements = ComputeRow(code, scores_.getLhs(), head, query, lanes);
      code.Store(At(code, first_.lhs + row * first_.lhs_stride + lanes.first), elements);
    });
  }

  // Turns a row of scores into the weights of the values, in place.
  void WeighKeys(Code& code, const Dim& head, const Dim& row, const Dim& query) {
    const Row scores{At(code, first_.result + row * first_.padded_columns()), first_.columns,
                     lanes_};
    const auto follow = [&](const Lanes& lanes, Value anchor, Val values, Value end) {
      Elements elements(code, kernel_, lanes, scores.length);
      return elements.Follow(anchor, InHead(anchor, head, query, elements.position()), values, end);
    };
    EmitSoftmax(
        code, scores, /*log=*/false,
        [&](const Lanes& lanes) {
          return follow(lanes, scores_, code.Load(code.At(scores.memory, lanes.first), lanes_),
                        softmax_.getInput());
        },
        [&](const Lanes& lanes, Val probabilities) {
          const Val weights = follow(lanes, softmax_, probabilities, mix_.getLhs());
          code.Store(code.At(scores.memory, lanes.first), weights);
        });
  }

  void FinishRow(Code& code, const Dim& head, const Dim& row, const Dim& query) {
    code.VectorLoop(second_.columns, lanes_, [&](const Lanes& lanes) {
      Elements elements(code, kernel_, lanes, second_.columns);
      const Val sums = code.Load(
          At(code, second_.result + row * second_.padded_columns() + lanes.first), lanes_);
      elements.Finish(mix_, InHead(mix_, head, query, elements.position()), sums);
    });
  }

  KernelOp kernel_;
  int64_t lanes_;
  DotOp scores_;
  SoftmaxOp softmax_;
  DotOp mix_;
  Dim heads_;
  Dim queries_;
  Dim blocks_;
  Stage first_;   // Queries by keys.
  Stage second_;  // Weights by values.
  Dim scratch_;   // In elements.
};

}  // namespace

std::unique_ptr<Emitter> MakeAttentionEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<AttentionEmitter>(kernel, target);
}

}  // namespace ingot::cpu
