#include "runtime/train/event_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <filesystem>

#include "formats/proto_writer.h"
#include "formats/tensorflow/tfrecord.h"

namespace ingot::train {
namespace {

// The numbers of fields in TensorFlow's event.proto and summary.proto.
constexpr int kEventWallTime = 1;
constexpr int kEventStep = 2;
constexpr int kEventFileVersion = 3;
constexpr int kEventSummary = 5;
constexpr int kEventSessionLog = 7;
constexpr int kSessionLogStatus = 1;
constexpr int kSummaryValue = 1;
constexpr int kValueTag = 1;
constexpr int kValueSimple = 2;

constexpr int kStatusStart = 1;

double WallTime() { return Seconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

void AddScalar(ProtoWriter& summary, std::string_view tag, double value) {
  summary.Message(
      kSummaryValue,
      ProtoWriter().String(kValueTag, tag).Float(kValueSimple, static_cast<float>(value)));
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
  INGOT_RETURN_IF_ERROR(Write(0, kEventFileVersion, "brain.Event:2"));
  // This makes it forget what earlier runs logged from that step on.
  return Write(done + 1, kEventSessionLog,
               ProtoWriter().Integer(kSessionLogStatus, kStatusStart).bytes());
}

Status EventFile::Stepped(const StepReport& report) {
  ProtoWriter summary;
  AddScalar(summary, "train/loss", report.totals.loss());
  if (const auto accuracy = report.totals.accuracy())
    AddScalar(summary, "train/accuracy", *accuracy);
  AddScalar(summary, "train/learning_rate", report.learning_rate);
  AddScalar(summary, "train/samples_per_second",
            static_cast<double>(report.totals.samples) / report.duration.count());
  return Write(report.step, kEventSummary, summary.bytes());
}

Status EventFile::Evaluated(int64_t step, const Totals& totals) {
  ProtoWriter summary;
  AddScalar(summary, "eval/loss", totals.loss());
  if (const auto accuracy = totals.accuracy()) AddScalar(summary, "eval/accuracy", *accuracy);
  if (const auto auc = totals.ranking.Auc()) AddScalar(summary, "eval/auc", *auc);
  return Write(step, kEventSummary, summary.bytes());
}

Status EventFile::Write(int64_t step, int field, std::string_view contents) {
  ProtoWriter event;
  event.Double(kEventWallTime, WallTime()).Integer(kEventStep, step).String(field, contents);
  if (file_.WriteAll(AsBytes(FrameRecord(event.bytes())))) return {};
  return Failed("cannot write '{}': {}", path_, std::strerror(errno));
}

}  // namespace ingot::train
