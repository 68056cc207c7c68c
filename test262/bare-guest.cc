// Stands in for the guest runtime, so that the engine runs as a plain process
// with no domain. bare-tenant.mjs is at the other end of its input and output.
//
// Each frame (protocol/frame.h) is followed by its piece of a message, and then
// on the way out by what was spent since the last frame came in, as three
// doubles: milliseconds, instructions and cycles.
//
// Each test has a fork of its own. A fork takes a page fault on the first use
// of each page, as a space does. With WARM set, each test has a new process
// instead, which has started V8 itself and has all of its file mapped.
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>

#include "donky/guest.h"
#include "hw/test/suites/counters.h"
#include "protocol/frame.h"

namespace {

using donky::protocol::Frame;

// From the host, this kind finishes a test. To the host, it says that the fork
// has gone, for whatever reason.
constexpr uint16_t kEnd = 0;
constexpr unsigned kTimeoutSeconds = 120;
constexpr size_t kPageSize = 4096;

uint8_t bridge[DONKY_BRIDGE_DATA_SIZE];
donky::protocol::Shared shared;
std::chrono::steady_clock::time_point received;
Counters counters_at_receipt;

void Read(void* to, size_t size) {
  if (size != 0 && fread(to, size, 1, stdin) != 1) _exit(1);
}

void Send(const Frame& frame) {
  const Counters now = Counters::Read();
  const std::chrono::duration<double, std::milli> busy =
      std::chrono::steady_clock::now() - received;
  const double spent[] = {
      busy.count(),
      static_cast<double>(now.instructions - counters_at_receipt.instructions),
      static_cast<double>(now.cycles - counters_at_receipt.cycles)};
  fwrite(&frame, sizeof frame, 1, stdout);
  fwrite(bridge, 1, frame.size, stdout);
  fwrite(spent, sizeof spent, 1, stdout);
  fflush(stdout);
}

bool IsWarm() { return getenv("WARM") != nullptr; }

[[noreturn]] void EndTest() {
  if (!IsWarm()) _exit(0);
  Send({.kind = kEnd});
  execl("/proc/self/exe", program_invocation_name, nullptr);
  _exit(1);
}

donky_words Receive() {
  Frame frame;
  Read(&frame, sizeof frame);
  if (frame.kind == kEnd) EndTest();
  Read(bridge, frame.size);
  received = std::chrono::steady_clock::now();
  counters_at_receipt = Counters::Read();
  return std::bit_cast<donky_words>(frame);
}

int MapReadOnlyPages(dl_phdr_info* image, size_t /*size*/, void* /*unused*/) {
  for (const auto& segment : std::span(image->dlpi_phdr, image->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    const auto* bytes = std::bit_cast<const volatile uint8_t*>(
        image->dlpi_addr + segment.p_vaddr);
    for (size_t at = 0; at < segment.p_filesz; at += kPageSize) (void)bytes[at];
  }
  // The program comes first, and the vDSO needs nothing.
  return 1;
}

void RunTest(donky_entry_fn serve) {
  donky_words words = Receive();
  serve(0, &words);
}

}  // namespace

void donky_serve(donky_entry_fn others) {
  if (IsWarm()) {
    dl_iterate_phdr(MapReadOnlyPages, nullptr);
    RunTest(others);
  }
  for (;;) {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit cpu{kTimeoutSeconds, kTimeoutSeconds};
      setrlimit(RLIMIT_CPU, &cpu);
      RunTest(others);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) _exit(1);
    // Once the host has gone, this ends the process.
    Send({.kind = kEnd});
  }
}

void donky_yield(uint32_t* /*entry*/, donky_words* words) {
  Frame frame;
  Unpack(*words, &frame, bridge);
  Send(frame);
  *words = Receive();
}

void donky_call_host(uint32_t /*entry*/, donky_words* /*words*/) {}
void donky_notify() {}
void* donky_bridge_shared() { return &shared; }

void donky_on_restore(void (* /*function*/)()) {}
uint32_t donky_argument() {
  const char* given = getenv("ARGUMENT");
  if (given == nullptr) abort();
  return static_cast<uint32_t>(std::stoul(given));
}
bool donky_code_open(bool /*open*/) { return false; }
uint8_t* donky_bridge_data() { return bridge; }
size_t donky_memory_used() { return 0; }
// compare.mjs gives tenants the same.
size_t donky_memory_limit() { return size_t{1} << 30; }

long donky_syscall(long number, long a, long b, long c, long d, long e,
                   long f) {
  // As in a domain, pages stay eligible for huge pages when they are emptied.
  if (number == SYS_mmap && (d & MAP_FIXED) != 0) {
    if (syscall(SYS_mprotect, a, b, c) != 0) return -errno;
    syscall(SYS_madvise, a, b, MADV_DONTNEED);
    return a;
  }
  const long result = syscall(number, a, b, c, d, e, f);
  return result == -1 ? -errno : result;
}

bool donky_region_attach(donky_id /*region*/, void* /*at*/,
                         donky_view* /*view*/, donky_error* /*error*/) {
  return false;
}
