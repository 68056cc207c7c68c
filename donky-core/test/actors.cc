#include "donky-core/test/actors.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <thread>

// NOLINTBEGIN(performance-no-int-to-ptr): addresses travel as words.
namespace donky::test {
namespace {

// The kernel reports a bad address where an instruction would fault.
bool TouchInHost(uint64_t address, bool writes, uint64_t* value) {
  int ends[2];
  if (pipe(ends) != 0) abort();
  const UniqueFd out(ends[0]);
  const UniqueFd in(ends[1]);
  auto* word = reinterpret_cast<uint64_t*>(address);
  return write(in.get(), writes ? value : word, sizeof *word) > 0 &&
         read(out.get(), writes ? word : value, sizeof *word) > 0;
}

}  // namespace

Reply RunWords(donky_id actor, uint32_t entry, donky_words words) {
  Reply reply{.words = words};
  if (actor == DONKY_HOST) {
    CallApi(entry, &reply.words);
  } else {
    const bool returned = donky_dcall(actor, entry, &reply.words, &reply.error);
    EXPECT_EQ(returned, reply.error.code == DONKY_OK);
  }
  return reply;
}

uint64_t ResultOf(const Reply& reply, uint32_t entry) {
  EXPECT_EQ(reply.value(), DONKY_OK) << "from entry " << entry;
  return reply.words.word[1];
}

bool Touch(donky_id actor, uint64_t address, bool writes, uint64_t* value) {
  if (actor == DONKY_HOST) return TouchInHost(address, writes, value);
  const Reply reply = As(actor, kProbe, address, writes, *value);
  if (reply.value() != 1) return false;
  if (!writes) *value = reply.words.word[1];
  return true;
}

unsigned Probe(donky_id actor, uint64_t address) {
  uint64_t value = 0;
  const bool reads = Touch(actor, address, false, &value);
  const bool writes = Touch(actor, address, true, &value);
  return (reads ? DONKY_READ : 0U) | (writes ? DONKY_WRITE : 0U);
}

uint64_t Read(const TestDomain& domain, uint64_t address) {
  return As(domain.id(), kRead, address).value();
}

void Write(const TestDomain& domain, uint64_t address, uint64_t value) {
  As(domain.id(), kWrite, address, value).value();
}

uint64_t MapPages(donky_id domain, uint64_t size, int prot) {
  const int64_t address =
      As(domain, kSyscall, SYS_mmap, 0, size, prot, MAP_PRIVATE | MAP_ANONYMOUS)
          .result();
  EXPECT_GT(address, 0);
  return static_cast<uint64_t>(address);
}

Shared::Shared(uint64_t size)
    : key(Do(DONKY_HOST, kKeyAlloc)),
      region(Do(DONKY_HOST, kRegionCreate, key, size)),
      words_(
          reinterpret_cast<uint64_t*>(Do(DONKY_HOST, kRegionAttach, region))) {}

// A test may have freed either.
Shared::~Shared() {
  donky_region_free(region, nullptr);
  donky_key_free(key, nullptr);
}

uint64_t Shared::With(donky_id domain, unsigned rights) const {
  Do(DONKY_HOST, kKeyAssign, key, domain, rights);
  return Do(domain, kRegionAttach, region);
}

std::future<Reply> InBackground(std::function<Reply()> call) {
  return std::async(std::launch::async, std::move(call));
}

bool IsDone(const std::future<Reply>& reply) {
  return reply.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

Spinner::Spinner(TestDomain& domain, Entry entry, uint64_t argument)
    : address(page.With(domain.id())) {
  const donky_words words{{address, argument}};
  reply_ = InBackground([=, &domain] { return domain.Call(entry, words); });
  EXPECT_TRUE(Advances());
}

bool Spinner::Advances() const {
  const uint64_t before = page[1];
  return Eventually([&] { return page[1] != before || done(); }) && !done();
}

Reply Spinner::Stop() {
  page[0] = 1;
  return Wait();
}

void Pause() { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }

}  // namespace donky::test
// NOLINTEND(performance-no-int-to-ptr)
