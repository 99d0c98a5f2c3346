#include "runtime/cuda/tensors/input_stage.h"

#include <algorithm>
#include <cstring>

namespace ingot::cuda {
namespace {

// While the GPU fetches one piece of a large input, the host stages the next.
constexpr size_t kPieceBytes = size_t{1} << 20;

bool IsAligned(Bytes bytes) { return DeviceAddress(bytes.data()) % kBufferAlignment == 0; }

}  // namespace

Status InputStage::Place(std::span<Bytes> inputs, std::span<const uint8_t> on_device) {
  uint64_t total = 0;
  bool stages = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!on_device[i] || !IsAligned(inputs[i])) total += Padded(inputs[i].size());
    stages |= !on_device[i] && !inputs[i].empty();
  }
  INGOT_RETURN_IF_ERROR(on_device_.Grow(total, "inputs"));
  if (stages) {
    // An earlier call's inputs may still be on their way.
    INGOT_RETURN_IF_ERROR(stream_.Wait());
    INGOT_RETURN_IF_ERROR(staged_.Grow(total, "inputs"));
  }
  if (prefetcher_ != nullptr) INGOT_RETURN_IF_ERROR(stream_.Follow(prefetcher_->arrived.get()));

  unsent_begin_ = unsent_end_ = 0;
  for (size_t i = 0, offset = 0; i < inputs.size(); ++i) {
    const Bytes input = inputs[i];
    if (on_device[i] && IsAligned(input)) continue;
    const std::span<std::byte> place = on_device_.bytes().subspan(offset, input.size());
    if (const std::byte* there = on_device[i] ? input.data() : FindPrefetched(input)) {
      INGOT_RETURN_IF_ERROR(Send());
      INGOT_RETURN_IF_ERROR(stream_.Copy({there, input.size()}, place.data()));
    } else {
      INGOT_RETURN_IF_ERROR(Upload(input, offset));
    }
    inputs[i] = place;
    offset += Padded(input.size());
  }
  INGOT_RETURN_IF_ERROR(Send());
  return prefetcher_ != nullptr ? stream_.Record(prefetcher_->taken.get()) : Status();
}

Status InputStage::Upload(Bytes input, size_t offset) {
  for (size_t done = 0; done < input.size();) {
    if (unsent_begin_ == unsent_end_) unsent_begin_ = offset + done;
    const size_t piece = std::min(kPieceBytes, input.size() - done);
    std::memcpy(&staged_.bytes()[offset + done], &input[done], piece);
    done += piece;
    unsent_end_ = offset + done;
    if (unsent_end_ - unsent_begin_ >= kPieceBytes) INGOT_RETURN_IF_ERROR(Send());
  }
  return {};
}

Status InputStage::Send() {
  const size_t begin = std::exchange(unsent_begin_, unsent_end_);
  return stream_.Upload(staged_.bytes().subspan(begin, unsent_end_ - begin),
                        on_device_.bytes().data() + begin);
}

const std::byte* InputStage::FindPrefetched(Bytes input) const {
  if (prefetcher_ == nullptr) return nullptr;
  const std::byte* place = prefetcher_->on_device.bytes().data();
  for (const auto& [bytes, owner] : prefetcher_->memory) {
    const uint64_t offset = DeviceAddress(input.data()) - DeviceAddress(bytes.data());
    if (offset <= bytes.size() && input.size() <= bytes.size() - offset) return place + offset;
    place += Padded(bytes.size());
  }
  return nullptr;
}

Status InputStage::Prefetch() {
  std::vector<SharedBytes> memory = std::exchange(expected_, {});
  if (memory.empty()) return {};
  if (prefetcher_ == nullptr) {
    const Gpu& gpu = stream_.gpu();
    INGOT_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, Stream::Create(gpu));
    auto made = std::make_unique<Prefetcher>(std::move(stream));
    INGOT_ASSIGN_OR_RETURN(made->arrived, gpu.NewEvent());
    INGOT_ASSIGN_OR_RETURN(made->taken, gpu.NewEvent());
    INGOT_RETURN_IF_ERROR(made->stream->Record(made->arrived.get()));
    prefetcher_ = std::move(made);
  } else {
    INGOT_RETURN_IF_ERROR(prefetcher_->stream->Wait());
    INGOT_RETURN_IF_ERROR(prefetcher_->stream->Follow(prefetcher_->taken.get()));
  }
  auto& [stream, on_device, staged, arrived, taken, held] = *prefetcher_;
  held.clear();
  uint64_t total = 0;
  for (const SharedBytes& each : memory) total += Padded(each.bytes.size());
  // To free memory waits for the whole GPU, and a wait for other ranks must have its deadline.
  if (total > std::min(staged.bytes().size(), on_device.bytes().size()))
    INGOT_RETURN_IF_ERROR(stream_.Wait());
  INGOT_RETURN_IF_ERROR(on_device.Reserve(total, "next batch"));
  INGOT_RETURN_IF_ERROR(staged.Reserve(total, "next batch"));
  for (size_t offset = 0; const SharedBytes& each : memory) {
    std::ranges::copy(each.bytes, staged.bytes().data() + offset);
    offset += Padded(each.bytes.size());
  }
  INGOT_RETURN_IF_ERROR(stream->Upload(staged.bytes().first(total), on_device.bytes().data()));
  INGOT_RETURN_IF_ERROR(stream->Record(arrived.get()));
  held = std::move(memory);
  return {};
}

}  // namespace ingot::cuda
