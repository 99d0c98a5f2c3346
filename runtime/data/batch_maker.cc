#include "runtime/data/batch_maker.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/option.h"
#include "base/system/limits.h"
#include "base/text/join.h"
#include "base/text/units.h"
#include "runtime/data/parallel.h"
#include "runtime/data/sources/image_folder.h"

namespace ingot::data {
namespace {

constexpr int kMostThreads = 16;
constexpr int64_t kMostSamplesJudged = 64;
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

Status Unlike(ElementType type, Sizes shape, ElementType first_type, Sizes first_shape,
              const Feature& feature) {
  const bool could_pad = type == first_type && shape.size() == first_shape.size();
  std::string advice;
  if (could_pad) {
    advice =
        std::format("; the model is not known to ignore padding, so say what to pad with, as in {}",
                    Option(std::format("pad {}=0", feature.input)));
  }
  if (could_pad && feature.is_convolved) {
    advice += std::format(", or compile it with {} for images of one size", Option("dim"));
  }
  return BadInput("it gives {}, and the first sample of its batch gave {}{}", TypeText(type, shape),
                  TypeText(first_type, first_shape), advice);
}

std::span<std::byte> RowOf(const Tensor& tensor, int64_t row) {
  const size_t bytes = tensor.data.bytes.size() / tensor.shape[0];
  // The tensor is read-only to those who are given the batch.
  return std::span(const_cast<std::byte*>(tensor.data.bytes.data()) + row * bytes, bytes);
}

std::vector<int64_t> RowsToRead(const BatchOptions& options, int64_t samples) {
  const std::vector<bool> needed = options.needed_rows && !options.pads
                                       ? options.needed_rows(samples)
                                       : std::vector<bool>(samples, true);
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
  std::vector<Feature> unpadded = options.features;
  std::vector<Key> keys;
  for (Feature& feature : unpadded) {
    keys.push_back({feature.key, feature.if_absent != Feature::IfAbsent::kRefuse,
                    TensorBytes(ElementType::kU8, feature.shape) == 1});
    maker.pools_.push_back(std::make_shared<BufferPool>());
    if (feature.pads_first_axis) feature.shape.front() = kAnySize;
  }
  maker.samples_.resize(keys.size());
  INGOT_ASSIGN_OR_RETURN(maker.decoders_, MakeDecoders(unpadded, options.images));
  if (options.class_names.empty()) {
    INGOT_ASSIGN_OR_RETURN(options.class_names, ListClasses(options.globs));
  }
  const int threads =
      std::min(options.threads > 0 ? options.threads : AvailableCpus(), kMostThreads);
  maker.workers_.resize(
      threads, Worker{.record = Record(keys.size()), .shapes = std::vector<Shape>(keys.size())});
  INGOT_ASSIGN_OR_RETURN(
      maker.dataset_, Dataset::Open(options.globs, std::move(keys), options.class_names, threads));

  const int64_t records = maker.dataset_.size();
  if (records == 0) return BadInput("there are no records in {}", QuoteFirstFew(options.globs));
  if (records <= options.skip) {
    return BadInput("skipping {} leaves none of the {} in {}", options.skip,
                    FormatCount(records, "record"), QuoteFirstFew(options.globs));
  }
  maker.options_ = std::move(options);
  if (maker.samples_per_epoch() == 0) {
    return BadInput("{} leaves none of the {}, since a batch has {}", Option("drop-last"),
                    FormatCount(maker.records(), "record"), maker.options_.batch_size);
  }
  for (size_t feature = 0; feature < unpadded.size(); ++feature) {
    if (unpadded[feature].if_absent == Feature::IfAbsent::kOnesIfUnpadded)
      INGOT_RETURN_IF_ERROR(maker.CheckMaskCanBeMade(feature));
  }
  return maker;
}

// By records from all over the data. Bad ones are passed over: the run reports them in its time.
Status BatchMaker::CheckMaskCanBeMade(size_t mask) {
  const Feature& feature = options_.features[mask];
  const int64_t count = std::min(kMostSamplesJudged, records());
  const EpochOrder order(/*seed=*/0, /*epoch=*/0, records());
  Worker& worker = workers_.front();
  const auto decoder = std::ranges::find(decoders_, feature.twin, &FeatureDecoder::feature);
  std::vector<Sample> sequences;
  for (int64_t i = 0; i < count; ++i) {
    if (!dataset_.Read(options_.skip + order.Shuffled(i), worker.record).ok() ||
        !worker.record.values[mask].is_absent) {
      continue;
    }
    Sample sample;
    const auto place = [&](ElementType type, const Shape& shape) -> Result<std::span<std::byte>> {
      sample = {type, shape, std::vector<std::byte>(*TensorBytes(type, shape))};
      return std::span(sample.data);
    };
    worker.workspace.geometry.reset();
    const Value value = ValueOf(feature.twin, worker);
    if (decoder->decoder->Decode(value, order.AugmentationAt(i), worker.workspace, std::cref(place))
            .ok())
      sequences.push_back(std::move(sample));
  }
  if (sequences.empty() || !MayBePadded(sequences)) return {};
  return BadInput(
      "{} has no '{}', and its samples may be padded already, since they have one length or end in "
      "repeats; store their mask, name it with {}, or give {} if every position is real",
      QuoteFirstFew(options_.globs), feature.input,
      Option(std::format("feature {}=KEY", feature.input)),
      Option(std::format("mask {}", feature.input)));
}

Result<Position> BatchMaker::FindStart() const {
  const Position start = options_.start;
  if (start.epoch < 0 || start.sample < 0 || start.sample > samples_per_epoch()) {
    return BadInput("cannot resume after sample {} of an epoch: the files now give {}",
                    start.sample, samples_per_epoch());
  }
  return start.sample < samples_per_epoch() ? start : Position{start.epoch + 1, 0};
}

Result<Batch> BatchMaker::Make(Position position, const std::atomic<bool>& cancelled, int64_t most,
                               std::span<const Tensor> others) {
  const auto [epoch, first] = position;
  Batch batch{.samples = std::min({options_.batch_size, samples_per_epoch() - first, most}),
              .epoch = epoch};
  const int64_t end = first + batch.samples;
  batch.next = end < samples_per_epoch() ? Position{epoch, end} : Position{epoch + 1, 0};
  for (const Feature& feature : options_.features) {
    if (IsPadded(feature)) samples_[batch.tensors.size()].resize(batch.samples);
    batch.tensors.push_back({feature.input});
  }

  const EpochOrder order(options_.seed, epoch, records());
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
  for (size_t feature = 0; feature < samples_.size(); ++feature) {
    if (!samples_[feature].empty()) INGOT_RETURN_IF_ERROR(JoinSamples(feature, others, batch));
  }
  return batch;
}

bool BatchMaker::IsPadded(const Feature& feature) const {
  return options_.pads &&
         (feature.pads_first_axis || std::ranges::count(feature.shape, kAnySize) > 0);
}

Status BatchMaker::ReadSample(const EpochOrder& order, int64_t position, int64_t row,
                              Worker& worker, Batch& batch) {
  const int64_t index = options_.skip + (options_.shuffle ? order.Shuffled(position) : position);
  INGOT_RETURN_IF_ERROR(dataset_.Read(index, worker.record));
  const Augmentation augmentation = order.AugmentationAt(position);
  worker.workspace.geometry.reset();
  for (const auto& [feature, decoder] : decoders_) {
    const auto place = [&](ElementType type, const Shape& shape) {
      worker.shapes[feature] = shape;
      return PlaceFor(feature, row, type, shape, batch);
    };
    const Status status =
        decoder->Decode(ValueOf(feature, worker), augmentation, worker.workspace, std::cref(place));
    if (status.ok()) continue;
    size_t source = feature;
    while (worker.record.values[source].is_absent) source = options_.features[source].twin;
    return status.At(dataset_.PlaceOf(index, options_.features[source].key));
  }
  const Status agree = options_.pads ? CheckSizesAgree(options_.features, worker.shapes) : Status();
  return agree.ok() ? agree : agree.At(dataset_.PlaceOf(index, options_.features.front().key));
}

Value BatchMaker::ValueOf(size_t feature, Worker& worker) const {
  const Value& value = worker.record.values[feature];
  if (!value.is_absent) return value;
  const size_t twin = options_.features[feature].twin;
  if (options_.features[feature].if_absent == Feature::IfAbsent::kCopy)
    return ValueOf(twin, worker);
  worker.ones.assign(worker.shapes[twin].front(), std::byte{1});
  return {{ElementType::kU8, worker.ones}};
}

Result<std::span<std::byte>> BatchMaker::PlaceFor(size_t position, int64_t row, ElementType type,
                                                  const Shape& shape, Batch& batch) {
  const Feature& feature = options_.features[position];
  if (!IsPadded(feature)) {
    Tensor& tensor = batch.tensors[position];
    if (row == 0)
      INGOT_RETURN_IF_ERROR(Allocate(batch.samples, type, shape, *pools_[position], tensor));
    const Sizes first = Sizes(tensor.shape).subspan(1);
    if (type == tensor.type && std::ranges::equal(shape, first)) return RowOf(tensor, row);
    return Unlike(type, shape, tensor.type, first, feature);
  }
  const Sample& first = samples_[position].front();
  if (row > 0 && type != first.type) return Unlike(type, shape, first.type, first.shape, feature);
  if (feature.pads_first_axis && shape.size() == feature.shape.size() &&
      shape.front() > feature.shape.front()) {
    return BadInput("it has the length {}, and input '{}' takes at most {}", shape.front(),
                    feature.input, feature.shape.front());
  }
  Sample& sample = samples_[position][row];
  sample.type = type;
  sample.shape = shape;
  sample.data.resize(*TensorBytes(type, shape));
  return std::span(sample.data);
}

Status BatchMaker::JoinSamples(size_t position, std::span<const Tensor> others, Batch& batch) {
  const Feature& feature = options_.features[position];
  const std::span<const Sample> samples = samples_[position];
  Shape shape = ShapeToHold(samples);
  const bool is_dense_label = shape.size() != feature.shape.size();
  if (feature.pads_first_axis && !is_dense_label) shape.front() = feature.shape.front();
  if (!others.empty() && others[position].shape.size() == shape.size() + 1) {
    std::ranges::transform(shape, Sizes(others[position].shape).subspan(1), shape.begin(),
                           std::ranges::max);
  }
  Tensor& tensor = batch.tensors[position];
  INGOT_RETURN_IF_ERROR(
      Allocate(batch.samples, samples.front().type, shape, *pools_[position], tensor));
  const std::span rows(RowOf(tensor, 0).data(), tensor.data.bytes.size());
  return Pad(samples, shape, is_dense_label ? 0 : feature.padding, rows)
      .At(std::format("the padding of '{}'", feature.input));
}

}  // namespace ingot::data
