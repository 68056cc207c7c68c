#include "donky-core/filter/filter.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include "donky-core/filter/paths.h"
#include "donky-core/test/filter-tools.h"

namespace donky::test {
namespace {

donky_rule RuleOn(uint32_t number, size_t index, donky_condition condition) {
  donky_rule rule{number};
  rule.arguments[index] = condition;
  return rule;
}

donky_condition Bits(uint64_t mask, uint64_t value) {
  return {DONKY_MATCH_BITS, mask, value};
}

donky_condition Text(donky_match match, const char* text) {
  return {match, 0, 0, text};
}

void ExpectRefusal(const donky_rule& rule, const std::string& reason) {
  const donky_rule rules[] = {{SYS_getuid}, rule};
  donky_error error{};
  EXPECT_EQ(Filter::Compile({rules, 2}, &error), nullptr) << reason;
  EXPECT_EQ(error.code, DONKY_INVALID);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "rule 1: ", error.message);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, reason, error.message);
}

bool Allows(uint32_t number, size_t index, donky_condition condition,
            donky_syscall_argument argument) {
  const donky_rule rule = RuleOn(number, index, condition);
  donky_syscall_request request{0, number};
  request.arguments[index] = argument;
  return Filter::Compile({&rule, 1}, nullptr)->Decide(request) ==
         DONKY_FILTER_ALLOW;
}

bool AllowsPath(donky_match match, const std::string& text,
                const std::string& path) {
  return Allows(SYS_openat, 1, Text(match, text.c_str()),
                {0, path.c_str(), path.size()});
}

TEST(Rules, SayWhatIsWrongWithThem) {
#ifdef __x86_64__
  ExpectRefusal({SYS_open}, "open as openat");
#endif
  ExpectRefusal({SYS_ptrace}, "no filter can allow system call " +
                                  std::to_string(SYS_ptrace));
  ExpectRefusal({UINT32_MAX}, "no filter can allow");
  const auto on_open = [](size_t index, donky_condition condition) {
    return RuleOn(SYS_openat, index, condition);
  };
  ExpectRefusal(on_open(4, Bits(1, 1)), "argument 4 of openat does not exist");
  ExpectRefusal(on_open(0, Bits(1, 1)), "the path includes it");
  ExpectRefusal(on_open(1, Bits(1, 1)), "is not a number");
  ExpectRefusal(on_open(2, Bits(1, 2)), "can never match");
  ExpectRefusal(on_open(2, Bits(~0UL, 1UL << 32)), "only 32 bits");
  ExpectRefusal(on_open(2, Text(DONKY_MATCH_STRING, "/")), "is not text");
  ExpectRefusal(on_open(1, Text(DONKY_MATCH_STRING, nullptr)), "no text");
  ExpectRefusal(on_open(1, Text(DONKY_MATCH_PREFIX, "x")), "are absolute");
  ExpectRefusal(on_open(1, Text(DONKY_MATCH_BENEATH, "")), "empty path");
  ExpectRefusal(on_open(1, {static_cast<donky_match>(7)}), "unknown kind");
  ExpectRefusal(RuleOn(SYS_read, 1, Text(DONKY_MATCH_STRING, "x")), "a result");
  ExpectRefusal(RuleOn(SYS_write, 1, Text(DONKY_MATCH_BENEATH, "/")),
                "is not a path");
  EXPECT_EQ(Filter::Compile({nullptr, 1}, nullptr), nullptr);
}

TEST(Rules, MatchBits) {
  EXPECT_TRUE(Allows(SYS_openat, 2, Bits(O_ACCMODE, O_RDONLY), {O_CLOEXEC}));
  EXPECT_FALSE(Allows(SYS_openat, 2, Bits(O_ACCMODE, O_RDONLY), {O_RDWR}));
  EXPECT_TRUE(Allows(SYS_lseek, 2, Bits(~0UL, ~0UL), {UINT32_MAX}));
  EXPECT_FALSE(Allows(SYS_lseek, 1, Bits(~0UL, ~0UL), {UINT32_MAX}));
}

TEST(Rules, MatchStringsByAllTheirBytes) {
  EXPECT_TRUE(AllowsPath(DONKY_MATCH_STRING, "/a", "/a"));
  EXPECT_FALSE(AllowsPath(DONKY_MATCH_STRING, "/a", "/ab"));
  EXPECT_TRUE(AllowsPath(DONKY_MATCH_PREFIX, "/a", "/ab"));
  EXPECT_FALSE(AllowsPath(DONKY_MATCH_PREFIX, "/ab", "/a"));
  EXPECT_FALSE(
      Allows(SYS_write, 1, Text(DONKY_MATCH_STRING, "a"), {0, "a\0b", 3}));
}

TEST(Rules, ResolveTheFolderThatAPathIsToBeBeneath) {
  const Scratch scratch;
  scratch.Link("link", "in");
  const auto beneath = DONKY_MATCH_BENEATH;
  EXPECT_TRUE(AllowsPath(beneath, scratch / "link/", scratch / "in/file"));
  EXPECT_FALSE(AllowsPath(beneath, scratch / "link/", scratch / "inner"));
  EXPECT_TRUE(AllowsPath(beneath, scratch / "not/yet", scratch / "not/yet/x"));
  EXPECT_TRUE(AllowsPath(beneath, ".", WorkingFolder()));
}

TEST(Rules, NeedEveryConditionOfAnyOneRuleAndThenLeaveItToCode) {
  Policy policy([](const donky_syscall_request& /*request*/) { return -EIO; });
  policy.Allow({SYS_lseek, {{}, Bits(~0UL, 1), Bits(~0UL, 1)}})
      .Allow({SYS_lseek, {{}, Bits(~0UL, 2), Bits(~0UL, 2)}});
  const auto filter = Filter::Compile(*policy.get(), nullptr);
  EXPECT_EQ(filter->Decide({0, SYS_lseek, {{}, {1}, {1}}}), DONKY_FILTER_ALLOW);
  EXPECT_EQ(filter->Decide({0, SYS_lseek, {{}, {2}, {2}}}), DONKY_FILTER_ALLOW);
  EXPECT_EQ(filter->Decide({0, SYS_lseek, {{}, {1}, {2}}}), -EIO);
  EXPECT_EQ(filter->Decide({0, SYS_pread64, {{}, {1}, {1}}}), -EIO);
  EXPECT_EQ(filter->Decide({0, UINT32_MAX}), -EIO);
}

TEST(Rules, AreCopied) {
  char text[] = "/a";
  donky_rule rule = RuleOn(SYS_openat, 1, Text(DONKY_MATCH_STRING, text));
  const auto filter = Filter::Compile({&rule, 1}, nullptr);
  text[1] = 'b';
  rule = {SYS_openat};
  EXPECT_EQ(filter->Decide({0, SYS_openat, {{}, {0, "/a", 2}}}),
            DONKY_FILTER_ALLOW);
  EXPECT_EQ(filter->Decide({0, SYS_openat, {{}, {0, "/b", 2}}}), -EPERM);
}

TEST(Rules, HaveNamesForTheCallsThatTheyCanAllow) {
  EXPECT_STREQ(donky_syscall_name(SYS_newfstatat), "newfstatat");
  EXPECT_EQ(donky_syscall_name(SYS_socket), nullptr);
  EXPECT_EQ(donky_syscall_name(UINT32_MAX), nullptr);
}

}  // namespace
}  // namespace donky::test
