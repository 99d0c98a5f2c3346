// What `bench --kernels` says of each step: its time, its rates, and how near it is to the limits.

#ifndef INGOT_TOOLS_COMMAND_PROFILE_STEP_REPORT_H_
#define INGOT_TOOLS_COMMAND_PROFILE_STEP_REPORT_H_

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "runtime/context.h"
#include "tools/command/profile/roofline.h"
#include "tools/command/profile/timings.h"
#include "tools/command/profile/unfused.h"
#include "tools/command/profile/work.h"
#include "tools/command/report.h"

namespace ingot {

class StepReport {
 public:
  // Counts the work of a call, and on a CPU measures the roofline. All ranks call it. The report
  // must not outlive the context.
  static Result<StepReport> Create(Context& context, std::span<const TensorView> inputs,
                                   const Timings& timings);

  void set_gains(Gains gains) { gains_ = std::move(gains); }

  // The keys `roofline` and `kernels`, and `unfused` if there are gains.
  Json ToJson() const;
  std::string Table() const;
  void AddSummary(std::vector<TableRow>& rows) const;

 private:
  struct Efficiency {
    double share;       // The least time that the roofline allows, over the median.
    const char* bound;  // Which limit gives that time.
  };

  explicit StepReport(const Context& context) : context_(&context) {}
  std::optional<Efficiency> EfficiencyOf(size_t position) const;
  Json StepJson(size_t position) const;
  TableRow StepRow(size_t position, double total_ms) const;

  const Context* context_;
  std::vector<Spread> times_;
  Work work_;
  std::optional<Roofline> roofline_;
  std::optional<Gains> gains_;
};

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_PROFILE_STEP_REPORT_H_
