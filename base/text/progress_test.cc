// The bar is drawn on a pseudo-terminal and on a pipe.

#include "base/text/progress.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/ioctl.h>

#include <array>
#include <cstdlib>

#include "base/files/file.h"

namespace ingot {
namespace {

// What a bar writes to `output` from its first update to its destruction, read back from `input`.
std::string Draw(const FileDescriptor& output, const FileDescriptor& input) {
  ProgressBar("Work", 4, output.get()).Update(1, "a\nvery long detail");
  EXPECT_TRUE(output.WriteAll(AsBytes("$")));
  std::string text;
  for (char byte = 0; read(input.get(), &byte, 1) == 1 && byte != '$';) text += byte;
  return text;
}

TEST(ProgressBarTest, FitsOneLineOfATerminalAndErasesIt) {
  unsetenv("TERM");
  const FileDescriptor screen(posix_openpt(O_RDWR | O_NOCTTY));
  if (!screen.valid()) GTEST_SKIP() << "no pseudo-terminals here";
  ASSERT_EQ(unlockpt(screen.get()), 0);
  const FileDescriptor terminal(open(ptsname(screen.get()), O_WRONLY | O_NOCTTY));
  const winsize size{.ws_row = 24, .ws_col = 39};
  ASSERT_EQ(ioctl(terminal.get(), TIOCSWINSZ, &size), 0);
  EXPECT_EQ(Draw(terminal, screen), "\rWork [#####---------------] 1/4 a?very\x1b[K\r\x1b[K");
}

TEST(ProgressBarTest, WritesNothingToAPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  EXPECT_EQ(Draw(FileDescriptor(ends[1]), FileDescriptor(ends[0])), "");
}

}  // namespace
}  // namespace ingot
