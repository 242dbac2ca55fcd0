#include "formats/encoding/encoding.h"

#include <gtest/gtest.h>

namespace wattline {
namespace {

TEST(Encoding, ReplacesOnlyWhatIsNotUtf8) {
  EXPECT_EQ(as_text("gr\u00f6\u00dfe \"\\\n\U0001f600"), "gr\u00f6\u00dfe \"\\\n\U0001f600");
  EXPECT_EQ(as_text("a\xffz\xe2\x82"), "a\ufffdz\ufffd");
  // An overlong form, a surrogate, and a code point past the last.
  EXPECT_EQ(as_text("\xc0\xaf|\xed\xa0\x80|\xf4\x90"),
            "\ufffd\ufffd|\ufffd\ufffd\ufffd|\ufffd\ufffd");
  EXPECT_EQ(as_text("\xe0\x9f|\xf0\x8f|\xf0\x9f\x98z"), "\ufffd\ufffd|\ufffd\ufffd|\ufffdz");
  EXPECT_EQ(as_text("\u0800\ud7ff\U00010000\U0010ffff"), "\u0800\ud7ff\U00010000\U0010ffff");
}

TEST(Encoding, SpellsOutWhatWouldActOnATerminal) {
  EXPECT_EQ(printable("\x1b[2J\r\n\t\x7f"), R"(\x1b[2J\r\n\t\x7f)");
  EXPECT_EQ(printable("\xc2\x9b\xe2\x80\xa8"), "\\u009b\\u2028");
  EXPECT_EQ(printable("a\nb\r", "\n"), "a\nb\\r");
}

TEST(Encoding, CutsBetweenCharacters) {
  const std::string_view text = "a\u00f6\u6f22b";
  EXPECT_EQ(width_of(text), 5);
  EXPECT_EQ(first_columns(text, 3), "a\u00f6");
  EXPECT_EQ(last_columns(text, 2), "b");
  EXPECT_EQ(last_columns(text, 3), "\u6f22b");
}

}  // namespace
}  // namespace wattline
