// tracer IMAGE COPY PROGRAM...
//
// COPY is IMAGE with a breakpoint at the start of each function. This runs
// PROGRAM and all its descendants. When one of them meets a breakpoint, it gets
// the original byte back, and its process ID and the offset in the file are
// printed.
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <map>
#include <sstream>
#include <string>

namespace {

struct Thread {
  std::string process;
  // An address less this is an offset in the file.
  uintptr_t bias = 0;
};

Thread Inspect(pid_t id, const std::string& copy) {
  Thread thread;
  const std::string folder = "/proc/" + std::to_string(id);
  std::ifstream status(folder + "/status");
  for (std::string word; status >> word;) {
    if (word == "Tgid:") status >> thread.process;
  }
  std::ifstream maps(folder + "/maps");
  for (std::string line; std::getline(maps, line);) {
    std::string range;
    std::string rights;
    std::string offset;
    std::istringstream(line) >> range >> rights >> offset;
    if (rights != "r-xp" || !line.ends_with(copy)) continue;
    thread.bias =
        std::stoul(range, nullptr, 16) - std::stoul(offset, nullptr, 16);
  }
  return thread;
}

bool RemoveBreakpoint(pid_t id, const Thread& thread, int image) {
  user_regs_struct registers{};
  if (ptrace(PTRACE_GETREGS, id, nullptr, &registers) != 0) return false;
  const uintptr_t address = --registers.rip;
  const uintptr_t offset = address - thread.bias;
  long word = ptrace(PTRACE_PEEKTEXT, id, address, nullptr);
  if (thread.bias == 0 ||
      pread(image, &word, 1, static_cast<off_t>(offset)) != 1) {
    return false;
  }
  printf("%s %zu\n", thread.process.c_str(), offset);
  return ptrace(PTRACE_POKETEXT, id, address, word) == 0 &&
         ptrace(PTRACE_SETREGS, id, nullptr, &registers) == 0;
}

}  // namespace

int main(int count, char** arguments) {
  const int image = count < 4 ? -1 : open(arguments[1], O_RDONLY | O_CLOEXEC);
  if (image < 0) return 2;
  const pid_t program = fork();
  if (program == 0) {
    raise(SIGSTOP);
    execv(arguments[3], &arguments[3]);
    _exit(127);
  }
  int status = 0;
  if (program < 0 || waitpid(program, &status, WUNTRACED) < 0 ||
      ptrace(PTRACE_SEIZE, program, nullptr,
             PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                 PTRACE_O_EXITKILL) != 0) {
    perror("tracer");
    return 2;
  }
  kill(program, SIGCONT);
  std::map<pid_t, Thread> threads;
  for (pid_t id = 0; (id = waitpid(-1, &status, __WALL)) > 0;) {
    if (!WIFSTOPPED(status)) {
      if (id == program) return status == 0 ? 0 : 1;
      threads.erase(id);
      continue;
    }
    const bool is_event = status >> 16 != 0;
    long signal = is_event ? 0 : WSTOPSIG(status);
    if (signal == SIGTRAP) {
      if (!threads.contains(id)) threads[id] = Inspect(id, arguments[2]);
      if (RemoveBreakpoint(id, threads[id], image)) signal = 0;
    }
    ptrace(PTRACE_CONT, id, nullptr, signal);
  }
  return 1;
}
