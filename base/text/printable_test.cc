#include "base/text/printable.h"

#include <gtest/gtest.h>

namespace ingot {
namespace {

TEST(PrintableTest, LeavesTextOfAnyScriptAlone) {
  const std::string text = "/layer.0/Conv_1 größe 卷积 שלום 🙂 a\\b";
  EXPECT_EQ(Printable(text), text);
}

TEST(PrintableTest, SpellsOutControls) {
  EXPECT_EQ(Printable("\x1b[2J\r\n\t\a"), R"(\x1b[2J\r\n\t\x07)");
  EXPECT_EQ(Printable(std::string("a\0b", 3)), R"(a\x00b)");
  EXPECT_EQ(Printable("\x7f\u009b\u2028\u202e\u202c"), R"(\u007f\u009b\u2028\u202e\u202c)");
}

TEST(PrintableTest, SpellsOutBytesThatAreNotUtf8) {
  EXPECT_EQ(Printable("\x9b\xff"), R"(\x9b\xff)");
  EXPECT_EQ(Printable("\xc0\x9b"), R"(\xc0\x9b)") << "an overlong ESC";
  EXPECT_EQ(Printable("\xed\xa0\x80"), R"(\xed\xa0\x80)") << "a surrogate";
  EXPECT_EQ(Printable("\xe5\x8d\x1b\xe5\x8d"), R"(\xe5\x8d\x1b\xe5\x8d)") << "cut short";
}

TEST(PrintableTest, KeepsTheLayoutOfAReport) {
  EXPECT_EQ(PrintableLines("a\n\tb\r\n"), "a\n\tb\\r\n");
}

TEST(PrintableTest, OnlyAnIndentedLineContinuesAMessage) {
  EXPECT_EQ(PrintableMessage("node 'a\ningot: error: b':" + Indented("c\nd\n")),
            "node 'a\\ningot: error: b':\n  c\n  d");
}

}  // namespace
}  // namespace ingot
