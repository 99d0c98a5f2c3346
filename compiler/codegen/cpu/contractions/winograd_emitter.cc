// `to_tiles` and `from_tiles`. Vectors run along the channels, and a task is some channels of one
// tile, which it takes through both multiplications in registers.

#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/kernel_source.h"
#include "ops/contractions/tile_matrix.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kVectorsPerTask = 32;

// A sum of vectors times numbers.
class Combination {
 public:
  void Add(double factor, Val vector) {
    if (factor == 0) return;
    terms_.emplace(factor == 1 ? terms_.begin() : terms_.end(), factor, vector);
  }

  Val Emit(Val like) const {
    Val sum;
    for (const auto& [factor, vector] : terms_) {
      if (!sum) {
        sum = factor == 1 ? vector : vector * factor;
      } else if (std::abs(factor) == 1) {
        sum = factor > 0 ? sum + vector : sum - vector;
      } else {
        sum = MultiplyAdd(vector, vector.Like(factor), sum);
      }
    }
    return sum ? sum : like.Like(0).Spread(like.lanes());
  }

 private:
  std::vector<std::pair<double, Val>> terms_;
};

double Alternating(double factor, int64_t power) { return power % 2 == 0 ? factor : -factor; }

// The points p and -p give neighbouring rows, or columns, that differ only in every other sign.
// Such a pair is the sum and the difference of the same two halves.
State Multiply(const TileMatrix& matrix, State x) {
  const auto all = [](int64_t count, auto holds) { return llvm::all_of(llvm::seq(count), holds); };
  TileMatrix rest = matrix;
  for (int64_t k = 0; k + 1 < matrix.columns && matrix.rows() < matrix.columns; ++k) {
    if (!all(matrix.rows(),
             [&](int64_t i) { return matrix.at(i, k + 1) == Alternating(matrix.at(i, k), i); })) {
      continue;
    }
    const Val sum = x[k] + x[k + 1];
    x[k + 1] = x[k] - x[k + 1];
    x[k] = sum;
    for (int64_t i = 0; i < matrix.rows(); ++i) {
      rest.elements[i * matrix.columns + k + 1] = matrix.at(i, k);
      rest.elements[i * matrix.columns + k + 1 - i % 2] = 0;
    }
    ++k;
  }

  State y;
  for (int64_t i = 0; i < rest.rows(); ++i) {
    const bool is_paired = i + 1 < rest.rows() && all(rest.columns, [&](int64_t k) {
                             return rest.at(i + 1, k) == Alternating(rest.at(i, k), k);
                           });
    std::array<Combination, 2> halves;
    for (int64_t k = 0; k < rest.columns; ++k) {
      halves[is_paired ? k % 2 : 0].Add(rest.at(i, k), x[k]);
    }
    const Val even = halves[0].Emit(x[0]);
    if (!is_paired) {
      y.push_back(even);
      continue;
    }
    const Val odd = halves[1].Emit(x[0]);
    y.insert(y.end(), {even + odd, even - odd});
    ++i;
  }
  return y;
}

class WinogradEmitter : public Emitter {
 public:
  WinogradEmitter(KernelOp kernel, mlir::Operation* anchor, const Target& target)
      : kernel_(kernel),
        to_tiles_(mlir::dyn_cast<ToTilesOp>(anchor)),
        input_(anchor->getOperand(0)),
        result_(anchor->getResult(0)),
        matrix_(to_tiles_ ? TileMatrix::Of(to_tiles_)
                          : TileMatrix::Of(mlir::cast<FromTilesOp>(anchor))),
        tiles_(ShapeOf(to_tiles_ ? result_ : input_)),
        lanes_(target.Lanes()),
        tasks_{tiles_[1], tiles_[2], tiles_[3], CeilDiv(tiles_[4], kVectorsPerTask * lanes_)} {}

  Launch launch() const override {
    return {.tasks = Product(tasks_),
            .cycles = CeilDiv(Product(tiles_), lanes_) * (6 + PointwiseInstructions(kernel_))};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index place = code.Split(task, tasks_);
    to_tiles_ ? EmitToTiles(code, place) : EmitFromTiles(code, place);
  }

 private:
  // Both take a row and a column.
  template <typename Source, typename Sink>
  void Transform(Source source, Sink sink) const {
    std::vector<State> rows(matrix_.rows());
    for (int64_t j = 0; j < matrix_.columns; ++j) {
      State column;
      for (int64_t i = 0; i < matrix_.columns; ++i) column.push_back(source(i, j));
      for (auto [row, element] : llvm::zip(rows, Multiply(matrix_, column))) row.push_back(element);
    }
    for (int64_t i = 0; i < matrix_.rows(); ++i) {
      for (int64_t j = 0; const Val element : Multiply(matrix_, rows[i])) sink(i, j++, element);
    }
  }

  // The task's first channel of a pixel, or zeros if that lies outside the image.
  Address PixelAt(Code& code, const Index& place, int64_t i, int64_t j) {
    const Shape& image = ShapeOf(input_);
    const auto step = static_cast<int64_t>(to_tiles_.getStep());
    const Index index = {place[0], place[1] * step + (i - to_tiles_.getLow()[0]),
                         place[2] * step + (j - to_tiles_.getLow()[1]),
                         place[3] * (kVectorsPerTask * lanes_)};
    Val inside = code.Integer(1, ElementType::kBool);
    for (const int axis : {1, 2}) {
      inside = inside & code.IsNonNegative(index[axis]) &
               code.IsNonNegative(image[axis] - 1 - index[axis]);
    }
    const Address pixel = AddressByStrides(code, input_, index);
    return {Select(inside, pixel.pointer, code.Zeros(kVectorsPerTask * lanes_, pixel.type).pointer),
            pixel.type};
  }

  void EmitToTiles(Code& code, const Index& place) {
    std::vector<Address> pixels;
    for (int64_t i = 0; i < matrix_.columns * matrix_.columns; ++i) {
      pixels.push_back(PixelAt(code, place, i / matrix_.columns, i % matrix_.columns));
    }
    code.BlockLoop(tiles_[4], lanes_, place[3], kVectorsPerTask, [&](const Lanes& lanes) {
      Elements elements(code, kernel_, lanes, tiles_[4]);
      const Dim channel = lanes.first - place[3] * (kVectorsPerTask * lanes_);
      Transform(
          [&](int64_t i, int64_t j) {
            return code.Load(code.At(pixels[i * matrix_.columns + j], channel), lanes_, lanes.mask);
          },
          [&](int64_t i, int64_t j, Val point) {
            if (IsFarAway(result_) && kernel_.Yielded().front() == result_) {
              const Index next = {i * matrix_.rows() + j, place[0], place[1], place[2] + 1,
                                  lanes.first};
              code.Prefetch(code.At(code.Buffer(kernel_.getNumOperands(), ElementType::kF32),
                                    Linearize(next, tiles_)));
            }
            elements.Finish(
                result_,
                {i * matrix_.rows() + j, place[0], place[1], place[2], elements.position()}, point);
          });
    });
  }

  // The condition on which the epilogue takes other values for whole pixels, or null.
  mlir::Value Override() const {
    for (mlir::Operation* user : result_.getUsers()) {
      MapOp select = mlir::dyn_cast<MapOp>(user);
      if (!select || select.getFn() != Fn::kSelect || select.getOperand(2) != result_) continue;
      auto pixels = select.getOperand(0).getDefiningOp<BroadcastOp>();
      if (pixels && ShapeOf(pixels.getInput()).back() == 1) return pixels;
    }
    return {};
  }

  // The guard seldom overrides a pixel, so a tile with none has code that reads no other values.
  void EmitFromTiles(Code& code, const Index& place) {
    const mlir::Value condition = Override();
    if (!condition) return EmitPixels(code, place, {});
    const Shape& image = ShapeOf(result_);
    const int64_t side = matrix_.rows();
    Val any = code.Integer(0, ElementType::kBool);
    for (int64_t i = 0; i < side * side; ++i) {
      const Dim y = Min(place[1] * side + i / side, image[1] - 1);
      const Dim x = Min(place[2] * side + i % side, image[2] - 1);
      any = any | Elements(code, kernel_).Compute(condition, {place[0], y, x, 0});
    }
    code.If(
        any, [&] { return EmitPixels(code, place, {}), State(); },
        [&] { return EmitPixels(code, place, condition), State(); });
  }

  // `known_false` is null, or a condition that holds nowhere in the tile.
  void EmitPixels(Code& code, const Index& place, mlir::Value known_false) {
    const Shape& image = ShapeOf(result_);
    code.BlockLoop(tiles_[4], lanes_, place[3], kVectorsPerTask, [&](const Lanes& lanes) {
      Elements elements(code, kernel_, lanes, tiles_[4]);
      Transform(
          [&](int64_t i, int64_t j) {
            if (IsFarAway(input_)) {
              code.Prefetch(AddressByStrides(
                  code, input_,
                  {i * matrix_.columns + j, place[0], place[1], place[2] + 1, lanes.first}));
            }
            return elements.Compute(input_, {i * matrix_.columns + j, place[0], place[1], place[2],
                                             elements.position()});
          },
          [&](int64_t i, int64_t j, Val pixel) {
            const Dim y = place[1] * matrix_.rows() + i;
            const Dim x = place[2] * matrix_.rows() + j;
            code.If(code.IsNonNegative(image[1] - 1 - y) & code.IsNonNegative(image[2] - 1 - x),
                    [&] {
                      Elements own = elements;
                      const Index index = {place[0], y, x, own.position()};
                      if (known_false)
                        own.Provide(known_false, index, code.Integer(0, ElementType::kBool));
                      own.Finish(result_, index, pixel);
                    });
          });
    });
  }

  KernelOp kernel_;
  ToTilesOp to_tiles_;  // Null for `from_tiles`.
  mlir::Value input_;
  mlir::Value result_;
  TileMatrix matrix_;
  Dims tiles_;
  int64_t lanes_;
  Shape tasks_;  // Samples, tiles down and across, and blocks of channels.
};

}  // namespace

std::unique_ptr<Emitter> MakeWinogradEmitter(KernelOp kernel, const Target& target) {
  mlir::Operation* anchor = AnchorsOf(kernel).front();
  if (!mlir::isa<ToTilesOp, FromTilesOp>(anchor)) return nullptr;
  return std::make_unique<WinogradEmitter>(kernel, anchor, target);
}

}  // namespace ingot::cpu
