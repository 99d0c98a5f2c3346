// A directory for one test's files.

#ifndef INGOT_COMPILER_POOL_SCRATCH_DIRECTORY_H_
#define INGOT_COMPILER_POOL_SCRATCH_DIRECTORY_H_

#include <gtest/gtest.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace ingot {

class ScratchDirectory {
 public:
  ScratchDirectory() { EXPECT_NE(mkdtemp(path_.data()), nullptr); }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory() {
    std::filesystem::permissions(path_, std::filesystem::perms::owner_all);
    std::filesystem::remove_all(path_);
  }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  // Root ignores permissions, so this process also gives up that privilege.
  void MakeReadOnly() const {
    using std::filesystem::perms;
    std::filesystem::permissions(path_, perms::owner_read | perms::owner_exec);
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> capabilities{};
    ASSERT_EQ(syscall(SYS_capget, &header, capabilities.data()), 0);
    capabilities[0].effective &= ~CAP_TO_MASK(CAP_DAC_OVERRIDE);
    ASSERT_EQ(syscall(SYS_capset, &header, capabilities.data()), 0);
  }

 private:
  std::string path_ = testing::TempDir() + "scratch-XXXXXX";
};

}  // namespace ingot

#endif  // INGOT_COMPILER_POOL_SCRATCH_DIRECTORY_H_
