#include "donky-core/backends/in-process/saved-frame.h"

#include <cpuid.h>

#include <algorithm>
#include <csignal>
#include <cstring>

namespace donky {
namespace {

constexpr size_t kLegacySize = 512;

size_t PkruOffset() {
  constexpr unsigned kStateLeaf = 0xd;
  constexpr unsigned kPkruComponent = 9;
  unsigned size = 0;
  unsigned offset = 0;
  unsigned unused = 0;
  __get_cpuid_count(kStateLeaf, kPkruComponent, &size, &offset, &unused,
                    &unused);
  return offset;
}

}  // namespace

SavedFrame::SavedFrame()
    : state_(static_cast<size_t>(sysconf(_SC_MINSIGSTKSZ)) / sizeof(Line)) {}

// A vault's secrets may be in its registers.
SavedFrame::~SavedFrame() {
  explicit_bzero(&context_, sizeof context_);
  explicit_bzero(state_.data(), state_.size() * sizeof(Line));
}

void SavedFrame::CopyFrom(const ucontext_t& frame) {
  // The kernel's structure ends with the mask, which Prepare() sets.
  memcpy(&context_, &frame, offsetof(ucontext_t, uc_sigmask));
  const auto* state = reinterpret_cast<const char*>(frame.uc_mcontext.fpregs);
  _fpx_sw_bytes note;
  memcpy(&note, state + kLegacySize - sizeof note, sizeof note);
  const size_t size =
      note.magic1 == FP_XSTATE_MAGIC1 ? note.extended_size : kLegacySize;
  memcpy(state_.data(), state, std::min(size, state_.size() * sizeof(Line)));
  context_.uc_mcontext.fpregs = reinterpret_cast<fpregset_t>(state_.data());
}

uintptr_t SavedFrame::sp() const {
  return static_cast<uintptr_t>(context_.uc_mcontext.gregs[REG_RSP]);
}

void SavedFrame::SetPkru(uint32_t pkru) {
  static const size_t offset = PkruOffset();
  auto* state = reinterpret_cast<uint8_t*>(state_.data());
  memcpy(state + offset, &pkru, sizeof pkru);
  // Bit 9 of XSTATE_BV. Without it, PKRU would be restored as 0.
  state[kLegacySize + 1] |= 1 << 1;
}

uintptr_t SavedFrame::Prepare() {
  pthread_sigmask(SIG_BLOCK, nullptr, &context_.uc_sigmask);
  return reinterpret_cast<uintptr_t>(&context_);
}

}  // namespace donky
