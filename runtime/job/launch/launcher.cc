#include "runtime/job/launch/launcher.h"

#include <algorithm>
#include <array>

#include "base/hash.h"
#include "base/option.h"
#include "base/shapes/mesh.h"
#include "base/text/integer.h"
#include "base/text/units.h"
#include "runtime/job/launch/rank_table.h"
#include "runtime/job/launch/tf_config.h"

namespace ingot::job {
namespace {

constexpr int kDefaultPort = 29600;
// A launcher that names its jobs may run several on a host. Their ports lie below the ephemeral
// ones.
constexpr int kFirstJobPort = 20000;
constexpr int kJobPorts = 9000;

struct Convention {
  const char* rank;
  const char* size;
  const char* local_size;
};

// Launchers nest, as torchrun does in srun, and the innermost counts.
constexpr auto kConventions = std::to_array<Convention>({
    {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
});

int PortOfJob(std::string_view job) { return kFirstJobPort + Hash(job).low % kJobPorts; }

// "n[01-04],m" begins with "n01".
std::string FirstHost(std::string_view list) {
  std::string host;
  bool in_brackets = false;
  bool in_first_choice = false;
  for (const char letter : list) {
    if (letter == '[' || letter == ']') {
      in_brackets = in_first_choice = letter == '[';
    } else if (in_brackets) {
      if (letter == ',' || letter == '-') in_first_choice = false;
      if (in_first_choice) host += letter;
    } else if (letter == ',') {
      break;
    } else {
      host += letter;
    }
  }
  return host;
}

class Detector {
 public:
  explicit Detector(const Environment& environment) : variable_(environment) {}

  Result<Launch> Detect() {
    INGOT_RETURN_IF_ERROR(FindRank());
    if (launch_.size > 1) INGOT_RETURN_IF_ERROR(ApplyMaster());
    return launch_;
  }

 private:
  Status FindRank() {
    if (variable_("RANK_TABLE_FILE") && !variable_("RANK")) return ReadRankTable();
    if (variable_("TF_CONFIG") && !variable_("RANK")) {
      INGOT_ASSIGN_OR_RETURN(const auto config, TfConfig::Parse(*variable_("TF_CONFIG")));
      if (config) return FollowTfConfig(*config);
    }
    // Hydra, Slurm's PMI and Open MPI under srun all leave Slurm's variables in place.
    if (variable_("SLURM_STEP_NODELIST")) {
      launch_.first_host = FirstHost(*variable_("SLURM_STEP_NODELIST"));
      launch_.port = PortOfJob(variable_("SLURM_JOB_ID").value_or("") + '.' +
                               variable_("SLURM_STEP_ID").value_or(""));
    }
    for (const Convention& names : kConventions) {
      if (!variable_(names.rank) && !variable_(names.size)) continue;
      // A step of mpirun's own daemons need not include rank 0's host.
      if (variable_(names.local_size)) launch_.first_host.reset();
      const std::optional<std::string> job = variable_("PMIX_NAMESPACE");
      if (job && launch_.port == kDefaultPort) launch_.port = PortOfJob(*job);
      launch_.is_on_one_host = variable_(names.local_size) == variable_(names.size);
      return ReadRank(names.rank, names.size);
    }
    if (variable_("PMI_ID") && variable_("PMI_PORT")) {
      return BadInput(
          "this launcher sets PMI_ID and PMI_PORT, and no world size; start it without -pmi-port, "
          "or set RANK and WORLD_SIZE");
    }
    // Scripts for MindSpore may set these two without a table.
    if (variable_("RANK_ID") && variable_("RANK_SIZE")) return ReadRank("RANK_ID", "RANK_SIZE");
    if (!launch_.first_host) return {};
    launch_.is_on_one_host = launch_.first_host == variable_("SLURM_STEP_NODELIST");
    return ReadRank("SLURM_PROCID",
                    variable_("SLURM_STEP_NUM_TASKS") ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS");
  }

  Status ReadRank(const char* rank, const char* size) {
    if (!variable_(size))
      return BadInput("{} is set, and {} is not; a rank needs both", rank, size);
    INGOT_ASSIGN_OR_RETURN(launch_.size, ParseCount(*variable_(size), size, Mesh::kMaxRanks));
    launch_.size_source = size;
    return ReadOwnRank(rank);
  }

  Status ReadOwnRank(const char* name) {
    const std::optional<std::string> text = variable_(name);
    if (!text) {
      return BadInput("{} is set, and {} is not; a rank needs both", launch_.size_source, name);
    }
    launch_.rank = ParseInteger<int>(*text).value_or(-1);
    if (launch_.rank >= 0 && launch_.rank < launch_.size) return {};
    return BadInput("{} is '{}', and {} allows 0 to {}", name, *text, launch_.size_source,
                    launch_.size - 1);
  }

  Status ReadRankTable() {
    const std::string path = *variable_("RANK_TABLE_FILE");
    INGOT_ASSIGN_OR_RETURN(const RankTable table, RankTable::Read(path));
    launch_.size = table.ranks;
    launch_.size_source = "RANK_TABLE_FILE";
    launch_.is_on_one_host = table.hosts == 1;
    launch_.first_host = table.first_host;
    const std::optional<std::string> size = variable_("RANK_SIZE");
    if (size && *size != std::to_string(table.ranks)) {
      return BadInput("RANK_SIZE is {}, and the rank table '{}' has {}", *size, path,
                      FormatCount(table.ranks, "rank"));
    }
    return ReadOwnRank("RANK_ID");
  }

  // Its chief and its workers are the ranks, as in TensorFlow's MultiWorkerMirroredStrategy.
  Status FollowTfConfig(const TfConfig& config) {
    if (!config.servers.empty() || config.role == TfConfig::Role::kEvaluator) {
      return BadInput(
          "TF_CONFIG gives this process a role other than a rank, which only `train` has");
    }
    const comm::Address& first = config.workers.front();
    const auto is_beside_first = [&](const comm::Address& each) { return each.host == first.host; };
    launch_ = {.rank = static_cast<int>(config.index),
               .size = static_cast<int>(config.workers.size()),
               .size_source = "TF_CONFIG",
               .is_on_one_host =
                   first.IsLoopback() && std::ranges::all_of(config.workers, is_beside_first),
               .first_host = first.host,
               .port = first.port};
    return {};
  }

  // These two serve under any launcher.
  Status ApplyMaster() {
    if (variable_("MASTER_ADDR")) launch_.first_host = variable_("MASTER_ADDR");
    const std::optional<std::string> port = variable_("MASTER_PORT");
    if (!port) return {};
    INGOT_ASSIGN_OR_RETURN(launch_.port, ParseCount(*port, "MASTER_PORT", comm::kMaxPort));
    // torchrun's agent listens on that port itself.
    if (variable_("TORCHELASTIC_USE_AGENT_STORE") == "True") {
      launch_.port += launch_.port < comm::kMaxPort ? 1 : -1;
    }
    return {};
  }

  const Environment& variable_;
  Launch launch_ = {.port = kDefaultPort};
};

}  // namespace

Result<Launch> DetectLaunch(const Environment& environment) {
  return Detector(environment).Detect();
}

Result<comm::Place> PlaceOf(const Launch& launch, const std::optional<comm::Address>& coordinator) {
  if (!coordinator && !launch.first_host && !launch.is_on_one_host) {
    return BadInput(
        "{} makes this one of {} ranks, and nothing says where rank 0 is; give all of them {}",
        launch.size_source, launch.size, Option("coordinator HOST:PORT"));
  }
  const comm::Address derived = {launch.first_host.value_or(comm::kLoopback), launch.port};
  return comm::Place{.rank = launch.rank,
                     .size = launch.size,
                     .coordinator = coordinator.value_or(derived),
                     .is_on_one_host = launch.is_on_one_host};
}

}  // namespace ingot::job
