#include "runtime/job/rank.h"

#include <sched.h>

#include <algorithm>
#include <exception>

#include "base/files/file.h"
#include "base/hash.h"
#include "base/option.h"
#include "base/system/limits.h"
#include "base/version.h"
#include "runtime/comm/control/loader.h"
#include "runtime/job/launch/token.h"

namespace ingot::job {
namespace {

// Ranks share cores if they have one kernel and one affinity mask, which a launcher that pins them
// gives to few. They share a quota if they have one container.
Result<int> ShareOfCpus(comm::Membership& membership) {
  cpu_set_t mask = {};
  sched_getaffinity(0, sizeof(mask), &mask);
  const Result<std::string> boot = ReadFile("/proc/sys/kernel/random/boot_id");
  const std::string cores =
      (boot.ok() ? *boot : "") + Hash(std::as_bytes(std::span(&mask, 1))).Hex();
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> all, membership.Exchange("cores", cores));
  Limits limits = FindLimits();
  limits.affinity_cpus /= std::ranges::count(all, cores);
  if (limits.cpu_quota) *limits.cpu_quota /= membership.local_size();
  return std::max(limits.cpus(), 1);
}

Status Work(const std::shared_ptr<comm::Member>& member,
            const std::function<Status(const Rank&)>& body) try {
  INGOT_RETURN_IF_ERROR(member->Join());
  INGOT_ASSIGN_OR_RETURN(const int cpus, ShareOfCpus(*member));
  return body({member, cpus});
} catch (const std::bad_alloc&) {
  return Failed("out of memory");
} catch (const std::exception& error) {
  return Failed("{}", error.what());
}

}  // namespace

Result<comm::MemberOptions> MemberOptionsFor(const Launch& launch, const Options& options,
                                             const Bundle& bundle) {
  comm::MemberOptions member = {
      .settings = options.settings, .deadlines = options.deadlines, .security = options.security};
  INGOT_ASSIGN_OR_RETURN(member.place, PlaceOf(launch, options.coordinator));
  INGOT_RETURN_IF_ERROR(DefaultToUsersToken(member.security));
  member.settings["Ingot's version"] = kVersion;
  member.settings["the digest of the bundle and " + Option("weights")] = bundle.digest().Hex();
  // It sets the pace of the heartbeats, by which the others judge.
  member.settings[INGOT_OPTION("timeout")] = FormatDuration(options.deadlines.silence);
  return member;
}

comm::Verdict RunRank(comm::MemberOptions options, const std::function<Status(const Rank&)>& body) {
  const Result<const comm::GrpcModule*> module = comm::LoadGrpcModule();
  if (!module.ok()) return {module.status()};
  Result<std::unique_ptr<comm::Member>> created = (*module)->create_member(std::move(options));
  if (!created.ok()) return {created.status()};
  const std::shared_ptr<comm::Member> member = *std::move(created);
  return member->Leave(Work(member, body));
}

}  // namespace ingot::job
