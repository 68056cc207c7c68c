#include "donky-core/monitor/cgroup.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace donky {
namespace {

class CgroupTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const char* path, const char* text) const {
    const std::filesystem::path file = root_ + path;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }

  std::string root_ = testing::TempDir() + "cgroup-XXXXXX";
};

TEST_F(CgroupTest, TakesTheLeastLimitOfNestedGroups) {
  Write("/proc/self/cgroup", "0::/a/b/c\n");
  Write("/sys/fs/cgroup/a/pids.max", "300\n");
  Write("/sys/fs/cgroup/a/b/pids.max", "500\n");
  Write("/sys/fs/cgroup/a/b/c/pids.max", "max\n");
  Write("/sys/fs/cgroup/other/pids.max", "7\n");
  Write("/sys/fs/cgroup/a/b/c/memory.max", "4096\n");
  EXPECT_EQ(CgroupTaskLimit(root_), 300U);
  EXPECT_EQ(CgroupMemoryLimit(root_), 4096U);
}

TEST_F(CgroupTest, FollowsEachControllerOfVersion1) {
  Write("/proc/self/cgroup", "5:cpu,pids:/p/q\n4:memory:/m\n0::/\n");
  Write("/sys/fs/cgroup/cpu,pids/p/pids.max", "64\n");
  Write("/sys/fs/cgroup/cpu,pids/m/pids.max", "7\n");
  Write("/sys/fs/cgroup/memory/m/memory.limit_in_bytes", "8192\n");
  EXPECT_EQ(CgroupTaskLimit(root_), 64U);
  EXPECT_EQ(CgroupMemoryLimit(root_), 8192U);
}

TEST_F(CgroupTest, FindsAContainersLimitAtTheMount) {
  Write("/proc/self/cgroup", "3:pids:/docker/1234\n");
  Write("/sys/fs/cgroup/pids/pids.max", "100\n");
  EXPECT_EQ(CgroupTaskLimit(root_), 100U);
  EXPECT_EQ(CgroupMemoryLimit(root_), SIZE_MAX);
}

}  // namespace
}  // namespace donky
