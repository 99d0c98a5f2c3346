// The way from a bundle's path to a model that is ready to run, on one device or as one rank.

#ifndef INGOT_RUNTIME_JOB_LOADER_H_
#define INGOT_RUNTIME_JOB_LOADER_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files/file.h"
#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "runtime/comm/group.h"
#include "runtime/job/launch/launcher.h"
#include "runtime/job/rank.h"
#include "runtime/model.h"

namespace ingot::job {

struct BundleSource {
  std::string path;
  std::string name = path;             // What messages call it.
  std::optional<std::string> weights;  // Other values for its weights.
  BundleFile::Access access = BundleFile::Access::kCopy;
};

// Only its index has been read, so this costs little in a process that will only supervise.
struct OpenedBundle {
  Bundle bundle;
  std::vector<std::string> notes;  // On which of the other weights were taken.
  BundleSource source;             // Gives another process the same bundle, while this lives.
  FileDescriptor reweighted{-1};
};

Result<OpenedBundle> OpenBundle(const BundleSource& source);

// The path by which other processes of this user can open one of this process's files.
std::string PathOf(const FileDescriptor& file);

// As DetectLaunch, but it refuses a launcher that gives the bundle the wrong number of ranks.
Result<Launch> FindLaunch(const Bundle& bundle);

// Connects the ranks for the exchange of tensors. All of them call it.
Result<std::shared_ptr<comm::Group>> JoinGroup(const Rank& rank, const Mesh& mesh);

// Loads the rank's part of the bundle, on the device that `device`, INGOT_DEVICE, DEVICE_ID or the
// local rank names.
Result<std::shared_ptr<const Model>> LoadModel(Bundle bundle,
                                               const std::optional<std::string>& device,
                                               const Rank& rank);

// What the caller has `asked` for, or if that is 0, INGOT_THREADS or the rank's part of the cores.
Result<int> ChooseThreads(int asked, const Rank& rank);

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_LOADER_H_
