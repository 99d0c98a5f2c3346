#include "runtime/job/loader.h"

#include <fcntl.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/files/temporary_directory.h"
#include "base/option.h"
#include "base/text/units.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/other_weights.h"
#include "runtime/settings.h"

namespace ingot::job {
namespace {

Result<Bundle> OpenIndex(const BundleSource& source) {
  INGOT_ASSIGN_OR_RETURN(BundleFile file, BundleFile::Open(source.path, source.access));
  return Bundle::OpenIndex(source.name, std::move(file));
}

// Into a file under TMPDIR that has no name, so that it is safe to map.
Result<FileDescriptor> Reweight(const BundleSource& source, std::vector<std::string>& notes) {
  INGOT_ASSIGN_OR_RETURN(const TemporaryDirectory folder, TemporaryDirectory::Create());
  const std::string path = folder.PathOf("reweighted.ingot");
  INGOT_RETURN_IF_ERROR(WriteWithWeights(source.path, *source.weights, path, notes));
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return Failed("cannot read '{}': {}", path, std::strerror(errno));
  return file;
}

Result<DeviceChoice> ChooseDevice(const std::optional<std::string>& device, const Rank& rank) {
  INGOT_ASSIGN_OR_RETURN(const auto named, NamedDevice(device, INGOT_OPTION("device")));
  if (named || !rank.member) return named.value_or(DeviceChoice());
  const std::optional<std::string> variable = EnvironmentVariable("DEVICE_ID");
  const std::optional<int> gpu = variable ? ParseGpu(*variable) : rank.member->local_rank();
  if (!gpu) return BadInput("DEVICE_ID takes a GPU's number, not '{}'", *variable);
  return DeviceChoice{.gpu = *gpu};
}

}  // namespace

Result<OpenedBundle> OpenBundle(const BundleSource& source) {
  INGOT_ASSIGN_OR_RETURN(Bundle bundle, OpenIndex(source));
  OpenedBundle opened = {.bundle = std::move(bundle), .source = source};
  if (!source.weights) return opened;
  INGOT_ASSIGN_OR_RETURN(opened.reweighted, Reweight(source, opened.notes));
  opened.source = {PathOf(opened.reweighted), source.name, std::nullopt, BundleFile::Access::kMap};
  INGOT_ASSIGN_OR_RETURN(opened.bundle, OpenIndex(opened.source));
  return opened;
}

std::string PathOf(const FileDescriptor& file) {
  // In a container, /proc may know this process by another number than getpid gives.
  std::error_code ignored;
  const std::string process = std::filesystem::read_symlink("/proc/self", ignored);
  return std::format("/proc/{}/fd/{}", process, file.get());
}

Result<Launch> FindLaunch(const Bundle& bundle) {
  INGOT_ASSIGN_OR_RETURN(Launch launch, DetectLaunch(EnvironmentVariable));
  if (launch.size == 1 || launch.size == bundle.mesh().ranks()) return launch;
  return BadInput("'{}' is compiled for {}, and {} gives {} ranks; compile it with {}",
                  bundle.path(), FormatCount(bundle.mesh().ranks(), "device"), launch.size_source,
                  launch.size, Option(std::format("devices {}", launch.size)));
}

Result<std::shared_ptr<comm::Group>> JoinGroup(const Rank& rank, const Mesh& mesh) {
  if (!rank.member) return std::make_shared<comm::Group>();
  return comm::Group::Join(rank.member, mesh);
}

Result<std::shared_ptr<const Model>> LoadModel(Bundle bundle,
                                               const std::optional<std::string>& device,
                                               const Rank& rank) {
  INGOT_ASSIGN_OR_RETURN(const DeviceChoice choice, ChooseDevice(device, rank));
  INGOT_RETURN_IF_ERROR(
      bundle.SelectRank(rank.member ? rank.member->rank() : 0, Bundle::Purpose::kRun));
  return Model::Load(std::move(bundle), choice);
}

Result<int> ChooseThreads(int asked, const Rank& rank) {
  if (asked == 0) return DefaultThreads(rank.cpus);
  INGOT_RETURN_IF_ERROR(ThreadPool::CheckSize(asked));
  return asked;
}

}  // namespace ingot::job
