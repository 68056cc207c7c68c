// A domain's end of typed dcalls.
#ifndef DONKY_DCALL_GUEST_H_
#define DONKY_DCALL_GUEST_H_

#include "donky/dcall/signature.h"
#include "donky/guest.h"

namespace donky {
namespace dcall {

class GuestLink final : public Bridge {
 public:
  explicit GuestLink(donky_id peer) : peer_(peer) {}

  size_t capacity() const override {
    return peer_ == DONKY_HOST ? size_t{DONKY_BRIDGE_DATA_SIZE} : 0;
  }

  void Write(std::string_view bytes) const override {
    std::ranges::copy(bytes, donky_bridge_data());
  }

  std::string Read(size_t size) const override {
    return {reinterpret_cast<const char*>(donky_bridge_data()), size};
  }

  void Call(uint32_t entry, donky_words* words) const {
    Check(donky_dcall, peer_, entry, words);
  }

 private:
  donky_id peer_;
};

inline Entries& GuestEntries() {
  static Entries entries;
  return entries;
}

}  // namespace dcall

// What a domain calls: another domain, or the host.
struct Peer {
  // For Dcall.
  dcall::GuestLink Connect() const { return dcall::GuestLink(id); }

  donky_id id;
};

inline constexpr Peer kHost{DONKY_HOST};

// Makes `function` one of this domain's entries, before donky_serve().
template <typename Signature, typename Function>
void Serve(Dcall<Signature> call, Function function) {
  dcall::GuestEntries().Add(call, std::move(function));
  const donky_entry_fn serve = [](uint32_t entry, donky_words* words) {
    dcall::GuestEntries().Serve(dcall::GuestLink(donky_caller()), entry, words);
  };
  if (!donky_dcall_register(call.entry, serve)) throw std::bad_alloc();
}

}  // namespace donky

#endif  // DONKY_DCALL_GUEST_H_
