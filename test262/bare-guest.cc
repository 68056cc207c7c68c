// Stands in for the guest runtime, so that the engine runs as a plain process
// with no domain. bare-tenant.mjs is at the other end of its input and output.
//
// A frame is seven words, an entry and a dcall's six, and then a whole message.
// Each test has a fork of its own.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "donky/guest.h"
#include "engine/protocol.h"

namespace {

// From the host, kEnd finishes a test. To the host, it says that the fork has
// gone, for whatever reason.
constexpr uint64_t kEnd = 0;
constexpr uint64_t kReturn = 100;
constexpr unsigned kTimeoutSeconds = 120;
constexpr size_t kPart = DONKY_BRIDGE_DATA_SIZE;

uint8_t bridge[kPart];
std::vector<uint8_t> incoming;
std::vector<uint8_t> outgoing;

void Pull(size_t offset) {
  std::copy_n(incoming.data() + offset,
              std::min(kPart, incoming.size() - offset), bridge);
}

void Push(size_t size) {
  outgoing.insert(outgoing.end(), bridge, bridge + size);
}

void Read(void* to, size_t size) {
  if (size != 0 && fread(to, size, 1, stdin) != 1) _exit(1);
}

uint64_t Receive(donky_words* words) {
  uint64_t entry = 0;
  Read(&entry, sizeof entry);
  Read(words, sizeof *words);
  incoming.resize(words->word[0]);
  Read(incoming.data(), incoming.size());
  Pull(0);
  return entry;
}

void Send(uint64_t entry, const donky_words& words) {
  Push(words.word[0] - outgoing.size());
  fwrite(&entry, sizeof entry, 1, stdout);
  fwrite(&words, sizeof words, 1, stdout);
  fwrite(outgoing.data(), 1, outgoing.size(), stdout);
  fflush(stdout);
  outgoing.clear();
}

[[noreturn]] void RunTest(donky_entry_fn serve) {
  const rlimit cpu{kTimeoutSeconds, kTimeoutSeconds};
  setrlimit(RLIMIT_CPU, &cpu);
  donky_words words;
  while (const uint64_t entry = Receive(&words)) {
    serve(static_cast<uint32_t>(entry), &words);
    Send(kReturn, words);
  }
  _exit(0);
}

}  // namespace

void donky_serve(donky_entry_fn others) {
  for (;;) {
    const pid_t child = fork();
    if (child == 0) RunTest(others);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) _exit(1);
    // Once the host has gone, this ends the process.
    Send(kEnd, {});
  }
}

void donky_call_host(uint32_t entry, donky_words* words) {
  if (entry == donky::protocol::kPull) {
    Pull(words->word[0]);
  } else if (entry == donky::protocol::kPush) {
    Push(kPart);
  } else {
    Send(entry, *words);
    Receive(words);
  }
}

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
