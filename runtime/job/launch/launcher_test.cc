#include "runtime/job/launch/launcher.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "base/files/file.h"

namespace ingot::job {
namespace {

using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using Variables = std::map<std::string, std::string>;

// "1 of 4 at node:29600", or the error.
std::string Describe(const Variables& variables, const std::optional<comm::Address>& flag = {}) {
  const Result<Launch> launch = DetectLaunch([&](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
  if (launch.ok() && launch->size == 1) return "alone";
  const Result<comm::Place> place = launch.ok() ? PlaceOf(*launch, flag) : launch.status();
  if (!place.ok()) {
    EXPECT_EQ(place.status().code(), StatusCode::kBadInput);
    return place.status().message();
  }
  return std::format("{} of {} at {}{}", place->rank, place->size, place->coordinator.ToString(),
                     place->is_on_one_host ? ", one host" : "");
}

Variables With(Variables variables, const Variables& more) {
  for (const auto& [name, value] : more) variables[name] = value;
  return variables;
}

const Variables kPlain = {
    {"RANK", "1"}, {"WORLD_SIZE", "4"}, {"MASTER_ADDR", "node"}, {"MASTER_PORT", "29500"}};
const Variables kSrun = {{"SLURM_PROCID", "2"},
                         {"SLURM_STEP_NUM_TASKS", "8"},
                         {"SLURM_NTASKS", "16"},
                         {"SLURM_JOB_ID", "77"},
                         {"SLURM_STEP_NODELIST", "n[01-04],m"}};

TEST(LauncherTest, NeedsNone) {
  EXPECT_EQ(Describe({}), "alone");
  EXPECT_EQ(Describe({{"RANK", "0"}, {"WORLD_SIZE", "1"}}), "alone");
  // A batch script has these, and is no rank.
  EXPECT_EQ(Describe({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}}), "alone");
}

TEST(LauncherTest, TakesPlainVariablesAndPrefersTheFlag) {
  EXPECT_EQ(Describe(kPlain), "1 of 4 at node:29500");
  EXPECT_EQ(Describe(kPlain, comm::Address{"::1", 7}), "1 of 4 at [::1]:7");
}

TEST(LauncherTest, LeavesTorchrunItsPort) {
  EXPECT_EQ(
      Describe(With(kPlain, {{"TORCHELASTIC_USE_AGENT_STORE", "True"}, {"LOCAL_WORLD_SIZE", "4"}})),
      "1 of 4 at node:29501, one host");
}

TEST(LauncherTest, MpiNeedsACoordinatorOnlyAcrossHosts) {
  const Variables open_mpi = {{"OMPI_COMM_WORLD_RANK", "3"},
                              {"OMPI_COMM_WORLD_SIZE", "4"},
                              {"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}};
  EXPECT_EQ(Describe(open_mpi), "3 of 4 at 127.0.0.1:29600, one host");
  EXPECT_NE(Describe(With(open_mpi, {{"PMIX_NAMESPACE", "a"}})),
            Describe(With(open_mpi, {{"PMIX_NAMESPACE", "b"}})));

  const Variables mpich = {{"PMI_RANK", "0"}, {"PMI_SIZE", "4"}, {"MPI_LOCALNRANKS", "2"}};
  EXPECT_THAT(Describe(mpich), HasSubstr("--coordinator HOST:PORT"));
  EXPECT_EQ(Describe(With(mpich, {{"MASTER_ADDR", "node"}})), "0 of 4 at node:29600");
  EXPECT_THAT(Describe({{"PMI_ID", "0"}, {"PMI_PORT", "node:1"}}), HasSubstr("no world size"));
}

TEST(LauncherTest, FindsSlurmsFirstHost) {
  EXPECT_THAT(Describe(kSrun), MatchesRegex("2 of 8 at n01:2[0-9]{4}"));
  const auto on = [](const char* list) {
    return Describe(With(kSrun, {{"SLURM_STEP_NODELIST", list}, {"MASTER_PORT", "1"}}));
  };
  EXPECT_EQ(on("gpu-a,gpu-b"), "2 of 8 at gpu-a:1");
  EXPECT_EQ(on("r[2,5]-n[007-009]"), "2 of 8 at r2-n007:1");
  EXPECT_EQ(on("gpu-a"), "2 of 8 at gpu-a:1, one host");
}

TEST(LauncherTest, TheInnermostCounts) {
  EXPECT_EQ(Describe(With(kSrun, kPlain)), "1 of 4 at node:29500");
  // srun --mpi=pmi2
  EXPECT_EQ(Describe(With(kSrun, {{"PMI_RANK", "2"}, {"PMI_SIZE", "8"}})), Describe(kSrun));
}

TEST(LauncherTest, RefusesVariablesThatMakeNoSense) {
  EXPECT_EQ(Describe(With(kPlain, {{"RANK", "4"}})), "RANK is '4', and WORLD_SIZE allows 0 to 3");
  EXPECT_THAT(Describe(With(kPlain, {{"WORLD_SIZE", "many"}})), HasSubstr("WORLD_SIZE"));
  EXPECT_THAT(Describe(With(kPlain, {{"MASTER_PORT", "65536"}})), HasSubstr("MASTER_PORT"));
  EXPECT_THAT(Describe({{"WORLD_SIZE", "2"}}), HasSubstr("RANK is not"));
  EXPECT_THAT(Describe({{"RANK", "1"}}), HasSubstr("WORLD_SIZE is not"));
}

std::string DescribeTable(std::string_view text, const Variables& more = {}) {
  const std::string path = ::testing::TempDir() + "/table.json";
  EXPECT_TRUE(WriteFile(path, AsBytes(text)).ok());
  return Describe(With({{"RANK_TABLE_FILE", path}, {"RANK_ID", "1"}}, more));
}

TEST(LauncherTest, ReadsARankTable) {
  const char* const table = R"({"version": "1.0", "status": "completed", "server_count": "2",
    "server_list": [
      {"server_id": "10.0.0.2", "device": [{"device_id": "0", "rank_id": "2"}]},
      {"server_id": "10.0.0.1", "device": [{"rank_id": "0"}, {"rank_id": 1}]}]})";
  EXPECT_EQ(DescribeTable(table), "1 of 3 at 10.0.0.1:29600");
  EXPECT_THAT(DescribeTable(table, {{"RANK_SIZE", "8"}}), HasSubstr("has 3 ranks"));
  EXPECT_THAT(DescribeTable(table, {{"RANK_ID", "3"}}), HasSubstr("allows 0 to 2"));
}

TEST(LauncherTest, TakesMindSporesVariablesWithoutATable) {
  EXPECT_EQ(Describe({{"RANK_ID", "1"}, {"RANK_SIZE", "2"}, {"MASTER_ADDR", "10.0.0.1"}}),
            "1 of 2 at 10.0.0.1:29600");
}

TEST(LauncherTest, SaysWhatIsWrongWithARankTable) {
  const auto with_devices = [](std::string_view devices) {
    return DescribeTable(
        std::format(R"({{"server_list": [{{"server_id": "a", "device": [{}]}}]}})", devices));
  };
  EXPECT_THAT(with_devices(R"({"rank_id": "0"}, {"rank_id": "0"})"), HasSubstr("rank 0 twice"));
  EXPECT_THAT(with_devices(R"({"rank_id": "0"}, {"rank_id": "2"})"), HasSubstr("lacks rank 1"));
  EXPECT_THAT(with_devices(R"({"rank_id": "0"}, 1)"), HasSubstr("device[1] needs a whole rank_id"));
  EXPECT_THAT(with_devices(""), HasSubstr("lacks rank 0"));
  EXPECT_THAT(DescribeTable("[]"), HasSubstr("not a JSON object"));
  EXPECT_THAT(DescribeTable("{\n\"a\": 1,\n}"),
              HasSubstr("line 2 has a comma after the last item"));
  EXPECT_THAT(DescribeTable("{\n\n'a': 1}"), HasSubstr("at line 3"));
  EXPECT_THAT(DescribeTable(R"({"status": "initializing"})"), HasSubstr("'initializing'"));
  EXPECT_THAT(DescribeTable(R"({"server_count": "1", "server_list": []})"),
              HasSubstr("server_count"));
  EXPECT_THAT(DescribeTable(R"({"server_list": [3]})"), HasSubstr("needs a server_id"));
}

TEST(AddressTest, Parses) {
  EXPECT_EQ(*comm::Address::Parse("[::1]:80", ""), (comm::Address{"::1", 80}));
  EXPECT_TRUE(comm::Address::Parse("127.0.0.2:80", "")->IsLoopback());
  EXPECT_FALSE(comm::Address::Parse("127.example:80", "")->IsLoopback());
  for (const char* text : {"node", ":80", "node:0", "node:65536", "::1:80", "http://node:80"}) {
    EXPECT_FALSE(comm::Address::Parse(text, "").ok()) << text;
  }
}

}  // namespace
}  // namespace ingot::job
