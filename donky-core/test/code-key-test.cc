// Code that is unwritable except between two calls of donky_code_open().
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(CodeKey, {"keys", "spaces", "riscv"});

constexpr uint64_t kAll = PROT_READ | PROT_WRITE | PROT_EXEC;
#ifdef __riscv
// li a0, 7; ret
constexpr uint64_t kReturn7 = 0x00008067'00700513;
#else
// mov $7, %eax; ret
constexpr uint64_t kReturn7 = 0xc3'0000'0007'b8;
#endif

// A space has no key on a CPU without them, and its code is then always open.
bool HasKey() {
  return donky_isolation_has_code_key(CodeKey::GetParam().c_str(),
                                      OutDirectory().c_str(), nullptr);
}

void ExpectClosed(TestDomain* domain, uint64_t code) {
  const Reply reply = domain->Call(kWrite, {{code, 0}});
  if (HasKey()) {
    ExpectFault(reply, DONKY_ACCESS_WRITE, code);
  } else {
    EXPECT_EQ(reply.error.code, DONKY_OK);
  }
}

uint64_t WriteCode(TestDomain* domain) {
  const uint64_t code = MapPages(domain->id(), kPageSize, kAll);
  EXPECT_EQ(domain->Call(kOpenCode, {{1}}).value() != 0, HasKey());
  domain->Call(kWrite, {{code, kReturn7}}).value();
#ifdef __riscv
  EXPECT_EQ(domain->Call(kSyscall, {{SYS_riscv_flush_icache}}).value(), 0U);
#endif
  return code;
}

TEST_P(CodeKey, LetsClosedCodeBeReadAndRunButNotWritten) {
  TestDomain domain(GetParam(), {.code_key = true});
  const uint64_t code = WriteCode(&domain);
  domain.Call(kOpenCode, {{0}}).value();
  EXPECT_EQ(domain.Call(kRead, {{code}}).value(), kReturn7);
  EXPECT_EQ(domain.Call(kExecute, {{code}}).value(), 7U);
  ExpectClosed(&domain, code);
}

TEST_P(CodeKey, IsNotUsedUnlessItIsAskedFor) {
  TestDomain domain(GetParam());
  EXPECT_EQ(domain.Call(kOpenCode, {{0}}).value(), 0U);
  domain.Call(kWrite, {{MapPages(domain.id(), kPageSize, kAll), 1}}).value();
}

TEST_P(CodeKey, StaysAsItWasAcrossASignal) {
  TestDomain domain(GetParam(), {.code_key = true});
  domain.Call(kSetAction, {{SIGUSR1, kHandle}}).value();
  const uint64_t code = WriteCode(&domain);
  EXPECT_EQ(domain.Call(kRaise, {{SIGUSR1}}).value(), 1U);
  domain.Call(kWrite, {{code, kReturn7}}).value();
  domain.Call(kOpenCode, {{0}}).value();
  EXPECT_EQ(domain.Call(kRaise, {{SIGUSR1}}).value(), 2U);
  ExpectClosed(&domain, code);
}

TEST_P(CodeKey, IsOpenForOneThreadAlone) {
  TestDomain domain(GetParam(), {.max_threads = 1, .code_key = true});
  const uint64_t code = WriteCode(&domain);
  const Reply started = domain.Call(kStartThread, {{kWrite, code, 0}});
  domain.Call(kJoinThread, {{started.words.word[1]}});
  EXPECT_EQ(domain.alive(), !HasKey());
}

TEST_P(CodeKey, IsClosedAfterAReset) {
  TestDomain domain(GetParam(), {.code_key = true});
  const uint64_t code = WriteCode(&domain);
  domain.Call(kOpenCode, {{0}}).value();
  ASSERT_TRUE(donky_domain_checkpoint(domain.get(), nullptr));
  domain.Call(kOpenCode, {{1}}).value();
  ASSERT_TRUE(donky_domain_reset(domain.get(), nullptr));
  EXPECT_EQ(domain.Call(kExecute, {{code}}).value(), 7U);
  ExpectClosed(&domain, code);
}

TEST_P(CodeKey, TakesACallToTheMonitorOnlyUnderKeys) {
  TestDomain domain(GetParam(), {.code_key = true});
  domain.Call(kOpenCode, {{0}}).value();
  const uint64_t before = domain.stats().syscalls;
  for (const uint64_t open : {1U, 0U}) domain.Call(kOpenCode, {{open}}).value();
  EXPECT_EQ(domain.stats().syscalls - before,
            GetParam() != "keys" && HasKey() ? 0U : 2U);
}

}  // namespace
}  // namespace donky::test
