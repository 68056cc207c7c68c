// Stands in for the guest runtime, so that the engine runs as a plain process
// with no domain. bare-tenant.mjs is at the other end of its input and output.
//
// Each frame (protocol/frame.h) is followed by its piece of a message.
// Each test has a fork of its own.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "donky/guest.h"
#include "protocol/frame.h"

namespace {

using donky::protocol::Frame;

// From the host, this kind finishes a test. To the host, it says that the fork
// has gone, for whatever reason.
constexpr uint16_t kEnd = 0;
constexpr unsigned kTimeoutSeconds = 120;

uint8_t bridge[DONKY_BRIDGE_DATA_SIZE];
donky::protocol::Shared shared;

void Read(void* to, size_t size) {
  if (size != 0 && fread(to, size, 1, stdin) != 1) _exit(1);
}

donky_words Receive() {
  Frame frame;
  Read(&frame, sizeof frame);
  if (frame.kind == kEnd) _exit(0);
  Read(bridge, frame.size);
  return std::bit_cast<donky_words>(frame);
}

void Send(const Frame& frame) {
  fwrite(&frame, sizeof frame, 1, stdout);
  fwrite(bridge, 1, frame.size, stdout);
  fflush(stdout);
}

void RunTest(donky_entry_fn serve) {
  const rlimit cpu{kTimeoutSeconds, kTimeoutSeconds};
  setrlimit(RLIMIT_CPU, &cpu);
  donky_words words = Receive();
  serve(0, &words);
}

}  // namespace

void donky_serve(donky_entry_fn others) {
  for (;;) {
    const pid_t child = fork();
    if (child == 0) RunTest(others);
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

bool donky_region_attach(donky_id /*region*/, void* /*at*/,
                         donky_view* /*view*/, donky_error* /*error*/) {
  return false;
}
