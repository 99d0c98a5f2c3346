#include "tools/command/profile/trace.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <vector>

#include "base/files/file.h"
#include "base/hash.h"
#include "formats/manifest/collective.h"
#include "runtime/cpu/thread_pool.h"
#include "tools/command/report.h"

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;
using manifest::Step;

constexpr int kTracedCalls = 3;
constexpr int kFirstCollectiveTrack = ThreadPool::kMaxThreads;

// Ranks send these as they lie in memory.
struct Slice {
  enum class Kind : int32_t { kCall, kStep, kTasks, kCollective };
  Kind kind;
  int32_t track;
  int64_t position;  // Of the step.
  int64_t amount;    // The number of the call, of the tasks, or of the collective's bytes.
  int64_t begin;     // In nanoseconds from the origin.
  int64_t end;
};

class Recorder final : public Observer {
 public:
  Recorder(const Context& context, Clock::time_point origin)
      : entry_(context.entry_point()), origin_(origin), threads_(context.threads()) {}

  void OnCall(int number, Interval time) { Add(0, Slice::Kind::kCall, 0, number, time); }

  void OnStep(size_t position, std::span<const int64_t> values, Interval time) override {
    const Step& step = entry_.steps[position];
    Add(0, Slice::Kind::kStep, position, 0, time);
    if (const auto* start = step.As<manifest::CollectiveStep>()) {
      // Slices on one track must not cross, so each running collective takes the first free one.
      const auto free = std::ranges::find_if(running_, [](const auto& slot) { return !slot; });
      (free != running_.end() ? *free : running_.emplace_back()) =
          Running{position, values[entry_.buffers[start->source].bytes], time.begin};
    } else if (const auto* await = step.As<manifest::AwaitStep>()) {
      EndCollective(await->start, time.end);
    }
  }

  void OnTasks(size_t position, int thread, int64_t tasks, Interval time) override {
    Add(thread, Slice::Kind::kTasks, position, tasks, time);
  }

  std::vector<Slice> slices() const {
    std::vector<Slice> all;
    for (const Thread& thread : threads_)
      all.insert(all.end(), thread.slices.begin(), thread.slices.end());
    return all;
  }

 private:
  struct alignas(kFalseSharingBytes) Thread {
    std::vector<Slice> slices;
  };

  struct Running {
    size_t position;
    int64_t bytes;
    Clock::time_point begin;
  };

  Slice& Add(int thread, Slice::Kind kind, int64_t position, int64_t amount, Interval time) {
    const auto since = [&](Clock::time_point point) {
      return std::chrono::nanoseconds(point - origin_).count();
    };
    return threads_[thread].slices.emplace_back(
        Slice{kind, thread, position, amount, since(time.begin), since(time.end)});
  }

  void EndCollective(size_t position, Clock::time_point end) {
    for (int lane = 0; lane < std::ssize(running_); ++lane) {
      std::optional<Running>& slot = running_[lane];
      if (!slot || slot->position != position) continue;
      Add(0, Slice::Kind::kCollective, position, slot->bytes, {slot->begin, end}).track =
          kFirstCollectiveTrack + lane;
      slot.reset();
    }
  }

  const manifest::EntryPoint& entry_;
  Clock::time_point origin_;
  std::vector<Thread> threads_;
  std::vector<std::optional<Running>> running_;  // By track.
};

// One moment, on each rank's own clock. Ranks on the leader's machine share its clock. The others
// take the moment at which they leave a barrier, which is off by that barrier's latency.
Result<Clock::time_point> AgreeOnOrigin(comm::Group& group) {
  const Result<std::string> boot = ReadFile("/proc/sys/kernel/random/boot_id");
  const uint64_t machine = boot.ok() ? Hash(*boot).low : group.rank();
  INGOT_RETURN_IF_ERROR(group.Agree({}, "the start of the trace"));
  const Clock::time_point mine = Clock::now();
  std::array<uint64_t, 2> leaders = {};
  if (group.is_leader())
    leaders = {machine, static_cast<uint64_t>(mine.time_since_epoch().count())};
  INGOT_RETURN_IF_ERROR(group.Agree({}, "the origin of the trace", leaders));
  return leaders[0] == machine ? Clock::time_point(Clock::duration(leaders[1])) : mine;
}

// By rank.
Result<std::vector<std::vector<Slice>>> Gather(comm::Group& group, std::vector<Slice> mine) {
  if (group.size() == 1) return std::vector<std::vector<Slice>>{std::move(mine)};
  std::vector<uint64_t> lengths(group.size());
  lengths[group.rank()] = mine.size();
  INGOT_RETURN_IF_ERROR(group.Agree({}, "the length of the trace", lengths));
  std::vector<int64_t> counts;
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
  for (const uint64_t length : lengths) {
    offsets.push_back(bytes);
    bytes += counts.emplace_back(length * sizeof(Slice));
  }
  std::vector<Slice> all(bytes / sizeof(Slice));
  INGOT_RETURN_IF_ERROR(
      group.Run({.kind = comm::Transfer::Kind::kAllGather,
                 .source = {reinterpret_cast<std::byte*>(mine.data()), counts[group.rank()]},
                 .result = {reinterpret_cast<std::byte*>(all.data()), bytes, counts, offsets},
                 .what = "the trace"}));
  std::vector<std::vector<Slice>> ranks;
  for (auto first = all.begin(); const uint64_t length : lengths) {
    ranks.emplace_back(first, first + length);
    first += length;
  }
  return ranks;
}

Json Describe(const Context& context, const Slice& slice) {
  const manifest::EntryPoint& entry = context.entry_point();
  if (slice.kind == Slice::Kind::kCall) {
    return {{"name", entry.name}, {"cat", "call"}, {"args", {{"call", slice.amount}}}};
  }
  const Step& step = entry.steps[slice.position];
  Json arguments = {{"step", slice.position}};
  if (slice.kind == Slice::Kind::kCollective) {
    const manifest::Collective& collective = step.As<manifest::CollectiveStep>()->collective;
    arguments.update({{"bytes", slice.amount},
                      {"axes", context.group().mesh().NameOf(collective.sub_axes)},
                      {"cause", collective.cause}});
    return {{"name", Name(collective.kind)}, {"cat", "collective"}, {"args", arguments}};
  }
  const std::string name =
      step.nodes.empty() ? step.anchor : std::format("{}: {}", step.anchor, step.nodes.front());
  if (slice.kind == Slice::Kind::kTasks) {
    arguments["tasks"] = slice.amount;
    return {{"name", name}, {"cat", "tasks"}, {"args", arguments}};
  }
  arguments["nodes"] = step.nodes;
  return {{"name", name},
          {"cat", step.Is<manifest::KernelStep>() ? "kernel" : "host"},
          {"args", arguments}};
}

std::string TrackName(int track) {
  return track < kFirstCollectiveTrack
             ? std::format("thread {}", track)
             : std::format("collectives {}", track - kFirstCollectiveTrack);
}

std::string TraceText(const Context& context, std::vector<std::vector<Slice>> ranks) {
  std::string events;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    // Viewers take the ids for the system's, in which 0 is the idle task and no two threads are
    // alike.
    const int process = 1 + (rank * 16 * kFirstCollectiveTrack);
    const auto add = [&](int track, Json event) {
      event.update({{"pid", process}, {"tid", process + track}});
      events += events.empty() ? "\n" : ",\n";
      events += event.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
    };
    const auto label = [&](int track, const char* kind, const std::string& name) {
      add(track, {{"ph", "M"}, {"name", kind}, {"args", {{"name", name}}}});
    };
    label(0, "process_name", std::format("rank {}", rank));
    // A slice comes before those within it.
    std::ranges::sort(ranks[rank], {},
                      [](const Slice& slice) { return std::pair(slice.begin, -slice.end); });
    for (std::set<int> labelled; const Slice& slice : ranks[rank]) {
      if (labelled.insert(slice.track).second)
        label(slice.track, "thread_name", TrackName(slice.track));
      Json event = Describe(context, slice);
      event.update(
          {{"ph", "X"}, {"ts", slice.begin / 1e3}, {"dur", (slice.end - slice.begin) / 1e3}});
      add(slice.track, std::move(event));
    }
  }
  return R"({"displayTimeUnit":"ns","traceEvents":[)" + events + "\n]}\n";
}

}  // namespace

Result<std::string> Trace(Context& context, std::span<const TensorView> inputs) {
  INGOT_ASSIGN_OR_RETURN(const Clock::time_point origin, AgreeOnOrigin(context.group()));
  Recorder recorder(context, origin);
  // These make a GPU finish each kernel before the next one starts.
  std::vector<std::chrono::nanoseconds> step_times(context.entry_point().steps.size());
  for (int call = 0; call < kTracedCalls; ++call) {
    context.ResetState();
    context.set_observer(&recorder);
    const Clock::time_point start = Clock::now();
    const Status status = context.Run(inputs, step_times).status();
    recorder.OnCall(call, {start, Clock::now()});
    context.set_observer(nullptr);
    INGOT_RETURN_IF_ERROR(status);
  }
  INGOT_ASSIGN_OR_RETURN(auto ranks, Gather(context.group(), recorder.slices()));
  return context.group().is_leader() ? TraceText(context, std::move(ranks)) : "";
}

}  // namespace ingot
