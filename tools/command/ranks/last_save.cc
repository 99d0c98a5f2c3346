#include "tools/command/ranks/last_save.h"

#include <exception>
#include <mutex>
#include <utility>

#include "runtime/job/packet.h"
#include "tools/command/ranks/ranks.h"

namespace ingot {
namespace {

std::mutex mutex;
std::future<LastSave> expected;

std::string Save(Seconds patience) try {
  const std::scoped_lock lock(mutex);
  if (!expected.valid() || expected.wait_for(patience) != std::future_status::ready) return "";
  const LastSave save = expected.get();
  return save ? save() : "";
} catch (const std::exception&) {
  return "";  // The job's own failure is the one to report.
}

}  // namespace

void ExpectLastSave(std::future<LastSave> save) {
  const std::scoped_lock lock(mutex);
  expected = std::move(save);
  if (IsSupervised()) job::TellSupervisor(job::ReportKind::kWillSave);
}

comm::Verdict AfterLastSave(comm::Verdict verdict, Seconds patience) {
  const std::string where = Save(patience);
  if (!where.empty()) {
    verdict.status = {verdict.status.code(), verdict.status.message() + "; " + where};
  }
  return verdict;
}

}  // namespace ingot
