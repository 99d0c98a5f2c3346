#include "runtime/execution/undo.h"

#include <vector>

namespace ingot {

Status Undo(const manifest::KernelStep& step, std::span<const int64_t> values,
            std::span<const Bytes> buffers, Device& device) {
  const Bytes state = buffers[step.results().front()];
  const Bytes rows = buffers[step.journal->rows];
  const int64_t outer = values[step.journal->outer];
  std::vector<int64_t> places(buffers[step.journal->places].size() / sizeof(int64_t));
  if (outer <= 0 || places.empty()) return {};
  const int64_t row_bytes = std::ssize(rows) / outer / std::ssize(places);
  if (row_bytes == 0) return {};
  const std::span<std::byte> downloaded = std::as_writable_bytes(std::span(places));
  INGOT_RETURN_IF_ERROR(
      device.Download(buffers[step.journal->places].first(downloaded.size()), downloaded.data()));
  const int64_t extent = std::ssize(state) / outer / row_bytes;
  for (int64_t row = 0; row < outer * std::ssize(places); ++row) {
    const int64_t place = places[row % places.size()];
    if (place < 0 || place >= extent) continue;
    const std::byte* home = &state[(row / std::ssize(places) * extent + place) * row_bytes];
    INGOT_RETURN_IF_ERROR(
        device.Copy(rows.subspan(row * row_bytes, row_bytes), const_cast<std::byte*>(home)));
  }
  return {};
}

}  // namespace ingot
