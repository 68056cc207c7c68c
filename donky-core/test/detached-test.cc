// Detached calls, and what they are built on: the doorbells, the shared bytes
// and a domain that yields.
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

#include <csignal>
#include <thread>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Coroutines);
BACKEND_SUITE(InProcessCalls, {"keys", "pages", "riscv"});
BACKEND_SUITE(DetachedCalls, {"spaces"});

class Pipe : Immovable {
 public:
  Pipe() {
    int ends[2] = {-1, -1};
    EXPECT_EQ(pipe2(ends, O_NONBLOCK | O_CLOEXEC), 0);
    read_end = UniqueFd(ends[0]);
    write_end = UniqueFd(ends[1]);
  }

  // Empties it, and returns how many bytes it held.
  ssize_t Rings() const {
    std::vector<char> bytes(kMiB);
    return std::max<ssize_t>(read(read_end.get(), bytes.data(), kMiB), 0);
  }

  ssize_t AwaitRings() const {
    pollfd wanted{.fd = read_end.get(), .events = POLLIN};
    poll(&wanted, 1, kHangGuard / kMillisecond);
    return Rings();
  }

  UniqueFd read_end;
  UniqueFd write_end;
};

struct Doorbells {
  Pipe notify;
  Pipe attention;
};

class Callee : public Doorbells, public TestDomain {
 public:
  explicit Callee(const std::string& isolation, Options options = {})
      : TestDomain(isolation, WithDoorbells(std::move(options), *this)) {}

  donky_code Start(uint32_t entry, donky_words words = {},
                   std::string_view data = {}) {
    donky_error error{};
    const bool started = donky_call_start(get(), entry, &words, data.data(),
                                          data.size(), &error);
    EXPECT_EQ(started, error.code == DONKY_OK);
    return error.code;
  }

  donky_call_state Poll() { return donky_call_poll(get()); }

  Reply Join(const donky_call_options& options = {.timeout_ns = kHangGuard}) {
    Reply reply;
    const HeldContext context(donky_call_adopt(get()), donky_context_release);
    const bool returned =
        donky_call_join(context.get(), &reply.words, &options, &reply.error);
    EXPECT_EQ(returned, reply.error.code == DONKY_OK);
    return reply;
  }

  volatile uint64_t* shared() const {
    return static_cast<uint64_t*>(donky_domain_shared(get()));
  }
  uint64_t AddressOfShared() { return Call(kBridge).words.word[1]; }

  // Starts a call that runs until shared()[0] is set.
  void StartSpinning() {
    ASSERT_EQ(Start(kSpinOn, {{AddressOfShared()}}), DONKY_OK);
    ASSERT_TRUE(Eventually([this] { return shared()[1] != 0; }));
  }

 private:
  static Options WithDoorbells(Options options, const Doorbells& doorbells) {
    options.doorbells = {doorbells.notify.write_end.get(),
                         doorbells.attention.write_end.get()};
    return options;
  }
};

TEST_P(Coroutines, KeepTheirStackFromOneCallToTheNext) {
  Callee domain(GetParam());
  ASSERT_TRUE(donky_domain_checkpoint(domain.get(), nullptr));
  EXPECT_EQ(domain.Call(kSum, {{5}}).value(), 5U);
  EXPECT_EQ(domain.Call(kSum, {{6}}).value(), 11U);
  EXPECT_EQ(domain.Call(kRegistered).value(), 11U);
  EXPECT_EQ(domain.Call(kSum, {{1}}).value(), 1U);
  ASSERT_TRUE(donky_domain_reset(domain.get(), nullptr));
  EXPECT_EQ(domain.Call(kSum, {{2}}).value(), 2U);
}

TEST_P(Coroutines, CannotYieldFromANestedCall) {
  Callee domain(GetParam());
  domain.host = [&](donky_words* /*words*/) { domain.Call(kSum).value(); };
  ExpectEnd(domain.Call(kCallHost), DONKY_FAULT, "nested dcall");
}

TEST_P(Coroutines, RingTheDoorbellAndGoOnIfItIsFull) {
  Callee domain(GetParam());
  domain.Call(kNotify, {{3}}).value();
  EXPECT_EQ(domain.notify.Rings(), 3);
  fcntl(domain.notify.write_end.get(), F_SETPIPE_SZ, kPageSize);
  domain.Call(kNotify, {{kPageSize + 10}}).value();
  EXPECT_EQ(domain.notify.Rings(), ssize_t{kPageSize});
  EXPECT_EQ(domain.attention.Rings(), 0);
  TestDomain(GetParam()).Call(kNotify, {{1}}).value();
}

TEST_P(Coroutines, TakeOnlyNonBlockingPipesAsDoorbells) {
  const Pipe good;
  const Pipe blocking;
  fcntl(blocking.write_end.get(), F_SETFL, 0);
  const UniqueFd file(open("/dev/null", O_WRONLY | O_NONBLOCK | O_CLOEXEC));
  for (const int fd :
       {0, -1, good.read_end.get(), blocking.write_end.get(), file.get()}) {
    const donky_domain_options options{
        .isolation = GetParam().c_str(),
        .helper_directory = OutDirectory().c_str(),
        .memory_limit = 16 * kMiB,
        .doorbells = {good.write_end.get(), fd}};
    donky_error error{};
    EXPECT_EQ(donky_domain_create(TestImage(), &options, &error), nullptr);
    EXPECT_EQ(error.code, DONKY_INVALID);
  }
}

TEST_P(Coroutines, ShareBytesThatAResetClearsAndACrashKeeps) {
  constexpr size_t kLast = DONKY_BRIDGE_SHARED_SIZE / 8 - 1;
  Callee domain(GetParam());
  const uint64_t last = domain.AddressOfShared() + 8 * kLast;
  ASSERT_TRUE(donky_domain_checkpoint(domain.get(), nullptr));
  // The second reset may keep the first one's mappings.
  for (int i = 0; i < 2; ++i) {
    domain.shared()[kLast] = 7;
    EXPECT_EQ(domain.Call(kRead, {{last}}).value(), 7U);
    ASSERT_TRUE(donky_domain_reset(domain.get(), nullptr));
    EXPECT_EQ(domain.shared()[kLast], 0U);
  }
  const volatile uint64_t* shared = domain.shared();
  domain.Call(kWrite, {{last, 8}}).value();
  EXPECT_EQ(domain.Call(kCrash, {{kAbort}}).error.code, DONKY_FAULT);
  EXPECT_EQ(domain.shared(), shared);
  EXPECT_EQ(shared[kLast], 8U);
}

TEST_P(Coroutines, OutliveTheThreadsThatCreateSaveAndResetThem) {
  const auto elsewhere = [](auto work) { std::thread(work).join(); };
  std::unique_ptr<Callee> domain;
  elsewhere([&] { domain = std::make_unique<Callee>(GetParam()); });
  const uint64_t global = domain->AddressOfGlobal();
  elsewhere([&] { EXPECT_TRUE(donky_domain_checkpoint(domain->get(), {})); });
  domain->Call(kWrite, {{global, 1}}).value();
  elsewhere([&] { EXPECT_TRUE(donky_domain_reset(domain->get(), {})); });
  EXPECT_EQ(domain->Call(kRead, {{global}}).value(), 1234U);
  ExpectEnd(domain->Call(kSpin, {}, kMillisecond), DONKY_TIMEOUT, "time");
}

TEST_P(Coroutines, ReadTheClockWithNoMessage) {
  Callee domain(GetParam());
  // The longer a domain has lived, the further it trusts its count of cycles.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const uint64_t syscalls = domain.stats().syscalls;
  for (int i = 0; i < 100; ++i) {
    const Nanos before = Now();
    EXPECT_GE(domain.Call(kClock).result(), before);
  }
  // A call that loses the processor for a while has to ask.
  EXPECT_LT(domain.stats().syscalls - syscalls, 50U);
}

TEST_P(InProcessCalls, CannotBeDetached) {
  Callee domain(GetParam());
  EXPECT_EQ(domain.Start(kAdd), DONKY_UNSUPPORTED);
  EXPECT_EQ(domain.Poll(), DONKY_CALL_NEEDS_THREAD);
  EXPECT_EQ(donky_call_adopt(domain.get()), nullptr);
  EXPECT_EQ(domain.Call(kAdd, {{1, 2}}).value(), 3U);
}

TEST_P(DetachedCalls, RingWhenTheyReturn) {
  Callee domain(GetParam());
  const uint64_t data = domain.Call(kBridge).value();
  ASSERT_EQ(domain.Start(kRead, {{data}}, "\x2a"), DONKY_OK);
  EXPECT_EQ(domain.notify.AwaitRings(), 1);
  EXPECT_EQ(domain.Poll(), DONKY_CALL_RETURNED);
  const donky_cancellation cancelled{1};
  EXPECT_EQ(domain.Join({.cancellation = &cancelled}).value(), 42U);
  EXPECT_EQ(domain.attention.Rings(), 0);
  EXPECT_EQ(domain.Poll(), DONKY_CALL_NEEDS_THREAD);
  EXPECT_EQ(domain.Join().error.code, DONKY_INVALID);
}

TEST_P(DetachedCalls, KeepTheContextUntilTheyAreJoined) {
  Callee domain(GetParam());
  domain.StartSpinning();
  EXPECT_EQ(domain.Poll(), DONKY_CALL_RUNNING);
  EXPECT_EQ(domain.Start(kAdd), DONKY_UNSUPPORTED);
  donky_error error{};
  EXPECT_FALSE(donky_domain_checkpoint(domain.get(), &error));
  EXPECT_EQ(error.code, DONKY_BUSY);
  donky_context_release(donky_call_adopt(domain.get()));
  std::thread caller([&] { EXPECT_EQ(domain.Call(kAdd, {{2}}).value(), 2U); });
  // No deadline applies, and the space is not taken for a runaway.
  EXPECT_TRUE(
      Eventually([&] { return domain.stats().cpu_ns > 100 * kMillisecond; }));
  EXPECT_EQ(domain.Poll(), DONKY_CALL_RUNNING);
  domain.shared()[0] = 1;
  domain.Join().value();
  caller.join();
}

TEST_P(DetachedCalls, AreRefusedWithoutStarting) {
  EXPECT_EQ(Callee(GetParam(), {.max_callers = 2}).Start(kAdd),
            DONKY_UNSUPPORTED);
  Callee domain(GetParam());
  EXPECT_EQ(domain.Start(kAdd, {}, std::string(DONKY_BRIDGE_DATA_SIZE + 1, 0)),
            DONKY_LIMIT);
  domain.host = [&](donky_words* /*words*/) {
    EXPECT_EQ(domain.Start(kAdd), DONKY_UNSUPPORTED);
  };
  domain.Call(kCallHost).value();
  donky_domain_end(domain.get(), DONKY_DISPOSED, "enough");
  EXPECT_EQ(domain.Start(kAdd), DONKY_DISPOSED);
}

TEST_P(DetachedCalls, AskForAThreadWhenTheyWantTheMonitor) {
  Callee domain(GetParam());
  domain.host = [](donky_words* words) { words->word[0] = 9; };
  for (const Entry entry : {kAllocate, kCallHost}) {
    ASSERT_EQ(domain.Start(entry, {{kMiB}}), DONKY_OK);
    EXPECT_EQ(domain.attention.AwaitRings(), 1);
    EXPECT_EQ(domain.Poll(), DONKY_CALL_NEEDS_THREAD);
    std::thread([&] { EXPECT_NE(domain.Join().value(), 0U); }).join();
  }
  ASSERT_EQ(domain.Start(kRead, {{8}}), DONKY_OK);
  EXPECT_EQ(domain.attention.AwaitRings(), 1);
  ExpectFault(domain.Join(), DONKY_ACCESS_READ, 8);
  EXPECT_EQ(domain.notify.Rings(), 0);
}

TEST_P(DetachedCalls, NotifyWithNoThread) {
  Callee domain(GetParam());
  ASSERT_EQ(domain.Start(kNotify, {{2}}), DONKY_OK);
  EXPECT_TRUE(Eventually([&] { return domain.Poll() == DONKY_CALL_RETURNED; }));
  EXPECT_GE(domain.notify.Rings(), 2);
}

TEST_P(DetachedCalls, GetADeadlineWhenTheyAreJoined) {
  Callee hung(GetParam());
  hung.StartSpinning();
  ExpectEnd(hung.Join({.timeout_ns = kMillisecond}), DONKY_TIMEOUT, "time");
  EXPECT_FALSE(hung.alive());

  Callee polite(GetParam());
  polite.Call(kSetAction, {{SIGALRM, kHandle}}).value();
  ASSERT_EQ(polite.Start(kSpinUntilCaught, {{SIGALRM}}), DONKY_OK);
  const donky_cancellation cancelled{1};
  ExpectEnd(polite.Join({.grace_ns = kSecond, .cancellation = &cancelled}),
            DONKY_TIMEOUT, "cancelled");
  EXPECT_EQ(polite.Call(kAdd, {{1, 2}}).value(), 3U);
}

TEST_P(DetachedCalls, AskForAThreadToTakeASignal) {
  Callee domain(GetParam());
  domain.Call(kSetAction, {{SIGUSR1, kHandle}}).value();
  ASSERT_EQ(domain.Start(kSpinUntilCaught, {{SIGUSR1}}), DONKY_OK);
  Do(DONKY_HOST, kDomainSignal, domain.id(), SIGUSR1);
  EXPECT_GE(domain.attention.AwaitRings(), 1);
  EXPECT_EQ(domain.Poll(), DONKY_CALL_NEEDS_THREAD);
  domain.Join().value();
}

TEST_P(DetachedCalls, CannotReturnFromAnotherCall) {
  Callee domain(GetParam());
  ASSERT_EQ(domain.Start(kForgeMessage, {{DONKY_MESSAGE_RETURN, 1}}), DONKY_OK);
  EXPECT_EQ(domain.notify.AwaitRings(), 1);
  EXPECT_EQ(domain.Poll(), DONKY_CALL_NEEDS_THREAD);
  ExpectEnd(domain.Join(), DONKY_FAULT, "was not in");
}

TEST_P(DetachedCalls, EndWithTheirDomainAndLeaveNothing) {
  Callee(GetParam()).Call(kAdd).value();
  const size_t descriptors = CountDescriptors();
  {
    Callee ended(GetParam());
    ended.StartSpinning();
    donky_domain_end(ended.get(), DONKY_TIMEOUT, "enough");
    EXPECT_EQ(ended.attention.Rings(), 1);
    EXPECT_EQ(ended.Poll(), DONKY_CALL_NEEDS_THREAD);
    ExpectEnd(ended.Join(), DONKY_TIMEOUT, "enough");
    EXPECT_NE(ended.shared()[1], 0U);
    Callee(GetParam()).StartSpinning();
  }
  EXPECT_EQ(CountDescriptors(), descriptors);
}

// Joins meet calls at every stage, and each domain is ended at some point.
TEST_P(DetachedCalls, MixWithOrdinaryCallsUntilTheEnd) {
  for (uint64_t round = 0; round < 20; ++round) {
    Callee domain(GetParam());
    std::atomic<uint64_t> calls = 0;
    std::thread ender([&] {
      EXPECT_TRUE(Eventually([&] { return calls > 5 * round; }));
      donky_domain_end(domain.get(), DONKY_DISPOSED, "enough");
    });
    for (Reply reply;;) {
      const bool detach = calls % 4 != 0;
      if (detach && domain.Start(kSum, {{1}}) == DONKY_OK) {
        while (calls % 4 == 1 && domain.Poll() == DONKY_CALL_RUNNING) {
          std::this_thread::yield();
        }
        reply = domain.Join();
      } else {
        reply = domain.Call(kSum, {{1}});
      }
      if (reply.error.code == DONKY_DISPOSED) break;
      EXPECT_EQ(reply.value(), ++calls);
    }
    ender.join();
  }
}

}  // namespace
}  // namespace donky::test
