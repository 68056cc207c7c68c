// Makes a call of api.h as the host or as any domain of the test image that the
// host may call, and shares memory with one.
#ifndef DONKY_TEST_ACTORS_H_
#define DONKY_TEST_ACTORS_H_

#include <sys/mman.h>

#include <future>

#include "donky-core/test/fixture.h"

namespace donky::test {

constexpr int kProtReadWrite = PROT_READ | PROT_WRITE;
constexpr unsigned kReadWrite = DONKY_READ | DONKY_WRITE;
constexpr unsigned kAllRights = kReadWrite | DONKY_OWN;
// An ID that nothing has.
constexpr donky_id kNobody = donky_id{1} << 60;
// A child of the test image fits in this.
constexpr uint64_t kChildLimit = 4 * kMiB;

Reply RunWords(donky_id actor, uint32_t entry, donky_words words);

// Runs an entry, by donky_dcall() unless `actor` is the host.
Reply As(donky_id actor, uint32_t entry, auto... words) {
  return RunWords(actor, entry, {{static_cast<uint64_t>(words)...}});
}

// For entries that return a donky_code. The first returns it, and the second
// expects DONKY_OK and returns the first result.
donky_code Try(donky_id actor, uint32_t entry, auto... words) {
  return static_cast<donky_code>(As(actor, entry, words...).value());
}
uint64_t ResultOf(const Reply& reply, uint32_t entry);
uint64_t Do(donky_id actor, uint32_t entry, auto... words) {
  return ResultOf(As(actor, entry, words...), entry);
}

// Which of DONKY_READ and DONKY_WRITE really work on a word, found out without
// ending anyone. It gives a domain a handler for SIGSEGV.
unsigned Probe(donky_id actor, uint64_t address);
// One access. A read puts the word in `value`.
bool Touch(donky_id actor, uint64_t address, bool writes, uint64_t* value);

// For accesses that must succeed.
uint64_t Read(const TestDomain& domain, uint64_t address);
void Write(const TestDomain& domain, uint64_t address, uint64_t value);

// Fresh pages of a domain's own.
uint64_t MapPages(donky_id domain, uint64_t size, int prot);

// A region of the host's, under a key of its own.
class Shared : Immovable {
 public:
  explicit Shared(uint64_t size = kPageSize);
  ~Shared();

  // Returns where the domain has attached it.
  uint64_t With(donky_id domain, unsigned rights = kReadWrite) const;

  volatile uint64_t& operator[](size_t word) const { return words_[word]; }
  uint64_t address() const { return reinterpret_cast<uint64_t>(words_); }

  const donky_id key;
  const donky_id region;

 private:
  volatile uint64_t* words_;
};

// A call on a thread of its own.
std::future<Reply> InBackground(std::function<Reply()> call);
bool IsDone(const std::future<Reply>& reply);

// Keeps a domain busy on another thread. It is running when this is made.
class Spinner : Immovable {
 public:
  // `entry` takes the address of a Spin, and then `argument`.
  explicit Spinner(TestDomain& domain, Entry entry = kSpinOn,
                   uint64_t argument = 0);
  ~Spinner() { page[0] = 1; }

  // Waits for it to take another turn.
  [[nodiscard]] bool Advances() const;
  // Waits for the call to end, by itself or because it is told to.
  Reply Wait() { return reply_.get(); }
  Reply Stop();
  bool done() const { return IsDone(reply_); }

  const Shared page;
  // Of the page, in the domain.
  const uint64_t address;

 private:
  std::future<Reply> reply_;
};

// Long enough for something that should be waiting to show that it is not.
void Pause();

}  // namespace donky::test

#endif  // DONKY_TEST_ACTORS_H_
