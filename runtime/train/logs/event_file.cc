#include "runtime/train/logs/event_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <filesystem>

#include "formats/protobuf/codec.h"
#include "formats/tensorflow/tfrecord.h"

namespace ingot::train {
namespace {

double WallTime() { return Seconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

void AddScalar(tensorflow::Summary& summary, std::string tag, double value) {
  summary.values.push_back({std::move(tag), static_cast<float>(value)});
}

}  // namespace

Status EventFile::Begin(int64_t done, int64_t steps) {
  std::error_code error;
  std::filesystem::create_directories(directory_, error);
  // TensorBoard reads the files in the order of their names.
  path_ = std::format("{}/events.out.tfevents.{:.6f}.ingot.{}", directory_, WallTime(), getpid());
  if (!error)
    file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file_.valid()) {
    return BadInput("cannot write events in '{}': {}", directory_,
                    error ? error.message() : std::strerror(errno));
  }
  INGOT_RETURN_IF_ERROR(Write({.file_version = "brain.Event:2"}));
  // This makes it forget what earlier runs logged from that step on.
  return Write({.step = done + 1, .session_log = tensorflow::SessionLog()});
}

Status EventFile::Stepped(const StepReport& report) {
  tensorflow::Summary summary;
  AddScalar(summary, "train/loss", report.totals.loss());
  if (const auto accuracy = report.totals.accuracy())
    AddScalar(summary, "train/accuracy", *accuracy);
  AddScalar(summary, "train/learning_rate", report.learning_rate);
  AddScalar(summary, "train/samples_per_second",
            static_cast<double>(report.totals.samples) / report.duration.count());
  return Write({.step = report.step, .summary = std::move(summary)});
}

Status EventFile::Evaluated(int64_t step, const Totals& totals) {
  tensorflow::Summary summary;
  AddScalar(summary, "eval/loss", totals.loss());
  if (const auto accuracy = totals.accuracy()) AddScalar(summary, "eval/accuracy", *accuracy);
  if (const auto auc = totals.ranking.Auc()) AddScalar(summary, "eval/auc", *auc);
  return Write({.step = step, .summary = std::move(summary)});
}

Status EventFile::Write(tensorflow::Event event) {
  event.wall_time = WallTime();
  INGOT_ASSIGN_OR_RETURN(const std::string bytes,
                         protobuf::Codec<tensorflow::Event>::Encode(event));
  if (file_.WriteAll(AsBytes(FrameRecord(bytes)))) return {};
  return Failed("cannot write '{}': {}", path_, std::strerror(errno));
}

}  // namespace ingot::train
