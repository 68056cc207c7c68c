#include "donky-core/filter/paths.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "donky-core/test/filter-tools.h"

namespace donky::test {
namespace {

TEST(Paths, LoseTheirDotsAndSpareSlashes) {
  const Scratch scratch;
  EXPECT_EQ(Resolve("/../..//.", true).text, "/");
  EXPECT_EQ(Resolve(scratch / "out/.././/in/./file", true).text,
            scratch / "in/file");
  EXPECT_EQ(Resolve(scratch / "in/...", true).text, scratch / "in/...");
  EXPECT_TRUE(Resolve(scratch / "in/", true).names_folder);
  EXPECT_FALSE(Resolve(scratch / "in", true).names_folder);
}

TEST(Paths, FollowTheLastLinkOnlyIfAsked) {
  const Scratch scratch;
  scratch.Link("in/folder", "../out");
  scratch.Link("out/link", scratch / "in/new");
  EXPECT_EQ(Resolve(scratch / "in/folder/link", false).text,
            scratch / "out/link");
  const Path path = Resolve(scratch / "in/folder/link", true);
  EXPECT_EQ(path.text, scratch / "in/new");
  EXPECT_EQ(path.problem, 0);
}

TEST(Paths, KeepTheirProblemsForLater) {
  const Scratch scratch;
  scratch.Link("loop", "loop");
  for (const auto& [name, problem] :
       {std::pair{"loop/x", ELOOP}, std::pair{"missing/x", ENOENT},
        std::pair{"in/file/x", ENOTDIR}}) {
    const Path path = Resolve(scratch / name, true);
    EXPECT_EQ(path.text, scratch / name);
    EXPECT_EQ(path.problem, problem) << name;
  }
  EXPECT_EQ(Resolve(scratch / std::string(300, 'x'), true).problem,
            ENAMETOOLONG);
}

TEST(Paths, StopAtTheLinksInProc) {
  const Path path = Resolve("/proc/self/cwd/x", true);
  EXPECT_EQ(path.text, "/proc/self/cwd/x");
  EXPECT_EQ(path.problem, EPERM);
}

TEST(Paths, AreBeneathWholeNamesOnly) {
  EXPECT_TRUE(IsBeneath("/a/b", "/a"));
  EXPECT_TRUE(IsBeneath("/a", "/a"));
  EXPECT_TRUE(IsBeneath("/a", "/"));
  EXPECT_FALSE(IsBeneath("/ab", "/a"));
  EXPECT_FALSE(IsBeneath("/", "/a"));
}

TEST(Paths, AgreeWithLibcInATangleOfLinks) {
  int found = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const Scratch scratch;
    // Only a link's target has "..", the last of these.
    const auto pick = [&random](size_t names) {
      constexpr const char* kNames[] = {"in", "out", "file", "a",
                                        "b",  ".",   ".."};
      std::string path = kNames[random() % names];
      while (random() % 2 != 0)
        path.append("/").append(kNames[random() % names]);
      return path;
    };
    for (const char* name : {"a", "b", "in/a", "in/b", "out/a", "out/b"}) {
      scratch.Link(name, random() % 3 == 0 ? scratch / pick(7) : pick(7));
    }
    for (int i = 0; i < 50; ++i) {
      const std::string written = scratch / pick(6);
      std::error_code error;
      const std::string real = std::filesystem::canonical(written, error);
      if (error) continue;
      found++;
      const Path path = Resolve(written, true);
      ASSERT_EQ(path.text, real) << "seed " << seed << ": " << written;
      ASSERT_EQ(path.problem, 0);
    }
  }
  EXPECT_GT(found, 300);
}

}  // namespace
}  // namespace donky::test
