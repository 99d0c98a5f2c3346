#include "runtime/train/servers/partition.h"

#include <gtest/gtest.h>

#include "base/text/join.h"

namespace ingot::train::servers {
namespace {

using manifest::Parameter;
using enum Parameter::Role;

const std::vector<Parameter> kParameters = {
    {.name = "layer/small", .shape = {3}},
    {.name = "large", .shape = {10}},
    {.name = "middling", .shape = {8}},
    {.name = "mean", .role = kStatistic, .shape = {2}},
    {.name = "frozen", .role = kConstant, .shape = {99}},
    {.name = "momentum/layer/small", .role = kOptimizer, .shape = {3}},
    {.name = "gradient/layer/small", .role = kGradient, .shape = {3}},
    {.name = "gradient/large", .role = kGradient, .shape = {10}},
    {.name = "count", .role = kGradient, .type = ElementType::kI64}};

std::string Names(const Bucket& bucket) {
  return Join(bucket.slots(), " ",
              [](const Bucket::Slot& slot) { return kParameters[slot.position].name; });
}

TEST(PartitionParameters, BalancesWeightsAndKeepsTheirStateWithThem) {
  const std::vector<Partition> servers = PartitionParameters(kParameters, 2);
  EXPECT_EQ(Names(servers[0].state), "large mean");
  EXPECT_EQ(Names(servers[0].gradients), "gradient/large count");
  EXPECT_EQ(Names(servers[1].weights), "layer/small middling");
  EXPECT_EQ(Names(servers[1].state), "layer/small middling momentum/layer/small");
  EXPECT_EQ(Names(servers[1].gradients), "gradient/layer/small count");
  EXPECT_EQ(servers[1].gradients.slots().back().offset, 16);
}

TEST(PartitionParameters, LeavesSpareServersEmpty) {
  EXPECT_EQ(PartitionParameters(kParameters, 4).back().state.bytes(), 0);
}

}  // namespace
}  // namespace ingot::train::servers
