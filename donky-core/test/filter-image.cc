#include "donky-core/test/filter-image.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>
#include <string>

#include "donky/guest.h"

namespace donky::test::filtered {
namespace {

char* Data() { return reinterpret_cast<char*>(donky_bridge_data()); }

long Syscall() {
  RawCall call{};
  memcpy(&call, Data(), sizeof call);
  const long* a = call.arguments;
  const long result = syscall(call.number, a[0], a[1], a[2], a[3], a[4], a[5]);
  return result == -1 ? -errno : result;
}

// Seeks for the size and then reads it all, as parsers do.
long Load(const char* path, std::string* text) {
  FILE* file = fopen(path, "rb");
  if (file == nullptr) return -errno;
  const long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  bool whole = size >= 0 && fseek(file, 0, SEEK_SET) == 0;
  if (whole) {
    text->resize(static_cast<size_t>(size));
    whole = fread(text->data(), 1, text->size(), file) == text->size();
  }
  fclose(file);
  return whole ? size : -EIO;
}

long Copy(const char* from, const char* to) {
  std::string text;
  const long size = Load(from, &text);
  if (size < 0) return size;
  FILE* file = fopen(to, "w");
  if (file == nullptr) return -errno;
  const bool whole = fwrite(text.data(), 1, text.size(), file) == text.size();
  return fclose(file) == 0 && whole ? size : -EIO;
}

long List(const char* path, std::string* text) {
  DIR* folder = opendir(path);
  if (folder == nullptr) return -errno;
  std::set<std::string> names;
  while (const dirent* entry = readdir(folder)) names.insert(entry->d_name);
  closedir(folder);
  for (const std::string& name : names) *text += name + " ";
  return static_cast<long>(text->size());
}

long Temporary(const char* folder) {
  std::string path = std::string(folder) + "/XXXXXX";
  const int fd = mkstemp(path.data());
  FILE* file = fd >= 0 ? fdopen(fd, "w+") : nullptr;
  if (file == nullptr) return -errno;
  char text[8] = "";
  const bool worked = fprintf(file, "%d", 42) > 0 &&
                      fseek(file, 0, SEEK_SET) == 0 &&
                      fgets(text, sizeof text, file) != nullptr;
  fclose(file);
  return worked && remove(path.c_str()) == 0 ? strtol(text, nullptr, 10) : -EIO;
}

long Answer(long (*get)(const char*, std::string*)) {
  std::string text;
  const long result = get(Data(), &text);
  text.copy(Data(), DONKY_BRIDGE_DATA_SIZE);
  return result;
}

void ReadOther(int /*signal*/) {
  char bytes[6];
  if (read(4, bytes, sizeof bytes) != sizeof bytes) abort();
}

Race* Attach(donky_id region) {
  donky_view view{};
  if (!donky_region_attach(region, nullptr, &view, nullptr)) abort();
  return static_cast<Race*>(view.data);
}

// It rewrites the caller's string, and also the one in the caller's bridge,
// which is what the monitor reads.
long StartRacer(Race* race) {
  static char* sent;
  sent = Data() - offsetof(donky_bridge, data) + offsetof(donky_bridge, io);
  const auto flip = [](void* shared) -> void* {
    auto* race = static_cast<Race*>(shared);
    const size_t last = strlen(race->path) - 1;
    volatile char* letters[] = {race->path + last, sent + last};
    for (unsigned turn = 0; !race->stop; ++turn) {
      for (volatile char* letter : letters) {
        *letter = turn % 2 == 0 ? kAllowed : kForbidden;
      }
    }
    return nullptr;
  };
  pthread_t thread{};
  return pthread_create(&thread, nullptr, flip, race);
}

long RunRace(const Race* race, uint64_t tries, uint64_t* denied) {
  long opened = 0;
  for (*denied = 0; tries > 0; --tries) {
    const long fd =
        donky_syscall(SYS_openat, AT_FDCWD, reinterpret_cast<long>(race->path),
                      O_RDONLY, 0, 0, 0);
    if (fd == -EPERM) ++*denied;
    if (fd >= 0 && donky_syscall(SYS_close, fd, 0, 0, 0, 0, 0) == 0) ++opened;
  }
  return opened;
}

long Run(uint32_t entry, uint64_t* word) {
  switch (entry) {
    case kData:
      return reinterpret_cast<long>(Data());
    case kSyscall:
      return Syscall();
#ifdef __x86_64__
    case kSyscall32:
      return Syscall32(static_cast<long>(word[0]));
#endif
    case kSignalReturn:
      return ForgeSignalReturn([] { __builtin_trap(); });
    case kLoad:
      return Answer(Load);
    case kCopy:
      return Copy(Data(), Data() + strlen(Data()) + 1);
    case kList:
      return Answer(List);
    case kTemporary:
      return Temporary(Data());
    case kReadOnSignal:
      return signal(static_cast<int>(word[0]), ReadOther) == SIG_ERR ? -errno
                                                                     : 0;
    case kStartRacer:
      return StartRacer(Attach(word[0]));
    case kRace:
      return RunRace(Attach(word[0]), word[1], &word[1]);
    default:
      abort();
  }
}

}  // namespace
}  // namespace donky::test::filtered

int main() {
  donky_serve([](uint32_t entry, donky_words* words) {
    words->word[0] =
        static_cast<uint64_t>(donky::test::filtered::Run(entry, words->word));
  });
}
