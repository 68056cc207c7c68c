#include "donky-core/monitor/bridge.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>

namespace donky {
namespace {

// The barrier stops the compiler from reading `from` again in place of `to`.
void CopyOnce(void* to, const void* from, size_t size) {
  memcpy(to, from, size);
  asm volatile("" : : "r"(to) : "memory");
}

}  // namespace

UniqueFd Bridge::Open(donky_error* error) {
  UniqueFd file(memfd_create("donky-bridge", MFD_CLOEXEC));
  void* view = MAP_FAILED;
  if (file && ftruncate(file.get(), sizeof *view_) == 0) {
    view = mmap(nullptr, sizeof *view_, PROT_READ | PROT_WRITE, MAP_SHARED,
                file.get(), 0);
  }
  if (view == MAP_FAILED) {
    FailErrno(error, errno, "create a domain's bridge");
    return {};
  }
  madvise(view, sizeof *view_, MADV_DONTFORK);
  view_ = static_cast<donky_bridge*>(view);
  return file;
}

Bridge::~Bridge() {
  if (view_ != nullptr) munmap(view_, sizeof *view_);
}

donky_message Bridge::Receive() const {
  donky_message message;
  CopyOnce(&message, &view_->message, sizeof message);
  return message;
}

bool Bridge::Write(const void* from, size_t size) {
  if (size > sizeof view_->data) return false;
  if (size != 0) memcpy(view_->data, from, size);
  return true;
}

bool Bridge::Read(void* to, size_t size) const {
  if (size > sizeof view_->data) return false;
  if (size != 0) CopyOnce(to, view_->data, size);
  return true;
}

std::string Bridge::LastWords() const {
  char copy[sizeof view_->last_words];
  CopyOnce(copy, view_->last_words, sizeof copy);
  std::string line;
  for (const char c : copy) {
    if (c > ' ' && c <= '~') {
      line += c;
    } else if (!line.empty() && line.back() != ' ') {
      line += ' ';
    }
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

}  // namespace donky
