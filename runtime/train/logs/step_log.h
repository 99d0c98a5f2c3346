// A file with a line of JSON for each step, which reads the same however often the run resumes.

#ifndef INGOT_RUNTIME_TRAIN_LOGS_STEP_LOG_H_
#define INGOT_RUNTIME_TRAIN_LOGS_STEP_LOG_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/files/file.h"
#include "runtime/train/logs/observer.h"

namespace ingot::train {

class StepLog final : public Observer {
 public:
  explicit StepLog(std::string path) : path_(std::move(path)) {}
  ~StepLog() override;

  // Drops what follows the lines of the steps that are done. Refuses a file that is no such log.
  Status Begin(int64_t done, int64_t steps) override;
  Status Stepped(const StepReport& report) override;
  // Its results join the line of their step.
  Status Evaluated(int64_t step, const Totals& totals) override;

 private:
  struct WrittenLine {
    off_t offset;
    std::string text;  // Without its end.
  };

  Status Flush();

  std::string path_;
  FileDescriptor file_;
  std::string line_;  // One that is not yet written, without its end.
  // That of the step which the run resumes from, if the earlier run ended before evaluating it.
  std::optional<WrittenLine> unevaluated_;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LOGS_STEP_LOG_H_
