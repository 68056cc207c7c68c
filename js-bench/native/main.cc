// Prints the nanoseconds that one piece of work takes, in a domain or without.
// Usage: donky-bench WHERE ENTRY MILLISECONDS
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <iostream>
#include <stdexcept>

#include "examples/native/start.h"
#include "js-bench/native/work.h"

namespace {

using Clock = std::chrono::steady_clock;

template <typename Step>
double Time(std::chrono::milliseconds length, Step step) {
  constexpr int kBatch = 200;
  const auto batch = [&] {
    for (int i = 0; i < kBatch; ++i) {
      if (!step()) throw std::runtime_error("a step failed");
    }
  };
  batch();
  const Clock::time_point start = Clock::now();
  double count = 0;
  for (; Clock::now() - start < length; count += kBatch) batch();
  return std::chrono::duration<double, std::nano>(Clock::now() - start)
             .count() /
         count;
}

// A byte to another process on the same core, and one back.
double TimeSwitch(std::chrono::milliseconds length) {
  cpu_set_t core;
  CPU_ZERO(&core);
  CPU_SET(static_cast<size_t>(sched_getcpu()), &core);
  int there[2];
  int back[2];
  if (sched_setaffinity(0, sizeof core, &core) != 0 || pipe(there) != 0 ||
      pipe(back) != 0) {
    throw std::runtime_error("no pipes on one core");
  }
  char byte = 0;
  if (fork() == 0) {
    close(there[1]);
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) {
    }
    _exit(0);
  }
  return Time(length, [&] {
    return write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;
  });
}

double Measure(const std::string& where, uint32_t entry,
               std::chrono::milliseconds length) {
  uint8_t block[kBlockSize] = {};
  if (where == "process switch") return TimeSwitch(length);
  if (where == "null system call")
    return Time(length, [] { return syscall(SYS_getppid) > 0; });
  if (where == "unprotected")
    return Time(length, [&] { return Work(entry, block) == 0; });

  const donky::Sandbox sandbox = Start("donky-bench-image", where.c_str());
  donky_error error;
  const std::unique_ptr<donky_context, void (*)(donky_context*)> context(
      donky_context_acquire(sandbox.get(), &error), donky_context_release);
  if (context == nullptr) throw std::runtime_error(error.message);
  // The block is copied in and out, as a caller's would be.
  const size_t size = entry == 0 ? 0 : kBlockSize;
  const donky_call_options options{};
  return Time(length, [&] {
    donky_words words{};
    return donky_bridge_write(context.get(), block, size) &&
           donky_call(context.get(), entry, &words, &options, &error) &&
           words.word[0] == 0 && donky_bridge_read(context.get(), block, size);
  });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("it takes three arguments");
  std::cout << Measure(argv[1], static_cast<uint32_t>(std::stoul(argv[2])),
                       std::chrono::milliseconds(std::stol(argv[3])))
            << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "donky-bench: " << error.what() << '\n';
  return 1;
}
