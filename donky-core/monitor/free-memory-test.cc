#include "donky-core/monitor/free-memory.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "donky-core/monitor/cgroup.h"

namespace donky {
namespace {

class MachineTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const char* path, const std::string& text) const {
    const std::filesystem::path file = root_ + path;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }

  void WriteMebibytes(const char* path, size_t count) const {
    Write(path, std::to_string(count * kMiB) + "\n");
  }

  void SetRam(size_t total_mib, size_t available_mib) const {
    Write("/proc/meminfo", "MemTotal:  " + std::to_string(total_mib * 1024) +
                               " kB\nMemFree:  4 kB\nMemAvailable:  " +
                               std::to_string(available_mib * 1024) + " kB\n");
  }

  // Empty if a domain may start.
  std::string Refusal() const {
    donky_error error{};
    if (FreeMemory(root_).Admit(0, &error)) return "";
    EXPECT_EQ(error.code, DONKY_LIMIT);
    return error.message;
  }

  std::string root_ = testing::TempDir() + "cgroup-XXXXXX";
};

TEST_F(MachineTest, TakesTheLeastLimitOfNestedGroups) {
  Write("/proc/self/cgroup", "0::/a/b/c\n");
  Write("/sys/fs/cgroup/a/pids.max", "300\n");
  Write("/sys/fs/cgroup/a/b/pids.max", "500\n");
  Write("/sys/fs/cgroup/a/b/c/pids.max", "max\n");
  Write("/sys/fs/cgroup/other/pids.max", "7\n");
  EXPECT_EQ(CgroupTaskLimit(root_), 300U);
}

TEST_F(MachineTest, FollowsEachControllerOfVersion1) {
  Write("/proc/self/cgroup", "5:cpu,pids:/p/q\n4:memory:/m\n0::/\n");
  Write("/sys/fs/cgroup/cpu,pids/p/pids.max", "64\n");
  Write("/sys/fs/cgroup/cpu,pids/m/pids.max", "7\n");
  EXPECT_EQ(CgroupTaskLimit(root_), 64U);
}

TEST_F(MachineTest, FindsAContainersLimitAtTheMount) {
  Write("/proc/self/cgroup", "3:pids:/docker/1234\n");
  Write("/sys/fs/cgroup/pids/pids.max", "100\n");
  EXPECT_EQ(CgroupTaskLimit(root_), 100U);
  EXPECT_TRUE(CgroupMemory(SIZE_MAX, root_).empty());
}

TEST_F(MachineTest, KeepsAReserveOfTheMachinesMemory) {
  EXPECT_EQ(Refusal(), "");
  SetRam(4096, 97);
  EXPECT_EQ(Refusal(), "");
  SetRam(4096, 95);
  EXPECT_EQ(Refusal(),
            "only 95 MiB are left of the machine's memory of 4096 MiB, and "
            "96 MiB are kept for the host");
}

TEST_F(MachineTest, HeedsAFullAncestorAndCountsItsCachesAsFree) {
  SetRam(4096, 4000);
  Write("/proc/self/cgroup", "0::/a/b\n");
  WriteMebibytes("/sys/fs/cgroup/a/b/memory.max", 512);
  WriteMebibytes("/sys/fs/cgroup/a/b/memory.current", 10);
  WriteMebibytes("/sys/fs/cgroup/a/memory.max", 1024);
  WriteMebibytes("/sys/fs/cgroup/a/memory.current", 1024);
  Write("/sys/fs/cgroup/a/memory.stat",
        "shmem 900000000\ninactive_file 10485760\nactive_file "
        "20971520\nslab_reclaimable 1048576\n");
  EXPECT_EQ(Refusal(),
            "only 31 MiB are left of the cgroup's memory limit of 1024 MiB, "
            "and 48 MiB are kept for the host");
  WriteMebibytes("/sys/fs/cgroup/a/memory.current", 990);
  EXPECT_EQ(Refusal(), "");
}

TEST_F(MachineTest, ReadsTheMemoryOfVersion1) {
  SetRam(4096, 4000);
  Write("/proc/self/cgroup", "4:memory:/m\n0::/\n");
  Write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  WriteMebibytes("/sys/fs/cgroup/memory/m/memory.limit_in_bytes", 256);
  WriteMebibytes("/sys/fs/cgroup/memory/m/memory.usage_in_bytes", 250);
  Write("/sys/fs/cgroup/memory/m/memory.stat",
        "inactive_file 0\ntotal_inactive_file 2097152\n");
  EXPECT_EQ(Refusal(),
            "only 8 MiB are left of the cgroup's memory limit of 256 MiB, and "
            "36 MiB are kept for the host");
}

TEST_F(MachineTest, AsksAgainWhenTheRoomOrTheTimeIsUp) {
  FreeMemory memory(root_);
  SetRam(4096, 96 + 8);
  EXPECT_TRUE(memory.Admit(0, nullptr));
  SetRam(4096, 0);
  EXPECT_TRUE(memory.Admit(0, nullptr));
  EXPECT_TRUE(memory.Admit(0, nullptr));
  EXPECT_FALSE(memory.Admit(0, nullptr));
  SetRam(4096, 4000);
  EXPECT_TRUE(memory.Admit(0, nullptr));
  SetRam(4096, 0);
  EXPECT_FALSE(memory.Admit(kSecond, nullptr));
}

}  // namespace
}  // namespace donky
