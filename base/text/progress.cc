// Redraws one terminal line in place.

#include "base/text/progress.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <format>
#include <tuple>
#include <utility>

#include "base/text/events.h"
#include "base/text/json.h"
#include "base/text/units.h"

namespace ingot {
namespace {

constexpr size_t kBarWidth = 20;
constexpr std::chrono::milliseconds kRedrawInterval(100);

size_t TerminalColumns(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(std::string title, size_t total, int descriptor)
    : title_(std::move(title)),
      total_(total),
      descriptor_(descriptor),
      on_terminal_(isatty(descriptor) == 1 && EnvironmentVariable("TERM") != "dumb") {}

void ProgressBar::Update(size_t done, std::string_view detail) {
  const auto now = std::chrono::steady_clock::now();
  if (done != std::exchange(sent_, done) && EventDescriptor() >= 0) {
    SendEvent({{"event", "progress"}, {"task", title_}, {"done", done}, {"total", total_}});
  }
  if (!on_terminal_ || (drawn_ && now - drawn_at_ < kRedrawInterval)) return;
  const size_t filled = done < total_ ? kBarWidth * done / total_ : kBarWidth;
  std::string line = std::format("{} [{:-<{}}] {}/{} {}", title_, std::string(filled, '#'),
                                 kBarWidth, done, total_, detail);

  // A line that wraps cannot be redrawn, and `detail` may quote a model: keep a byte to a column.
  const auto unprintable = [](char byte) { return byte < ' ' || byte > '~'; };
  std::ranges::replace_if(line, unprintable, '?');
  line.resize(std::min(line.size(), TerminalColumns(descriptor_) - 1));
  ReplaceLine(line);
  drawn_ = true;
  drawn_at_ = now;
}

void ProgressBar::Erase() {
  if (std::exchange(drawn_, false)) ReplaceLine("");
}

void ProgressBar::ReplaceLine(std::string_view line) const {
  const std::string text = std::format("\r{}\x1b[K", line);
  // A terminal that has gone away is no reason to stop the work.
  std::ignore = write(descriptor_, text.data(), text.size());
}

}  // namespace ingot
