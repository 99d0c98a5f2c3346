#include "tools/command/ranks.h"

#include "base/system/limits.h"
#include "base/text/units.h"
#include "tools/command/cluster_options.h"
#include "tools/command/flags.h"
#include "tools/command/job_token.h"
#include "tools/command/launcher.h"
#include "tools/command/supervisor.h"

namespace ingot {

Result<std::string> OnEachRank(
    const RunFlags& flags, std::string_view subcommand,
    const std::function<Result<std::string>(Bundle bundle, const Rank& rank)>& body) {
  // Mapping starts sooner. If the file is then overwritten, a run fails and can be repeated, but
  // training would lose its work.
  using enum BundleFile::Access;
  INGOT_ASSIGN_OR_RETURN(Bundle bundle, OpenBundle(flags, subcommand == "train" ? kCopy : kMap));
  const int ranks = static_cast<int>(bundle.mesh().ranks());

  // A launcher may well start independent runs. Independent trainings would share their
  // checkpoints.
  Launch launch;
  if (ranks > 1 || subcommand == "train") {
    INGOT_ASSIGN_OR_RETURN(launch, DetectLaunch(EnvironmentVariable));
  }
  if (launch.size > 1 && launch.size != ranks) {
    return BadInput("'{}' is compiled for {}, and {} gives {} ranks; compile it with --devices {}",
                    flags.bundle, FormatCount(ranks, "device"), launch.size_source, launch.size,
                    launch.size);
  }
  if (ranks == 1) return body(std::move(bundle), {.cpus = AvailableCpus()});

  INGOT_ASSIGN_OR_RETURN(ClusterOptions options, ClusterOptions::From(flags.cluster));
  if (launch.size == 1) {
    INGOT_RETURN_IF_ERROR(Supervise(ranks, options));
    return "";
  }
  INGOT_ASSIGN_OR_RETURN(const comm::Place place, PlaceOf(launch, options.coordinator));
  INGOT_RETURN_IF_ERROR(DefaultToUsersToken(options.security));
  options.settings["the digest of the bundle and --weights"] = bundle.digest().Hex();
  const std::string text =
      BeRank(place, options, [&](const Rank& rank) { return body(std::move(bundle), rank); });
  return place.rank == 0 ? text : "";
}

}  // namespace ingot
