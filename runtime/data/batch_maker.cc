#include "runtime/data/batch_maker.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/join.h"
#include "base/limits.h"
#include "base/units.h"
#include "runtime/data/parallel.h"

namespace ingot::data {
namespace {

constexpr int kMostThreads = 16;
constexpr std::chrono::milliseconds kWorkWorthAThread(2);

Status Allocate(int64_t samples, ElementType type, const Shape& shape, BufferPool& pool,
                Tensor& tensor) {
  tensor.type = type;
  tensor.shape = shape;
  tensor.shape.insert(tensor.shape.begin(), samples);
  const std::optional<int64_t> bytes = TensorBytes(type, tensor.shape);
  const std::shared_ptr<std::byte> memory = bytes ? pool.Take(*bytes) : nullptr;
  if (memory == nullptr) {
    return Failed("out of memory for a batch of {}", TypeText(type, tensor.shape));
  }
  tensor.data = {{memory.get(), static_cast<size_t>(*bytes)}, memory};
  return {};
}

Result<std::span<std::byte>> RowOf(const Tensor& tensor, int64_t row, ElementType type,
                                   const Shape& shape) {
  const Sizes sizes = Sizes(tensor.shape).subspan(1);
  if (type != tensor.type || !std::ranges::equal(shape, sizes)) {
    return BadInput("it gives {}, and the first sample of its batch gave {}", TypeText(type, shape),
                    TypeText(tensor.type, sizes));
  }
  const size_t bytes = tensor.data.bytes.size() / tensor.shape[0];
  // The tensor is read-only to those who are given the batch.
  return std::span(const_cast<std::byte*>(tensor.data.bytes.data()) + row * bytes, bytes);
}

std::vector<int64_t> RowsToRead(const BatchOptions& options, int64_t samples) {
  const std::vector<bool> needed =
      options.needed_rows ? options.needed_rows(samples) : std::vector<bool>(samples, true);
  std::vector<int64_t> rows = {0};
  for (int64_t row = 1; row < samples; ++row) {
    if (needed[row]) rows.push_back(row);
  }
  return rows;
}

}  // namespace

Result<BatchMaker> BatchMaker::Open(BatchOptions options) {
  if (options.globs.empty()) return BadInput("no data files are named");
  if (options.features.empty()) return BadInput("no input takes data");
  if (options.batch_size < 1) return BadInput("a batch cannot have {} samples", options.batch_size);
  if (options.skip < 0) return BadInput("cannot skip {} records", options.skip);

  BatchMaker maker;
  INGOT_ASSIGN_OR_RETURN(maker.decoders_, MakeDecoders(options.features, options.images));
  std::vector<std::string> keys;
  for (const Feature& feature : options.features) {
    keys.push_back(feature.key);
    maker.pools_.push_back(std::make_shared<BufferPool>());
  }
  const int threads =
      std::min(options.threads > 0 ? options.threads : AvailableCpus(), kMostThreads);
  maker.workers_.resize(threads, Worker{Record(keys.size())});
  INGOT_ASSIGN_OR_RETURN(maker.dataset_, Dataset::Open(options.globs, std::move(keys), threads));

  const int64_t records = maker.dataset_.size();
  if (records == 0) return BadInput("there are no records in {}", QuoteFirstFew(options.globs));
  if (records <= options.skip) {
    return BadInput("skipping {} leaves none of the {} in {}", options.skip,
                    FormatCount(records, "record"), QuoteFirstFew(options.globs));
  }
  maker.options_ = std::move(options);
  return maker;
}

Result<Position> BatchMaker::FindStart() const {
  const Position start = options_.start;
  if (start.epoch < 0 || start.sample < 0 || start.sample > samples_per_epoch()) {
    return BadInput("cannot resume after sample {} of an epoch: the files now give {}",
                    start.sample, samples_per_epoch());
  }
  return start.sample < samples_per_epoch() ? start : Position{start.epoch + 1, 0};
}

Result<Batch> BatchMaker::Make(Position position, const std::atomic<bool>& cancelled,
                               int64_t most) {
  const auto [epoch, first] = position;
  Batch batch{.samples = std::min({options_.batch_size, samples_per_epoch() - first, most}),
              .epoch = epoch};
  const int64_t end = first + batch.samples;
  batch.next = end < samples_per_epoch() ? Position{epoch, end} : Position{epoch + 1, 0};
  for (const Feature& feature : options_.features) batch.tensors.push_back({feature.input});

  const EpochOrder order(options_.seed, epoch, samples_per_epoch());
  const std::vector<int64_t> rows = RowsToRead(options_, batch.samples);
  const auto read = [&](int thread, int64_t index) {
    const int64_t row = rows[index];
    if (cancelled) return Failed("reading was cancelled");
    return ReadSample(order, first + row, row, workers_[thread], batch);
  };
  // The first sample decides the tensors' shapes, and its time how many threads the rest deserve.
  const auto start = std::chrono::steady_clock::now();
  INGOT_RETURN_IF_ERROR(read(0, 0));
  const Seconds each = std::chrono::steady_clock::now() - start;
  const int threads =
      std::clamp<double>(each * rows.size() / kWorkWorthAThread, 1, workers_.size());
  INGOT_RETURN_IF_ERROR(ParallelFor(1, std::ssize(rows), threads, read));
  return batch;
}

Status BatchMaker::ReadSample(const EpochOrder& order, int64_t position, int64_t row,
                              Worker& worker, Batch& batch) const {
  const int64_t index = options_.skip + (options_.shuffle ? order.Shuffled(position) : position);
  INGOT_RETURN_IF_ERROR(dataset_.Read(index, worker.record));
  const Draw draw = order.DrawAt(position);
  for (size_t i = 0; i < decoders_.size(); ++i) {
    const auto place = [&](ElementType type, const Shape& shape) -> Result<std::span<std::byte>> {
      Tensor& tensor = batch.tensors[i];
      if (row == 0) INGOT_RETURN_IF_ERROR(Allocate(batch.samples, type, shape, *pools_[i], tensor));
      return RowOf(tensor, row, type, shape);
    };
    const Status status =
        decoders_[i]->Decode(worker.record.values[i], draw, worker.workspace, std::cref(place));
    if (!status.ok()) return status.At(dataset_.PlaceOf(index, options_.features[i].key));
  }
  return {};
}

}  // namespace ingot::data
