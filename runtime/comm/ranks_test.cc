// Hand-made bundles on several processes, through Context.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <random>
#include <thread>

#include "runtime/comm/test_ranks.h"
#include "runtime/context.h"
#include "runtime/cuda/testing/test_gpu.h"
#include "runtime/testing/test_bundle.h"

namespace ingot::comm {
namespace {

using manifest::Collective;
using manifest::ExpressionId;
using manifest::Split;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum Collective::Kind;
using enum manifest::Buffer::Kind;
using enum manifest::Expression::Kind;
using SubAxes = std::vector<SubAxisId>;

// How x: f32[rows, columns] is divided, by the sub-axes that split each axis.
struct Layout {
  SubAxes rows;
  SubAxes columns;

  std::vector<Split> splits() const {
    std::vector<Split> splits;
    for (const SubAxisId sub_axis : rows) splits.push_back({.axis = 0, .sub_axis = sub_axis});
    for (const SubAxisId sub_axis : columns) splits.push_back({.axis = 1, .sub_axis = sub_axis});
    return splits;
  }
};

// Builds a program that takes x and gives y, of the same shape.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(Mesh mesh) : mesh_(std::move(mesh)) {
    entry().symbols = {{"rows", 0, 1 << 20},
                       {"columns", 0, 1 << 20},
                       {.name = "rank", .max = mesh_.ranks() - 1, .rank = true}};
    entry().expressions = {{kSymbol, 0}, {kSymbol, 1}, {kSymbol, 2}};
  }

  // y is what `collective` makes of x. Its buffers' rows are those of x.
  manifest::Program Exchange(const Collective& collective, const Layout& from, const Layout& to) {
    entry().arena_bytes = Bytes(to);
    entry().buffers = {{kInput}, {kArena, 0, Number(0), entry().arena_bytes}};
    entry().inputs = {{"x", ElementType::kF32, {kRows, kColumns}, 0, from.splits()}};
    entry().outputs = {{"y", ElementType::kF32, {kRows, kColumns}, 1, to.splits()}};
    const manifest::CollectiveStep start{0, 1, Part(kRows, from.rows), Part(kRows, to.rows),
                                         collective};
    entry().steps = {{.action = start, .nodes = {"n"}}, {manifest::AwaitStep{0}}};
    return program_;
  }

 private:
  enum : uint8_t { kRows, kColumns, kRank };

  manifest::EntryPoint& entry() { return program_.entry_points[0]; }
  ExpressionId Number(int64_t value) { return Constant(program_, value); }
  ExpressionId Apply(manifest::Expression::Kind kind, ExpressionId lhs, int64_t rhs) {
    return Define(program_, kind, lhs, Number(rhs));
  }

  // The size of BlockOf.
  ExpressionId Part(ExpressionId size, const SubAxes& sub_axes) {
    for (const SubAxisId sub_axis : sub_axes) {
      const auto [radix, stride, axis] = mesh_.sub_axes()[sub_axis];
      const ExpressionId coordinate = Apply(kMod, Apply(kFloorDiv, kRank, stride), radix);
      const ExpressionId rest = Define(program_, kAdd, size, Apply(kMul, coordinate, -1));
      size = Apply(kFloorDiv, Apply(kAdd, rest, radix - 1), radix);
    }
    return size;
  }

  ExpressionId Bytes(const Layout& layout) {
    const ExpressionId rows = Part(kRows, layout.rows);
    return Apply(kMul, Define(program_, kMul, rows, Part(kColumns, layout.columns)), 4);
  }

  Mesh mesh_;
  manifest::Program program_{"cpu:x86-64-v2", kKernelAbiVersion, 0, {}, {{"predict"}}};
};

std::vector<float> Counting(int64_t count, float factor = 1) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = factor * static_cast<float>(i % 1000);
  return values;
}

Result<std::vector<float>> Call(Context& context, int64_t rows, int64_t columns,
                                const std::vector<float>& x) {
  const std::vector<int64_t> shape = {rows, columns};
  INGOT_ASSIGN_OR_RETURN(
      const auto outputs,
      context.Run({{{"x", ElementType::kF32, shape, std::as_bytes(std::span(x))}}}));
  const std::span y(reinterpret_cast<const float*>(outputs[0].data.data()),
                    outputs[0].data.size() / sizeof(float));
  return std::vector(y.begin(), y.end());
}

// The parameter says whether to run on the mocks of GPUs.
class RanksTest : public ::testing::TestWithParam<bool> {
 protected:
  using Body = std::function<void(Context& context, int rank)>;

  static void Run(const Mesh& mesh, manifest::Program program, const Body& body) {
    if (GetParam()) {
      UseMocks();
      setenv("INGOT_MOCK_GPUS", "90 90 90 90 90 90 90 90", 1);
      program = OnGpu(program);
    }
    const std::string path = WriteGpuBundle({program}, {}, mesh.axes());
    OnTestRanks(static_cast<int>(mesh.ranks()), [&](const auto& membership) {
      const Result<std::shared_ptr<Group>> group = Group::Join(membership, mesh);
      ASSERT_EQ(group.status().message(), "");
      Bundle bundle = *Bundle::OpenIndex(path);
      ASSERT_TRUE(bundle.SelectRank(membership->rank()).ok());
      const auto model = *Model::Load(std::move(bundle), {.gpu = membership->rank()});
      const auto workspace = Workspace::Create(model, 1, *group);
      ASSERT_EQ(workspace.status().message(), "");
      body(**Context::Create(*workspace, "predict"), membership->rank());
      std::ignore = (*group)->Agree({}, "the end");
    });
  }

  // Expects y = factor * x, for shapes that give even, uneven and empty shards.
  static void Expect(const Mesh& mesh, const Collective& collective, const Layout& from,
                     const Layout& to, float factor) {
    Run(mesh, ProgramBuilder(mesh).Exchange(collective, from, to), [&](Context& context, int rank) {
      for (const auto [rows, columns] : std::vector<std::pair<int64_t, int64_t>>{
               {12, 6}, {7, 5}, {1, 1}, {0, 3}, {3, 0}, {1001, 301}, {2, 3}}) {
        const auto y = Call(context, rows, columns, Counting(rows * columns));
        ASSERT_EQ(y.status().message(), "");
        const bool has_y = rank == 0 || to.splits().empty();
        EXPECT_TRUE(*y == Counting(has_y ? rows * columns : 0, factor)) << rows << 'x' << columns;
      }
    });
  }

  const Mesh six_{{{"a", 2}, {"b", 3}}};
  const Mesh two_{{{"a", 2}}};
};

INSTANTIATE_TEST_SUITE_P(On, RanksTest, ::testing::Bool(),
                         [](const auto& info) { return info.param ? "Gpus" : "Cpus"; });

TEST_P(RanksTest, AllReduce) {
  Expect(six_, {.kind = kAllReduce, .sub_axes = {0, 1}}, {}, {}, 6);
  Expect(six_, {.kind = kAllReduce, .sub_axes = {1}}, {.columns = {0}}, {.columns = {0}}, 3);
}

TEST_P(RanksTest, ReduceScatter) {
  Expect(six_, {.kind = kReduceScatter, .sub_axes = {1, 0}}, {}, {.rows = {1, 0}}, 6);
  Expect(six_, {.kind = kReduceScatter, .sub_axes = {0}}, {{1}}, {{1, 0}}, 2);
}

TEST_P(RanksTest, AllGather) {
  Expect(six_, {.kind = kAllGather, .sub_axes = {1, 0}}, {.rows = {1, 0}}, {}, 1);
  Expect(six_, {.kind = kAllGather, .sub_axes = {1}}, {{1}, {0}}, {{}, {0}}, 1);
}

TEST_P(RanksTest, Permute) {
  const Mesh eight({{"a", 8}});
  // A rank gets the rows of the one whose sub-axes 0, 1 and 2 are its own 1, 2 and 0.
  Expect(eight, {.kind = kPermute, .sub_axes = {1, 2, 0}, .sources = {0, 1, 2}}, {{0, 1}, {2}},
         {{1, 2}, {0}}, 1);
}

TEST_P(RanksTest, AllToAll) {
  // Each rank has columns of x, and gets for its rows the columns of each member in turn.
  const Mesh three({{"a", 3}});
  manifest::Program program =
      ProgramBuilder(three).Exchange({.kind = kAllToAll, .sub_axes = {0}}, {{}, {0}}, {{0}});
  program.entry_points[0].steps[0].As<manifest::CollectiveStep>()->result_rows =
      program.entry_points[0].inputs[0].shape[1];
  Run(three, program, [](Context& context, int rank) {
    const std::vector<float> uneven = *Call(context, 4, 4, Counting(16));
    const std::vector<float> empty = *Call(context, 2, 2, Counting(4));
    if (rank != 0) return;
    EXPECT_THAT(uneven, ElementsAre(0, 1, 4, 5, 2, 6, 3, 7, 8, 9, 10, 11, 12, 13, 14, 15));
    EXPECT_THAT(empty, ElementsAre(0, 1, 2, 3));
  });
}

TEST_P(RanksTest, SumsHaveTheSameBitsOnAllRanksAndInEveryCall) {
  const Mesh seven({{"a", 7}});
  Run(seven, ProgramBuilder(seven).Exchange({.sub_axes = {0}}, {}, {}),
      [](Context& context, int rank) {
        for (const int64_t count : {100, 5'000, 400'000}) {
          std::mt19937 random(rank);
          std::vector<float> x(count);
          for (float& value : x) value = std::normal_distribution<float>()(random);
          const std::vector<float> y = *Call(context, count, 1, x);
          EXPECT_TRUE(*Call(context, count, 1, x) == y);
          const std::string hash = Hash(std::as_bytes(std::span(y))).Hex();
          EXPECT_EQ(context.group().CheckSame("their sums", {{"hash", hash}}).message(), "");
        }
      });
}

TEST_P(RanksTest, KernelsRunWhileACollectiveDoes) {
  // y = f(the sum of f(x)), with f(x) once more while the sum is under way.
  using E = TestExpression;
  manifest::Program program = TestProgram();
  manifest::EntryPoint& entry = program.entry_points[0];
  const manifest::Step apply = entry.steps[0];
  const std::vector<manifest::BufferId> buffers = BuffersOf(apply);
  const auto [x, bias, first] = std::tuple(buffers[0], buffers[1], buffers[2]);
  const auto add_buffer = [&] {
    entry.buffers.push_back({kArena, 0, entry.arena_bytes, E::kSumBytes});
    entry.arena_bytes = Define(program, kAdd, entry.arena_bytes, E::kSumBytes);
    return static_cast<manifest::BufferId>(entry.buffers.size() - 1);
  };
  const manifest::BufferId sum = add_buffer();
  const manifest::BufferId meanwhile = add_buffer();
  entry.steps = {apply,
                 {manifest::CollectiveStep{first, sum, E::kN, E::kN, {.sub_axes = {0}}}},
                 apply,
                 {manifest::AwaitStep{1}},
                 apply};
  entry.steps[2].As<manifest::KernelStep>()->buffers = {x, bias, meanwhile};
  entry.steps[4].As<manifest::KernelStep>()->buffers = {sum, bias, first};
  entry.inputs.pop_back();
  entry.buffers[1] = entry.buffers[0];
  entry.symbols[1] = {.name = "rank", .max = 1, .rank = true};
  entry.outputs = {{"y", ElementType::kF32, {E::kN, E::kFour}, first}};
  Run(two_, program, [](Context& context, int rank) {
    for (int call = 0; call < 4; ++call) {
      const std::vector<float> x(4, static_cast<float>(10 * call + rank));
      const float y = static_cast<float>(80 * call + 4);
      EXPECT_THAT(*Call(context, 1, 4, x), ElementsAre(y + 5, y + 10, y + 15, y + 20));
    }
  });
}

TEST_P(RanksTest, AStateHoldsAShard) {
  // y is the x of the call before.
  const Layout columns{.columns = {0}};
  manifest::Program program = ProgramBuilder(two_).Exchange({}, columns, columns);
  manifest::EntryPoint& entry = program.entry_points[0];
  const manifest::Port& x = entry.inputs[0];
  const ExpressionId bytes = entry.arena_bytes;
  entry.variables = 2;
  entry.states = {{"last", x.type, x.shape, x.shape, 0, x.splits}};
  entry.buffers = {{kInput},
                   {kVariable, 1, Constant(program, 0), bytes},
                   {kVariable, 0, Constant(program, 0), bytes}};
  entry.steps = {{manifest::CopyStep{2, 1}}, {manifest::CopyStep{0, 2}}};
  Run(two_, program, [](Context& context, int rank) {
    const int64_t count = rank == 0 ? 6 : 0;
    EXPECT_EQ(*Call(context, 2, 3, Counting(6, 5)), Counting(count, 0));
    EXPECT_EQ(*Call(context, 2, 3, Counting(6, 7)), Counting(count, 5));
  });
}

TEST_P(RanksTest, AllRefuseWhatOneDoesAndGoOn) {
  Run(two_, ProgramBuilder(two_).Exchange({.sub_axes = {0}}, {}, {}),
      [](Context& context, int rank) {
        const Status differing = Call(context, 2 + rank, 1, Counting(2 + rank)).status();
        EXPECT_EQ(differing.code(), StatusCode::kBadInput);
        EXPECT_THAT(differing.message(),
                    ::testing::EndsWith(":\n  rows: 2 on rank 0, 3 on rank 1"));
        EXPECT_THAT(Call(context, 2, 1, Counting(2 + rank)).status().message(),
                    HasSubstr("rank 1: input 'x'"));
        EXPECT_THAT(*Call(context, 2, 1, Counting(2)), ElementsAre(0, 2));
      });
}

TEST_P(RanksTest, RefusesBuffersThatDoNotFit) {
  const auto program = ProgramBuilder(two_).Exchange({.kind = kAllGather, .sub_axes = {0}}, {}, {});
  Run(two_, program, [](Context& context, int rank) {
    EXPECT_THAT(Call(context, 2, 1, Counting(2)).status().message(),
                HasSubstr("all_gather for node 'n' does not fit"));
  });
}

TEST_P(RanksTest, SurvivorsLearnOfARankThatDiesInATransfer) {
  const Mesh three({{"a", 3}});
  Run(three, ProgramBuilder(three).Exchange({.sub_axes = {0}}, {}, {}),
      [](Context& context, int rank) {
        const std::vector<float> x(4 << 20);
        std::jthread killer;
        Status status;
        for (int call = 0; status.ok(); ++call) {
          status = Call(context, 1 << 20, 4, x).status();
          if (rank != 1 || call != 0) continue;
          killer = std::jthread([] {
            std::this_thread::sleep_for(std::chrono::milliseconds(15));
            raise(SIGKILL);
          });
        }
        EXPECT_EQ(status.code(), StatusCode::kDeadline);
        EXPECT_THAT(status.message(), HasSubstr("rank 1 is lost, in "));
        EXPECT_EQ(Call(context, 1, 1, {1}).status().code(), StatusCode::kDeadline);
      });
}

class NcclTest : public RanksTest {};
INSTANTIATE_TEST_SUITE_P(On, NcclTest, ::testing::Values(true));

TEST_P(NcclTest, AnErrorOfTheNetworkAbortsEveryCommunicator) {
  Run(two_, ProgramBuilder(two_).Exchange({.sub_axes = {0}}, {}, {}),
      [](Context& context, int rank) {
        setenv("INGOT_MOCK_FAULT", "network", 1);
        EXPECT_THAT(Call(context, 2, 1, Counting(2)).status().message(),
                    HasSubstr("all_reduce for node 'n': NCCL: "));
        EXPECT_GE(CountEvents("nccl abort"), 1);
      });
  EXPECT_EQ(CountEvents("nccl abort"), 2);
}

TEST_P(NcclTest, UsesOneCallWhereBlocksAreEven) {
  const auto program =
      ProgramBuilder(two_).Exchange({.kind = kAllGather, .sub_axes = {0}}, {{0}}, {});
  Run(two_, program, [](Context& context, int rank) {
    for (const int64_t rows : {4, 3}) EXPECT_TRUE(Call(context, rows, 1, Counting(rows)).ok());
  });
  EXPECT_EQ(CountEvents("nccl AllGather"), 2);
  EXPECT_EQ(CountEvents("nccl Broadcast"), 4);
}

// A large sum for two ranks. They have done it once, so that their connection stands.
struct SumOfOnes {
  static constexpr int64_t kCount = 1 << 18;

  explicit SumOfOnes(Group& group) {
    EXPECT_TRUE(group.Run(transfer).ok());
    // Only once both have its result may one die.
    std::ignore = group.membership()->Exchange("done", "");
    std::ranges::fill(sums, 0);
  }

  std::vector<float> terms = std::vector<float>(kCount, 1);
  std::vector<float> sums = terms;
  Transfer transfer{Transfer::Kind::kAllReduce,
                    ElementType::kF32,
                    {reinterpret_cast<std::byte*>(terms.data()), kCount},
                    {reinterpret_cast<std::byte*>(sums.data()), kCount},
                    "a sum"};
};

TEST(GroupTest, ASumNamesAPeerThatDiesAfterStartingIt) {
  OnTestRanks(2, [](const auto& membership) {
    const auto group = *Group::Join(membership, Mesh({{"a", 2}}));
    SumOfOnes sum(*group);
    if (group->is_leader()) {
      while (membership->Check().ok()) std::this_thread::yield();
      EXPECT_EQ(group->Run(sum.transfer).message(), "rank 1 is lost, in a sum");
      return;
    }
    std::ignore = (*group->host_engine()->Open({{0, 1}}))->Start(sum.transfer);
    raise(SIGKILL);
  });
}

// The peer polls the sum so many times, and dies. The parameter is UCX's transport.
class DyingPeerTest : public ::testing::TestWithParam<const char*> {};

TEST_P(DyingPeerTest, ASumIsRightOrFails) {
  for (const int polls : {0, 1, 3, 10, 30, 100}) {
    OnTestRanks(2, [&](const auto& membership) {
      setenv("UCX_TLS", GetParam(), 1);
      // Some failures show only in UCC's log, which no user may silence.
      setenv("UCC_LOG_LEVEL", "fatal", 1);
      setenv("UCC_TL_UCP_LOG_LEVEL", "FATAL", 1);
      const auto group = *Group::Join(membership, Mesh({{"a", 2}}));
      SumOfOnes sum(*group);
      const auto channel = *group->host_engine()->Open({{0, 1}});
      Status status = channel->Start(sum.transfer);
      Result<bool> done = false;
      // Unlike a wait, this does not ask the membership, which would hide UCC's own answer.
      const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
      for (int poll = 0; status.ok() && done.ok() && !*done; ++poll) {
        if (!group->is_leader() && poll == polls) raise(SIGKILL);
        if (std::chrono::steady_clock::now() > end) return;
        done = channel->Test();
      }
      if (status.ok() && done.ok())
        EXPECT_EQ(std::ranges::count(sum.sums, 2), SumOfOnes::kCount) << polls;
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, DyingPeerTest, ::testing::Values("tcp", "sm,tcp"));

TEST(GroupTest, LeavesSignalsAlone) {
  OnTestRanks(2, [](const auto& membership) {
    ASSERT_TRUE(Group::Join(membership, Mesh({{"a", 2}})).ok());
    for (const int number : {SIGHUP, SIGINT, SIGILL, SIGBUS, SIGFPE, SIGSEGV, SIGALRM, SIGTERM}) {
      const sighandler_t handler = std::signal(number, SIG_DFL);
      EXPECT_TRUE(handler == SIG_DFL || handler == SIG_IGN) << number;
    }
  });
}

}  // namespace
}  // namespace ingot::comm
