// These stand in for a hostile domain, and write the bridge themselves.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <random>
#include <thread>

#include "donky-core/filter/filter.h"
#include "donky-core/monitor/memory-file.h"
#include "donky-core/monitor/quota.h"
#include "donky-core/test/filter-tools.h"
#include "donky-core/test/fixture.h"

namespace donky::test {
namespace {

constexpr auto kHere = static_cast<uint64_t>(AT_FDCWD);

// One context's side of the bridge.
class Caller : Immovable {
 public:
  Caller()
      : view_(static_cast<donky_bridge*>(
            MapMemoryFile(bridge_.Open(nullptr).get(), sizeof *view_,
                          PROT_READ | PROT_WRITE, nullptr))) {}
  ~Caller() { munmap(view_, sizeof *view_); }

  Bridge* bridge() { return &bridge_; }
  donky_io& io() { return view_->io; }
  void SetPath(size_t which, const std::string& path) {
    memcpy(io().paths[which], path.c_str(),
           std::min<size_t>(path.size() + 1, DONKY_PATH_SIZE));
  }

 private:
  Bridge bridge_;
  donky_bridge* view_;
};

class Served : public testing::Test {
 protected:
  Served() { Use(Policy().AllowBeneath(scratch_ / "in")); }

  void Use(Policy& policy) {
    filter_ = Filter::Compile(*policy.get(), nullptr);
  }
  void Use(Policy::Decide decide) { Use(policy_.emplace(std::move(decide))); }

  int64_t Serve(uint32_t number, const donky_words& words) {
    return filter_->Serve(7, number, words, caller_.bridge(), &descriptors_);
  }
  int64_t OnPath(uint32_t number, const std::string& path, uint64_t c = 0,
                 uint64_t d = 0) {
    caller_.SetPath(0, path);
    return Serve(number, {{kHere, 0, c, d}});
  }
  int64_t Open(const std::string& name, uint64_t flags = O_RDONLY) {
    return OnPath(SYS_openat, scratch_ / name, flags, 0600);
  }
  int64_t Rename(const std::string& from, const std::string& to) {
    caller_.SetPath(1, scratch_ / to);
    return OnPath(SYS_renameat, scratch_ / from, kHere);
  }
  // The result of each call that takes a path.
  std::vector<int64_t> TryAll(const std::string& path) {
    caller_.SetPath(1, scratch_ / "in/moved");
    return {OnPath(SYS_openat, path),
            OnPath(SYS_openat, path, O_WRONLY | O_CREAT | O_EXCL),
            OnPath(SYS_newfstatat, path),
            OnPath(SYS_faccessat, path),
            OnPath(SYS_readlinkat, path, 0, 100),
            OnPath(SYS_mkdirat, path),
            OnPath(SYS_renameat, path, kHere),
            OnPath(SYS_unlinkat, path)};
  }
  static std::vector<int64_t> All(int64_t result) {
    std::vector<int64_t> results(8, result);
    return results;
  }

  const Scratch scratch_;
  Caller caller_;
  std::optional<Policy> policy_;
  std::shared_ptr<const Filter> filter_;
  Descriptors descriptors_;
};

TEST_F(Served, WithoutRulesCanOnlyClose) {
  ASSERT_EQ(Open("in/file"), 3);
  filter_ = Filter::Compile({}, nullptr);
  EXPECT_EQ(Open("in/file"), -EPERM);
  EXPECT_EQ(Serve(SYS_read, {{3, 0, 1}}), -EPERM);
  EXPECT_EQ(Serve(SYS_close, {{3}}), 0);
}

TEST_F(Served, TellNothingOfWhatIsDenied) {
  scratch_.Link("out/loop", "loop");
  scratch_.Link("out/dangling", "missing");
  scratch_.Link("out/deep", "a/b/c");
  for (const char* name : {"file", "missing", "file/x", "missing/x", "file/",
                           "loop", "loop/x", "dangling", "."}) {
    EXPECT_EQ(TryAll(scratch_ / "out/" + name), All(-EPERM)) << name;
  }
  for (const std::string guess : {"file", "missing", "loop", "deep"}) {
    EXPECT_GE(Open("out/" + guess + "/../../in/file"), 0) << guess;
  }
  EXPECT_EQ(Open("in/missing"), -ENOENT);
  EXPECT_EQ(Open("in/file/x"), -ENOTDIR);
  EXPECT_EQ(Open("in/file/"), -ENOTDIR);
  EXPECT_EQ(Open("in/new/", O_WRONLY | O_CREAT), -EISDIR);
}

TEST_F(Served, GoByWhereALinkLeads) {
  scratch_.Link("in/file-link", "../out/file");
  scratch_.Link("in/folder-link", scratch_ / "out");
  scratch_.Link("in/dangling", "../out/new");
  scratch_.Link("in/good", "file");
  EXPECT_EQ(Open("in/file-link"), -EPERM);
  EXPECT_EQ(Open("in/file-link", O_NOFOLLOW), -ELOOP);
  EXPECT_EQ(Open("in/folder-link/", O_NOFOLLOW), -EPERM);
  EXPECT_EQ(TryAll(scratch_ / "in/folder-link/file"), All(-EPERM));
  EXPECT_EQ(Open("in/dangling", O_WRONLY | O_CREAT), -EPERM);
  EXPECT_EQ(Open("in/dangling", O_WRONLY | O_CREAT | O_EXCL), -EEXIST);
  EXPECT_FALSE(scratch_.Has("out/new"));
  EXPECT_GE(Open("in/good"), 0);
  EXPECT_EQ(Rename("in/file", "out/file"), -EPERM);
  EXPECT_EQ(OnPath(SYS_unlinkat, scratch_ / "in/file-link"), 0);
  EXPECT_EQ(scratch_.Read("out/file"), "outside");
}

TEST_F(Served, FailIfALinkIsSwappedInAfterTheCheck) {
  std::string swapped;
  std::string target;
  Use([&](const donky_syscall_request& /*request*/) {
    std::filesystem::rename(scratch_ / swapped, scratch_ / "aside");
    scratch_.Link(swapped, scratch_ / target);
    return DONKY_FILTER_ALLOW;
  });
  for (const std::string name : {"", "/file"}) {
    swapped = "in" + name;
    target = "out" + name;
    for (const uint32_t number : std::initializer_list<uint32_t>{
             SYS_openat, SYS_newfstatat, SYS_faccessat}) {
      EXPECT_EQ(OnPath(number, scratch_ / "in/file"), -ELOOP);
      // The control: the same path now leads outside.
      EXPECT_EQ(scratch_.Read("in/file"), "outside");
      std::filesystem::remove(scratch_ / swapped);
      std::filesystem::rename(scratch_ / "aside", scratch_ / swapped);
    }
  }
}

TEST_F(Served, UseTheCopyWhateverTheBridgeSaysAfterTheCheck) {
  Use([this](const donky_syscall_request& /*request*/) {
    caller_.SetPath(0, scratch_ / "out/file");
    caller_.io().buffer[0] = '!';
    return DONKY_FILTER_ALLOW;
  });
  ASSERT_EQ(Open("in/file", O_WRONLY), 3);
  caller_.io().buffer[0] = 'I';
  EXPECT_EQ(Serve(SYS_write, {{3, 0, 1}}), 1);
  EXPECT_EQ(scratch_.Read("in/file"), "Inside");
  EXPECT_EQ(scratch_.Read("out/file"), "outside");
}

TEST_F(Served, ReachOnlyFilesFoldersAndHarmlessDevices) {
  Use(AllowAll);
  ASSERT_EQ(mkfifo((scratch_ / "in/fifo").c_str(), 0600), 0);
  ASSERT_EQ(mknod((scratch_ / "in/socket").c_str(), S_IFSOCK | 0600, 0), 0);
  const OpenWatch watch(scratch_ / "in/fifo");
  for (const std::string name : {"in/fifo", "in/socket"}) {
    EXPECT_EQ(Open(name), -EPERM);
    EXPECT_EQ(Open(name, O_WRONLY), -EPERM);
    EXPECT_EQ(Rename(name, "in/file"), -EPERM);
    EXPECT_EQ(Rename("in/file", name), -EPERM);
    EXPECT_EQ(OnPath(SYS_unlinkat, scratch_ / name), -EPERM);
    EXPECT_EQ(OnPath(SYS_newfstatat, scratch_ / name), 0);
  }
  EXPECT_FALSE(watch.Opened());
  EXPECT_EQ(OnPath(SYS_openat, "/dev/full"), -EPERM);
  for (const char* path : {"/dev/null", "/dev/zero", "/dev/urandom", "/"}) {
    EXPECT_GE(OnPath(SYS_openat, path), 0) << path;
  }
}

TEST_F(Served, NeverReachTheKernelsOwnFileSystems) {
  Use(AllowAll);
  const std::string own = "/proc/" + std::to_string(getpid());
  for (const std::string& path :
       {own, own + "/mem", own + "/missing", own + "/cwd/x"}) {
    EXPECT_EQ(TryAll(path), All(-EPERM)) << path;
  }
  for (const char* path : {"/proc", "/proc/version", "/sys/kernel"}) {
    ASSERT_EQ(access(path, R_OK), 0) << path;
    EXPECT_EQ(OnPath(SYS_openat, path), -EPERM) << path;
  }
}

TEST_F(Served, ChangeNothingThroughAReadOnlyOpen) {
  for (const uint64_t flags : std::initializer_list<uint64_t>{
           O_TRUNC, O_CREAT, O_ACCMODE, O_PATH, O_ASYNC}) {
    EXPECT_EQ(Open("in/file", flags), -EINVAL) << flags;
  }
  EXPECT_EQ(scratch_.Read("in/file"), "inside");
  // The control: Linux does truncate.
  close(open((scratch_ / "in/file").c_str(), O_RDONLY | O_TRUNC));
  EXPECT_EQ(scratch_.Read("in/file"), "");
}

TEST_F(Served, CreateNothingThatIsSetUserId) {
  ASSERT_EQ(OnPath(SYS_openat, scratch_ / "in/new", O_WRONLY | O_CREAT, 07700),
            3);
  struct stat status{};
  ASSERT_EQ(stat((scratch_ / "in/new").c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & ALLPERMS, 0700U);
}

TEST_F(Served, BoundWhatTheyCopy) {
  Use(AllowAll);
  EXPECT_EQ(OnPath(SYS_openat, std::string(5000, '/')), -ENAMETOOLONG);
  EXPECT_EQ(OnPath(SYS_openat, ""), -ENOENT);
  ASSERT_EQ(OnPath(SYS_openat, "/dev/zero", O_RDWR), 3);
  EXPECT_EQ(Serve(SYS_read, {{3, 0, ~0UL}}), DONKY_IO_SIZE);
  EXPECT_EQ(Serve(SYS_write, {{3, 0, ~0UL}}), DONKY_IO_SIZE);
}

TEST_F(Served, CannotNameTheHostsDescriptors) {
  Use(AllowAll);
  const UniqueFd hosts(open((scratch_ / "out").c_str(), O_RDONLY));
  caller_.SetPath(0, "file");
  for (const int fd : {hosts.get(), 0, 1, 2, -1, INT_MIN, INT_MAX}) {
    for (const uint32_t number :
         std::initializer_list<uint32_t>{SYS_fstat, SYS_openat, SYS_close}) {
      EXPECT_EQ(Serve(number, {{static_cast<uint64_t>(fd)}}), -EBADF) << fd;
    }
  }
  EXPECT_GE(fcntl(hosts.get(), F_GETFD), 0);
}

TEST_F(Served, HaveFewDescriptorsAndGiveThemAllBack) {
  const size_t before = CountDescriptors();
  const Account& quota = *DescriptorQuota().account();
  const size_t used = quota.used();
  for (size_t i = 0; i < Descriptors::kLimit; ++i) {
    ASSERT_EQ(Open("in/missing"), -ENOENT);
    ASSERT_EQ(Open("in/file"), static_cast<int64_t>(3 + i));
  }
  EXPECT_EQ(quota.used(), used + Descriptors::kLimit);
  EXPECT_EQ(Open("in/file", O_WRONLY | O_TRUNC), -EMFILE);
  EXPECT_EQ(scratch_.Read("in/file"), "inside");
  EXPECT_EQ(Serve(SYS_close, {{9}}), 0);
  {
    Reservation rest;
    ASSERT_TRUE(
        DescriptorQuota().Take(quota.limit() - quota.used(), &rest, nullptr));
    EXPECT_EQ(Open("in/file"), -ENFILE);
  }
  EXPECT_EQ(Open("in/file"), 9);
  descriptors_.Clear();
  EXPECT_EQ(quota.used(), used);
  EXPECT_EQ(CountDescriptors(), before);
}

TEST_F(Served, KeepTheFileThatWasCheckedIfItsNumberIsReused) {
  Use([this](const donky_syscall_request& request) {
    if (request.number == SYS_read) {
      EXPECT_EQ(Serve(SYS_close, {{3}}), 0);
      EXPECT_EQ(Open("out/file"), 3);
    }
    return DONKY_FILTER_ALLOW;
  });
  ASSERT_EQ(Open("in/file"), 3);
  ASSERT_EQ(Serve(SYS_read, {{3, 0, 100}}), 6);
  EXPECT_EQ(std::string(caller_.io().buffer, 6), "inside");
}

TEST_F(Served, AtRandomFromSeveralThreadsTouchNothingOutside) {
  scratch_.Link("in/a", "../out");
  scratch_.Link("in/b", "../out/file");
  const OpenWatch watch(scratch_ / "out");
  std::atomic<int> succeeded = 0;
  const auto run = [&](unsigned seed) {
    std::mt19937_64 random(seed);
    const auto pick = [&random](auto choices) {
      return std::data(choices)[random() % choices.size()];
    };
    Caller caller;
    for (int i = 0; i < 60'000; ++i) {
      const auto number = static_cast<uint32_t>(random() % kSyscallCount);
      if (SignatureOf(number) == nullptr) continue;
      for (size_t which = 0; which < 2; ++which) {
        std::string path = scratch_ / "in";
        for (uint64_t parts = 1 + random() % 2; parts > 0; --parts) {
          path += pick(std::array{"/a", "/b", "/c", "/d", "/file", "/../out"});
        }
        caller.SetPath(which, path);
      }
      donky_words words{};
      for (uint64_t& word : words.word) {
        word = pick(std::array<uint64_t, 8>{
            0, 3, 3, 4, kHere, ~0UL, AT_REMOVEDIR, O_RDWR | O_CREAT | O_TRUNC});
      }
      // Whoever runs the test must be able to clear up.
      if (number == SYS_mkdirat) words.word[2] = 0700;
      succeeded +=
          filter_->Serve(7, number, words, caller.bridge(), &descriptors_) >= 0;
    }
  };
  std::thread other(run, 1);
  run(2);
  other.join();
  EXPECT_GT(succeeded, 100);
  EXPECT_FALSE(watch.Opened());
  EXPECT_EQ(scratch_.Read("out/file"), "outside");
  EXPECT_EQ(
      std::distance(std::filesystem::directory_iterator(scratch_ / "out"), {}),
      1);
}

}  // namespace
}  // namespace donky::test
