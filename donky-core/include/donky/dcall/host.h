// The host's end of typed dcalls.
#ifndef DONKY_DCALL_HOST_H_
#define DONKY_DCALL_HOST_H_

#include <memory>

#include "donky/dcall/signature.h"
#include "donky/donky.h"

namespace donky {
namespace dcall {

class HostBridge : public Bridge {
 public:
  explicit HostBridge(donky_context* context) : context_(context) {}

  size_t capacity() const override { return DONKY_BRIDGE_DATA_SIZE; }

  // If the domain has ended, the call that this is for says why.
  void Write(std::string_view bytes) const override {
    donky_bridge_write(context_, bytes.data(), bytes.size());
  }

  std::string Read(size_t size) const override {
    std::string bytes(size, '\0');
    if (!donky_bridge_read(context_, bytes.data(), size)) {
      throw Error(DONKY_DISPOSED, "has ended");
    }
    return bytes;
  }

 protected:
  donky_context* context_;
};

// Holds a context for one call.
class HostLink final : public HostBridge {
 public:
  HostLink(donky_domain* domain, const Entries* entries, uint64_t timeout_ns)
      : HostBridge(Check(donky_context_acquire, domain)),
        entries_(entries),
        timeout_ns_(timeout_ns) {}
  HostLink(const HostLink&) = delete;
  HostLink& operator=(const HostLink&) = delete;
  ~HostLink() { donky_context_release(context_); }

  void Call(uint32_t entry, donky_words* words) const {
    donky_call_options options{};
    options.timeout_ns = timeout_ns_;
    options.host = {Serve, const_cast<Entries*>(entries_)};
    Check(donky_call, context_, entry, words, &options);
  }

 private:
  static void Serve(void* entries, donky_context* context, uint32_t entry,
                    donky_words* words) {
    static_cast<const Entries*>(entries)->Serve(HostBridge(context), entry,
                                                words);
  }

  const Entries* entries_;
  uint64_t timeout_ns_;
};

}  // namespace dcall

// Owns a domain. Each call has the `timeout_ns` of its options. Any number of
// threads may call it, once the host's entries have been set.
class Sandbox {
 public:
  Sandbox(const donky_image* image, const donky_domain_options& options)
      : domain_(Check(donky_domain_create, image, &options),
                donky_domain_destroy),
        timeout_ns_(options.timeout_ns) {}

  Sandbox(const std::string& path, const donky_domain_options& options)
      : Sandbox(Image(Check(donky_image_open, path.c_str()), donky_image_close)
                    .get(),
                options) {}

  // Lets the domain call `function` while a typed call to it is in progress.
  template <typename Signature, typename Function>
  void Serve(Dcall<Signature> call, Function function) {
    entries_.Add(call, std::move(function));
  }

  donky_domain* get() const { return domain_.get(); }
  donky_id id() const { return donky_domain_id(get()); }

  // For Dcall.
  dcall::HostLink Connect() const { return {get(), &entries_, timeout_ns_}; }

 private:
  using Image = std::unique_ptr<donky_image, void (*)(donky_image*)>;

  dcall::Entries entries_;
  std::unique_ptr<donky_domain, void (*)(donky_domain*)> domain_;
  uint64_t timeout_ns_;
};

}  // namespace donky

#endif  // DONKY_DCALL_HOST_H_
