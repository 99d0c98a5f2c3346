// From the text of flags to the values that the runtime takes.

#ifndef INGOT_TOOLS_COMMAND_FLAGS_H_
#define INGOT_TOOLS_COMMAND_FLAGS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"
#include "runtime/context.h"
#include "tools/command/ranks/ranks.h"
#include "tools/command/subcommands.h"

namespace ingot {

// Its index, with the values of --weights in place.
Result<Bundle> OpenBundle(const RunFlags& flags,
                          BundleFile::Access access = BundleFile::Access::kCopy);

// Opens the bundle, and gives it its ranks as in ranks.h.
Result<std::string> OnEachRank(const RunFlags& flags, bool trains, const RankBody& body);

// Joins the other ranks, if there are any, and loads the bundle: on as many threads as --threads,
// INGOT_THREADS or the rank's part of the cores say, and on the device that --device, INGOT_DEVICE,
// DEVICE_ID or the local rank names. The model's notes go to the leader's standard error. A
// second bundle takes the `group` that the first has joined.
Result<std::shared_ptr<Workspace>> OpenWorkspace(const RunFlags& flags, Bundle bundle,
                                                 const job::Rank& rank,
                                                 std::shared_ptr<comm::Group> group = nullptr);

// With the seed of --seed, which the ranks must agree on.
Result<std::unique_ptr<Context>> OpenContext(const RunFlags& flags,
                                             std::shared_ptr<Workspace> workspace,
                                             std::string_view entry_point);
// Both of these, for `predict`.
Result<std::unique_ptr<Context>> OpenContext(const RunFlags& flags, Bundle bundle,
                                             const job::Rank& rank);
// For a bundle that is compiled for one device.
Result<std::unique_ptr<Context>> OpenContext(const RunFlags& flags);

// Reads the files of --inputs and --input.
Result<std::vector<Tensor>> ReadInputs(const RunFlags& flags, const manifest::EntryPoint& entry);

// `sizes` has a value for each symbol. Returns it with those that --dim names replaced.
Result<std::vector<int64_t>> ApplyDimensions(std::span<const std::string> dimensions,
                                             const manifest::EntryPoint& entry,
                                             std::vector<int64_t> sizes);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_FLAGS_H_
