// Filters as a program sees them, from libc in a domain to the kernel.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "donky-core/test/filter-domain.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Filters);

TEST_P(Filters, DenyAllUntilOneIsSetAndAfterItIsTakenAway) {
  const Scratch scratch;
  FilteredDomain domain(GetParam(), nullptr);
  const uint64_t denied = domain.stats().denied_syscalls;
  EXPECT_EQ(domain.Run(filtered::kLoad, scratch / "in/file"), -EPERM);
  EXPECT_EQ(domain.stats().denied_syscalls, denied + 1);
  ASSERT_TRUE(donky_domain_set_filter(
      domain.id(), Policy().AllowBeneath(scratch / "in").get(), nullptr));
  EXPECT_EQ(domain.Run(filtered::kLoad, scratch / "in/file"), 6);

  donky_error error{};
  EXPECT_FALSE(donky_domain_set_filter(
      domain.id(), Policy().Allow({SYS_socket}).get(), &error));
  EXPECT_EQ(error.code, DONKY_INVALID);
  ASSERT_EQ(domain.Syscall(SYS_openat, AT_FDCWD, scratch / "in/file"), 3);

  ASSERT_TRUE(donky_domain_set_filter(domain.id(), nullptr, nullptr));
  EXPECT_EQ(domain.Syscall(SYS_read, 3, "", 1), -EPERM);
  EXPECT_EQ(domain.Syscall(SYS_close, 3), 0);
}

TEST_P(Filters, OfFourRulesLetLibcReadOneFolder) {
  const Scratch scratch;
  scratch.Link("in/link", "../out/file");
  const std::string folder = scratch / "in";
  Policy policy;
  policy
      .Allow({SYS_openat,
              {{},
               {DONKY_MATCH_BENEATH, 0, 0, folder.c_str()},
               {DONKY_MATCH_BITS, O_ACCMODE, O_RDONLY}}})
      .Allow({SYS_fstat})
      .Allow({SYS_lseek})
      .Allow({SYS_read});
  FilteredDomain domain(GetParam(), policy.get());
  EXPECT_EQ(domain.Run(filtered::kLoad, scratch / "out/../in/./file"), 6);
  EXPECT_EQ(domain.Left(6), "inside");
  EXPECT_EQ(
      domain.Run(filtered::kLoad, std::filesystem::relative(folder + "/file")),
      6);
  EXPECT_EQ(domain.Run(filtered::kLoad, scratch / "in/missing"), -ENOENT);
  for (const char* name :
       {"out/file", "out/missing", "in/../out/file", "in/link"}) {
    EXPECT_EQ(domain.Run(filtered::kLoad, scratch / name), -EPERM) << name;
  }
  EXPECT_EQ(domain.Run(filtered::kTemporary, folder), -EPERM);
}

TEST_P(Filters, LetLibcWriteAndList) {
  const Scratch scratch;
  FilteredDomain domain(GetParam(),
                        Policy().AllowBeneath(scratch / "in").get());
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the same bytes every time.
  std::mt19937 random(1);
  std::string large(kMiB + 1, '\0');
  for (char& byte : large) byte = static_cast<char>(random());
  scratch.Write("in/large", large);
  EXPECT_EQ(domain.Run(filtered::kCopy,
                       scratch / "in/large" + '\0' + scratch / "in/copy"),
            static_cast<int64_t>(large.size()));
  EXPECT_TRUE(scratch.Read("in/copy") == large);
  EXPECT_EQ(domain.Run(filtered::kTemporary, scratch / "in"), 42);
  const std::string names = ". .. copy file large ";
  EXPECT_EQ(domain.Run(filtered::kList, scratch / "in"),
            static_cast<int64_t>(names.size()));
  EXPECT_EQ(domain.Left(names.size()), names);
}

TEST_P(Filters, SeeRenameat2WithoutFlagsAsRenameat) {
  const Scratch scratch;
  FilteredDomain domain(GetParam(),
                        Policy().AllowBeneath(scratch / "in").get());
  const auto rename = [&](const char* to, int flags) {
    return domain.Syscall(SYS_renameat2, AT_FDCWD, scratch / "in/file",
                          AT_FDCWD, scratch / to, flags);
  };
  EXPECT_EQ(rename("out/new", 0), -EPERM);
  EXPECT_EQ(rename("in/new", RENAME_NOREPLACE), -EPERM);
  EXPECT_EQ(rename("in/new", 0), 0);
  EXPECT_EQ(scratch.Read("in/new"), "inside");
}

#ifdef __x86_64__

struct stat StatusIn(const FilteredDomain& domain, size_t index) {
  struct stat status{};
  memcpy(&status, domain.Result(index, sizeof status).data(), sizeof status);
  return status;
}

TEST_P(Filters, SeeOlderCallsInTheirNewerForms) {
  const Scratch scratch;
  scratch.Link("link", "in/file");
  std::string seen;
  Policy policy([&seen](const donky_syscall_request& request) {
    const char* name = donky_syscall_name(request.number);
    if (name != nullptr) seen.append(name).append(" ");
    return DONKY_FILTER_ALLOW;
  });
  FilteredDomain domain(GetParam(), policy.get());
  EXPECT_EQ(seen, "") << "libc's start-up needs no file";
  EXPECT_EQ(domain.Syscall(SYS_stat, scratch / "link", ""), 0);
  EXPECT_EQ(StatusIn(domain, 1).st_size, 6);
  EXPECT_EQ(domain.Syscall(SYS_lstat, scratch / "link", ""), 0);
  EXPECT_TRUE(S_ISLNK(StatusIn(domain, 1).st_mode));
  EXPECT_EQ(domain.Syscall(SYS_readlink, scratch / "link", "......", 4), 4);
  EXPECT_EQ(domain.Result(1, 6), "in/f..");
  EXPECT_EQ(domain.Syscall(SYS_access, scratch / "link", R_OK), 0);
  EXPECT_EQ(domain.Syscall(SYS_faccessat2, AT_FDCWD, scratch / "link", X_OK),
            -EACCES);
  EXPECT_EQ(domain.Syscall(SYS_mkdir, scratch / "new/", 0700), 0);
  EXPECT_EQ(domain.Syscall(SYS_creat, scratch / "new/a", 0600), 3);
  EXPECT_EQ(domain.Syscall(SYS_newfstatat, 3, "", "", AT_EMPTY_PATH), 0);
  EXPECT_TRUE(S_ISREG(StatusIn(domain, 2).st_mode));
  EXPECT_EQ(domain.Syscall(SYS_rename, scratch / "new/a", scratch / "new/b"),
            0);
  EXPECT_TRUE(scratch.Has("new/b"));
  EXPECT_EQ(domain.Syscall(SYS_unlink, scratch / "new/b"), 0);
  EXPECT_EQ(domain.Syscall(SYS_rmdir, scratch / "new"), 0);
  EXPECT_FALSE(scratch.Has("new"));
  EXPECT_EQ(domain.Syscall(SYS_open, scratch / "link", O_RDONLY), 4);
  EXPECT_EQ(seen,
            "newfstatat newfstatat readlinkat faccessat faccessat mkdirat "
            "openat fstat renameat unlinkat unlinkat openat ");
}

#endif  // __x86_64__

TEST_P(Filters, PassTheCallsOnADescriptor) {
  const Scratch scratch;
  Policy policy(AllowAll);
  FilteredDomain domain(GetParam(), policy.get());
  ASSERT_EQ(domain.Syscall(SYS_openat, AT_FDCWD, scratch / "in", O_DIRECTORY),
            3);
  ASSERT_EQ(domain.Syscall(SYS_openat, 3, "file", O_RDWR), 4);
  // Three buffers, the second empty, in the last argument's copy.
  const long text = domain.Slot(5);
  const long parts[] = {text + 4, 2, 0, 0, text, 3};
  static_assert(sizeof parts == 3 * sizeof(iovec));
  EXPECT_EQ(domain.Syscall(SYS_writev, 4, BytesOf(parts), 3, 0, 0, "abcdef"),
            5);
  EXPECT_EQ(domain.Syscall(SYS_pwrite64, 4, "XY", 2, 6), 2);
  EXPECT_EQ(domain.Syscall(SYS_ftruncate, 4, 7), 0);
  EXPECT_EQ(domain.Syscall(SYS_fsync, 4), 0);
  EXPECT_EQ(domain.Syscall(SYS_fdatasync, 4), 0);
  EXPECT_EQ(scratch.Read("in/file"), "efabceX");
  EXPECT_EQ(domain.Syscall(SYS_lseek, 4, -4, SEEK_END), 3);
  EXPECT_EQ(domain.Syscall(SYS_readv, 4, BytesOf(parts), 3, 0, 0, "......"), 4);
  EXPECT_EQ(domain.Result(5, 6), "eX..bc");
  EXPECT_EQ(domain.Syscall(SYS_pread64, 4, "", 2, 1), 2);
  EXPECT_EQ(domain.Result(1, 2), "fa");
  EXPECT_EQ(domain.Syscall(SYS_getppid), getppid());
  EXPECT_EQ(domain.Syscall(SYS_openat, AT_FDCWD, std::string(5000, '/')),
            -ENAMETOOLONG);
}

TEST_P(Filters, AsCodeSeeStringsAndChooseTheResult) {
  const Scratch scratch;
  donky_id asker = 0;
  std::string written_to;
  Policy policy([&](const donky_syscall_request& request) -> int64_t {
    asker = request.domain;
    if (request.number == SYS_getuid) return 1234;
    if (request.number == SYS_read) return 1000;
    if (request.number != SYS_write) return -ENOSYS;
    written_to = request.arguments[0].bytes;
    const std::string_view text(request.arguments[1].bytes,
                                request.arguments[1].size);
    return text.find("secret") == text.npos ? DONKY_FILTER_ALLOW : -EACCES;
  });
  const std::string path = scratch / "in/file";
  policy.Allow({SYS_openat, {{}, {DONKY_MATCH_STRING, 0, 0, path.c_str()}}});
  FilteredDomain domain(GetParam(), policy.get());
  EXPECT_EQ(domain.Syscall(SYS_getuid), 1234);
  EXPECT_EQ(asker, domain.id());
  EXPECT_EQ(domain.Syscall(SYS_sysinfo, ""), -ENOSYS);
  ASSERT_EQ(domain.Syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_TRUNC), 3);
  EXPECT_EQ(domain.Syscall(SYS_write, 3, "a secret", 8), -EACCES);
  EXPECT_EQ(domain.Syscall(SYS_write, 3, "a secret", 5), 5);
  EXPECT_EQ(written_to, path);
  EXPECT_EQ(scratch.Read("in/file"), "a sec");
  // A result that is too large does not overrun the domain's buffer.
  EXPECT_EQ(domain.Syscall(SYS_read, 3, "....", 2), 2);
  EXPECT_EQ(domain.Result(1, 4).substr(2), "..");
}

TEST_P(Filters, KeepACallsBytesFromAHandlerThatMakesItsOwn) {
  const Scratch scratch;
  scratch.Write("in/other", "others");
  int reads = 0;
  Policy policy([&reads](const donky_syscall_request& request) {
    if (request.number == SYS_read && reads++ == 0) {
      EXPECT_TRUE(donky_domain_signal(request.domain, SIGUSR1, nullptr));
    }
    return DONKY_FILTER_ALLOW;
  });
  FilteredDomain domain(GetParam(), policy.get());
  ASSERT_EQ(domain.Syscall(SYS_openat, AT_FDCWD, scratch / "in/file"), 3);
  ASSERT_EQ(domain.Syscall(SYS_openat, AT_FDCWD, scratch / "in/other"), 4);
  ASSERT_EQ(domain.Call(filtered::kReadOnSignal, {{SIGUSR1}}).result(), 0);
  EXPECT_EQ(domain.Syscall(SYS_read, 3, "", 6), 6);
  EXPECT_EQ(domain.Result(1, 6), "inside");
  EXPECT_EQ(reads, 2);
}

TEST_P(Filters, AsCodeMayEndTheDomain) {
  donky_domain* handle = nullptr;
  Policy policy([&handle](const donky_syscall_request& /*request*/) {
    if (handle != nullptr) donky_domain_end(handle, DONKY_DENIED, "it pried");
    return -EPERM;
  });
  FilteredDomain domain(GetParam(), policy.get());
  handle = domain.get();
  const HeldContext context = domain.Hold();
  const filtered::RawCall call{SYS_getuid};
  ASSERT_TRUE(donky_bridge_write(context.get(), &call, sizeof call));
  ExpectEnd(domain.Call(filtered::kSyscall), DONKY_DENIED, "it pried");
}

TEST_P(Filters, KeepFilesToTheirDomainAndCloseThemWithIt) {
  const Scratch scratch;
  Policy policy(AllowAll);
  FilteredDomain domain(GetParam(), policy.get());
  FilteredDomain neighbour(GetParam(), policy.get());
  ASSERT_TRUE(donky_domain_checkpoint(domain.get(), nullptr));
  const size_t before = CountDescriptors();
  ASSERT_EQ(domain.Syscall(SYS_openat, AT_FDCWD, scratch / "in/file"), 3);
  EXPECT_EQ(neighbour.Syscall(SYS_read, 3, "", 1), -EBADF);
  EXPECT_EQ(CountDescriptors(), before + 1);
  ASSERT_TRUE(donky_domain_reset(domain.get(), nullptr));
  EXPECT_EQ(CountDescriptors(), before);
  EXPECT_EQ(domain.Syscall(SYS_read, 3, "", 1), -EBADF);
  ASSERT_EQ(neighbour.Syscall(SYS_openat, AT_FDCWD, scratch / "in/file"), 3);
  donky_domain_end(neighbour.get(), DONKY_DISPOSED, "done");
  EXPECT_LE(CountDescriptors(), before);
}

}  // namespace
}  // namespace donky::test
