// The process's quotas: what a domain takes, and what comes back.
#include "donky-core/monitor/quota.h"

#include <thread>

#include "donky-core/test/actors.h"

namespace donky::test {
namespace {

BACKEND_SUITE(Quotas, {"spaces"});

// Takes all that is left of `quota`.
Reservation Exhaust(const Quota& quota) {
  Reservation rest;
  const Account& account = *quota.account();
  EXPECT_TRUE(quota.Take(account.limit() - account.used(), &rest, nullptr));
  return rest;
}

TEST_P(Quotas, RefuseOneTooManyByNameUntilAnotherGoes) {
  const std::pair<const Quota&, const char*> cases[] = {
      {DescriptorQuota(), "ulimit -n"},
      {MappingQuota(), "vm.max_map_count"},
      {TaskQuota(), "kernel.pid_max"},
      {TimerQuota(), "ulimit -i"}};
  for (const auto& [quota, name] : cases) {
    TestDomain stays(GetParam());
    TestDomain goes(GetParam());
    const Reservation rest = Exhaust(quota);
    const donky_domain_options options{
        .isolation = GetParam().c_str(),
        .helper_directory = OutDirectory().c_str(),
        .memory_limit = 16 * kMiB};
    Reply refusal;
    EXPECT_EQ(donky_domain_create(TestImage(), &options, &refusal.error),
              nullptr);
    ExpectEnd(refusal, DONKY_LIMIT, name);
    EXPECT_EQ(stays.Call(kAdd, {{1, 2}}).value(), 3U);
    goes.Destroy();
    EXPECT_EQ(TestDomain(GetParam()).Call(kAdd, {{1, 2}}).value(), 3U);
  }
}

TEST_P(Quotas, RefuseNoResetThoughAnotherThreadTakesAllThatComesFree) {
  for (const Quota* quota :
       {&DescriptorQuota(), &MappingQuota(), &TaskQuota(), &TimerQuota()}) {
    TestDomain domain(GetParam());
    donky_error error{};
    ASSERT_TRUE(donky_domain_checkpoint(domain.get(), &error)) << error.message;
    Reservation rest = Exhaust(*quota);
    const std::jthread rival([&rest](const std::stop_token& stop) {
      while (!stop.stop_requested()) rest.Resize(rest.amount() + 1);
    });
    const Account& account = *quota->account();
    for (int round = 0; round < 50; ++round) {
      ASSERT_TRUE(donky_domain_reset(domain.get(), &error)) << error.message;
      EXPECT_EQ(domain.Call(kAdd, {{1, 2}}).value(), 3U);
      // No space takes more than two of anything.
      EXPECT_LE(account.used(), account.limit() + 2);
    }
  }
}

std::pair<size_t, size_t> TasksAndMappings() {
  return {TaskQuota().account()->used(), MappingQuota().account()->used()};
}

TEST_P(Quotas, GetBackAllThatAThreadTookWhenItExits) {
  TestDomain domain(GetParam(), {.memory_limit = 64 * kMiB, .max_threads = 2});
  const auto before = TasksAndMappings();
  for (int round = 0; round < 20; ++round) {
    const uint64_t threads[] = {Do(domain.id(), kStartThread, kMeet, 3),
                                Do(domain.id(), kStartThread, kMeet, 3)};
    EXPECT_GT(TasksAndMappings(), before);
    domain.Call(kMeet, {{3}}).value();
    for (const uint64_t thread : threads)
      As(domain.id(), kJoinThread, thread).value();
  }
  EXPECT_TRUE(Eventually([&] { return TasksAndMappings() == before; }));
  EXPECT_EQ(domain.Call(kAdd, {{1, 2}}).value(), 3U);
}

TEST_P(Quotas, GetBackAnEndedDomainsLastMappingWhenTheHostClosesIt) {
  const auto before = TasksAndMappings();
  for (const bool closes_first : {false, true}) {
    TestDomain domain(GetParam());
    if (closes_first) donky_domain_close_shared(domain.get());
    EXPECT_EQ(domain.Call(kAdd, {{1, 2}}).value(), 3U);
    donky_domain_end(domain.get(), DONKY_DISPOSED, "has been disposed");
    if (!closes_first) {
      EXPECT_GT(TasksAndMappings(), before);
      donky_domain_close_shared(domain.get());
    }
    EXPECT_EQ(TasksAndMappings(), before);
    EXPECT_EQ(donky_domain_shared(domain.get()), nullptr);
    ExpectEnd(domain.Call(kAdd), DONKY_DISPOSED, "disposed");
  }
}

}  // namespace
}  // namespace donky::test
