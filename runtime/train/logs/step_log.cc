#include "runtime/train/logs/step_log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <tuple>

#include "base/option.h"

namespace ingot::train {
namespace {

constexpr std::string_view kLineStart = R"({"step": )";

// The length of the whole lines at the start that are of steps up to `last`.
size_t LengthUpTo(std::string_view log, int64_t last) {
  size_t length = 0;
  for (size_t end = 0; (end = log.find('\n', length)) != std::string_view::npos; length = end + 1) {
    const std::string_view line = log.substr(length, end - length);
    if (!line.starts_with(kLineStart) || !line.ends_with('}')) break;
    int64_t step = 0;
    std::from_chars(line.data() + kLineStart.size(), line.data() + line.size(), step);
    if (step < 1 || step > last) break;
  }
  return length;
}

// Whether it starts with a step's line, or with as much of one as a full disk may have left.
bool IsLog(std::string_view text) {
  const size_t end = text.find('\n');
  const std::string_view line = text.substr(0, end);
  if (end == std::string_view::npos && kLineStart.starts_with(line)) return true;
  return line.starts_with(kLineStart) &&
         (line.ends_with('}') ? line.find(R"(, "seconds": )") != std::string_view::npos &&
                                    line.find(R"(, "samples": )") != std::string_view::npos
                              : end == std::string_view::npos);
}

// Whether the shell has sent standard output or standard error to it, as with --log /dev/stdout.
bool IsStandardStream(const struct stat& file) {
  return std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&](int descriptor) {
    struct stat stream{};
    return fstat(descriptor, &stream) == 0 && stream.st_dev == file.st_dev &&
           stream.st_ino == file.st_ino;
  });
}

}  // namespace

Status StepLog::Begin(int64_t done, int64_t steps) {
  // The last attempt may have ended in an evaluation, for which a line was held back.
  INGOT_RETURN_IF_ERROR(Flush());
  const auto refusal = [&] {
    return BadInput("cannot write '{}': {}", path_, std::strerror(errno));
  };
  // Without O_NONBLOCK, opening a pipe would wait for a reader.
  file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666));
  struct stat status{};
  if (!file_.valid() || fcntl(file_.get(), F_SETFL, O_APPEND) != 0 ||
      fstat(file_.get(), &status) != 0) {
    return refusal();
  }
  if (!S_ISREG(status.st_mode)) return {};
  INGOT_ASSIGN_OR_RETURN(const MappedFile earlier, MappedFile::Open(path_));
  if (!IsLog(AsText(earlier.bytes()))) {
    if (IsStandardStream(status)) return {};
    return BadInput(
        "{} would destroy '{}', which is no log of Ingot's; remove it, or choose another path",
        Option("log"), path_);
  }
  const std::string_view text = AsText(earlier.bytes());
  const size_t length = LengthUpTo(text, done);
  const size_t last = LengthUpTo(text, done - 1);
  if (last < length && text.substr(last, length - last).find("eval_") == std::string_view::npos) {
    unevaluated_ = {static_cast<off_t>(last), std::string(text.substr(last, length - last - 2))};
  }
  return ftruncate(file_.get(), static_cast<off_t>(length)) == 0 ? Status() : refusal();
}

StepLog::~StepLog() { std::ignore = Flush(); }

Status StepLog::Stepped(const StepReport& report) {
  INGOT_RETURN_IF_ERROR(Flush());
  unevaluated_.reset();
  line_ = std::format(
      R"({}{}, "epoch": {}, "loss": {}, "samples": {}, "learning_rate": {}, "seconds": {:.6f})",
      kLineStart, report.step, report.epoch, report.totals.loss(), report.totals.samples,
      report.learning_rate, report.duration.count());
  return report.evaluation_follows ? Status() : Flush();
}

Status StepLog::Evaluated(int64_t, const Totals& totals) {
  if (const auto written = std::exchange(unevaluated_, {});
      written && ftruncate(file_.get(), written->offset) == 0)
    line_ = written->text;
  const auto add = [&](std::string_view key, std::optional<double> value) {
    if (!value || line_.empty()) return;
    line_ += std::format(R"(, "{}": {})", key,
                         std::isfinite(*value) ? std::format("{}", *value) : "null");
  };
  add("eval_loss", totals.loss());
  add("eval_accuracy", totals.accuracy());
  add("eval_auc", totals.ranking.Auc());
  return Flush();
}

Status StepLog::Flush() {
  if (line_.empty()) return {};
  const std::string line = std::exchange(line_, {}) + "}\n";
  if (file_.WriteAll(AsBytes(line))) return {};
  return Failed("cannot write '{}': {}", path_, std::strerror(errno));
}

}  // namespace ingot::train
