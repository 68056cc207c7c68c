// Linux fills out a huge page wherever its advice allows one, in its own time.
// So these tests look at the advice.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "donky-core/monitor/image.h"
#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(HugePages, {"keys", "riscv", "spaces"});

// Whether the mapping that starts at `address`, in any process, has the advice.
bool IsAdvised(uint64_t address) {
  std::ostringstream start;
  start << std::hex << address << '-';
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    std::string name;
    std::ifstream(process.path() / "comm") >> name;
    if (!name.starts_with("donky-")) continue;
    std::ifstream mappings(process.path() / "smaps");
    bool found = false;
    for (std::string line; std::getline(mappings, line);) {
      found = found || line.starts_with(start.str());
      if (found && line.starts_with("VmFlags:"))
        return line.find(" hg") != std::string::npos;
    }
  }
  ADD_FAILURE() << "no mapping starts at " << start.str();
  return false;
}

TEST_P(HugePages, AreAllowedOnlyWherePagesAreCharged) {
  if (madvise(nullptr, 0, MADV_HUGEPAGE) != 0)
    GTEST_SKIP() << "this kernel has no huge pages";
  const TestDomain domain(GetParam());
  const auto ask = [&](long number, uint64_t at, uint64_t size, int argument) {
    EXPECT_EQ(As(domain.id(), kSyscall, number, at, size, argument).result(),
              0);
  };
  const uint64_t area =
      PageDown(MapPages(domain.id(), 4 * kHugePage, PROT_NONE) +
               2 * kHugePage) &
      ~(kHugePage - 1);
  ask(SYS_madvise, area, kHugePage, MADV_HUGEPAGE);
  ask(SYS_mprotect, area, kPageSize, PROT_READ | PROT_WRITE);
  As(domain.id(), kWrite, area, 1).value();
  EXPECT_TRUE(IsAdvised(area));
  EXPECT_FALSE(IsAdvised(area + kPageSize));
  // One page is charged, and Linux would make 512 of it.
  ask(SYS_mprotect, area, kHugePage, PROT_READ);
  EXPECT_FALSE(IsAdvised(area));
}

}  // namespace
}  // namespace donky::test
