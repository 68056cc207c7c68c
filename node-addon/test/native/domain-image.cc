// The image that Domain is tested with. test/domain-support.mjs has the same
// numbers.
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "donky/guest.h"

namespace {

enum Entry : uint8_t {
  kEcho = 1,
  kCallHost,  // The host's entry, and its five words.
  kSpin,
  kLoad,
  kStore,
  kAttach,  // Returns a donky_code, and then the view.
  kCounter,
  kAllocate,
  kUppercase,
  // These take a path from the bridge, and return a count or -errno.
  kReadFile,
  kWriteFile,
  kListFolder,
  kRemove,
  kRename,
  kMakeFolder,
  kUserId,
  kOnThread,  // Serves the entry in word 0 on a new thread.
  kStartUp,
};

int64_t start_up;
uint64_t counter;

char* Bridge() { return reinterpret_cast<char*>(donky_bridge_data()); }
int64_t OrErrno(int64_t result) { return result < 0 ? -errno : result; }

int64_t ReadFile(const char* path, char* into) {
  FILE* file = fopen(path, "r");
  if (file == nullptr) return -errno;
  const size_t size = fread(into, 1, DONKY_BRIDGE_DATA_SIZE, file);
  const int64_t result =
      ferror(file) != 0 ? -errno : static_cast<int64_t>(size);
  fclose(file);
  return result;
}

int64_t WriteFile(const char* path, const char* text) {
  FILE* file = fopen(path, "w");
  if (file == nullptr) return -errno;
  fputs(text, file);
  return OrErrno(fclose(file));
}

int64_t ListFolder(const char* path) {
  DIR* folder = opendir(path);
  if (folder == nullptr) return -errno;
  int64_t count = 0;
  while (readdir(folder) != nullptr) count++;
  closedir(folder);
  return count;
}

// `text` is two strings, one after the other.
int64_t ServeFiles(uint64_t entry, char* text) {
  const char* second = text + strlen(text) + 1;
  switch (entry) {
    case kReadFile:
      return ReadFile(text, text);
    case kWriteFile:
      return WriteFile(text, second);
    case kListFolder:
      return ListFolder(text);
    case kRemove:
      return OrErrno(unlink(text));
    case kRename:
      return OrErrno(rename(text, second));
    case kMakeFolder:
      return OrErrno(mkdir(text, S_IRWXU));
    case kUserId:
      return getuid();
    default:
      donky_words words{};
      donky_call_host(1, &words);
      return 0;
  }
}

int64_t OnThread(uint64_t entry) {
  struct Job {
    uint64_t entry;
    char* text;
    int64_t result;
  } job{entry, Bridge()};
  pthread_t thread{};
  const auto run = [](void* started) -> void* {
    auto* own = static_cast<Job*>(started);
    own->result = ServeFiles(own->entry, own->text);
    return nullptr;
  };
  if (const int failure = pthread_create(&thread, nullptr, run, &job))
    return -failure;
  pthread_join(thread, nullptr);
  return job.result;
}

void Attach(uint32_t /*entry*/, donky_words* words) {
  donky_view view{};
  donky_error error{};
  donky_region_attach(words->word[0], nullptr, &view, &error);
  *words = {
      {error.code, std::bit_cast<uint64_t>(view.data), view.size, view.rights}};
}

void CallHost(uint32_t /*entry*/, donky_words* words) {
  const donky_words given = *words;
  const auto& [entry, a, b, c, d, e] = given.word;
  *words = {{a, b, c, d, e}};
  donky_call_host(static_cast<uint32_t>(entry), words);
}

void Serve(uint32_t entry, donky_words* words) {
  uint64_t& first = words->word[0];
  switch (entry) {
    case kEcho:
      break;
    case kSpin:
      for (;;) asm volatile("");
    case kLoad:
      first = *std::bit_cast<volatile uint8_t*>(first);
      break;
    case kStore:
      *std::bit_cast<volatile uint8_t*>(first) =
          static_cast<uint8_t>(words->word[1]);
      break;
    case kCounter:
      first = ++counter;
      break;
    case kAllocate:
      first = std::bit_cast<uint64_t>(malloc(first));
      break;
    case kUppercase:
      for (uint64_t i = 0; i < first; ++i) {
        if (Bridge()[i] >= 'a' && Bridge()[i] <= 'z') Bridge()[i] += 'A' - 'a';
      }
      break;
    case kOnThread:
      first = static_cast<uint64_t>(OnThread(first));
      break;
    case kStartUp:
      first = static_cast<uint64_t>(start_up);
      break;
    default:
      first = static_cast<uint64_t>(ServeFiles(entry, Bridge()));
  }
}

}  // namespace

int main() {
  start_up = OrErrno(access("/start-up", F_OK));
  for (uint32_t entry = kEcho; entry <= kStartUp; ++entry) {
    donky_dcall_register(entry, entry == kAttach     ? Attach
                                : entry == kCallHost ? CallHost
                                                     : Serve);
  }
  donky_serve(nullptr);
}
