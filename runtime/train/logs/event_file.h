// Scalars for TensorBoard, in a new event file for each run.

#ifndef INGOT_RUNTIME_TRAIN_LOGS_EVENT_FILE_H_
#define INGOT_RUNTIME_TRAIN_LOGS_EVENT_FILE_H_

#include <cstdint>
#include <string>
#include <utility>

#include "base/files/file.h"
#include "formats/tensorflow/event.h"
#include "runtime/train/logs/observer.h"

namespace ingot::train {

class EventFile final : public Observer {
 public:
  explicit EventFile(std::string directory) : directory_(std::move(directory)) {}

  Status Begin(int64_t done, int64_t steps) override;
  Status Stepped(const StepReport& report) override;
  Status Evaluated(int64_t step, const Totals& totals) override;

 private:
  Status Write(tensorflow::Event event);

  std::string directory_;
  std::string path_;
  FileDescriptor file_;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LOGS_EVENT_FILE_H_
