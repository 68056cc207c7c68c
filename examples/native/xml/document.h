// The host's classes, with the method names of TinyXML-2's own.
#ifndef DONKY_EXAMPLES_NATIVE_XML_DOCUMENT_H_
#define DONKY_EXAMPLES_NATIVE_XML_DOCUMENT_H_

#include "examples/native/xml/entries.h"

namespace xml {

class Element {
 public:
  Element(const donky::Sandbox* sandbox, Handle handle)
      : sandbox_(sandbox), handle_(handle) {}

  explicit operator bool() const { return handle_ != Handle::kNone; }

  Element FirstChildElement() const {
    return {sandbox_, kFirstChild(*sandbox_, handle_)};
  }
  Element NextSiblingElement() const {
    return {sandbox_, kNextSibling(*sandbox_, handle_)};
  }
  std::string Name() const { return kName(*sandbox_, handle_); }
  std::string GetText() const { return kText(*sandbox_, handle_); }
  std::string Attribute(const std::string& name) const {
    return kAttribute(*sandbox_, handle_, name);
  }

 private:
  const donky::Sandbox* sandbox_;
  Handle handle_;
};

// A key that lives for one scope. Giving up the last right to it frees its
// regions too.
struct ScopedKey {
  explicit ScopedKey(donky_id guest) : guest(guest) {}
  ScopedKey(const ScopedKey&) = delete;
  ScopedKey& operator=(const ScopedKey&) = delete;
  ~ScopedKey() {
    donky_key_assign(id, guest, 0, nullptr);
    donky_key_assign(id, DONKY_HOST, 0, nullptr);
  }

  const donky_id id = donky::Check(donky_key_alloc);
  const donky_id guest;
};

// Returns the root. The text may be too long for a bridge, so it goes in a
// region, which the parser may read and not write.
inline Element Parse(const donky::Sandbox& sandbox, std::string_view text) {
  const ScopedKey key(sandbox.id());
  const donky_id region =
      donky::Check(donky_region_create, key.id, text.size() + 1);
  donky_view view{};
  donky::Check(donky_region_attach, region, nullptr, &view);
  std::ranges::copy(text, static_cast<char*>(view.data));
  donky::Check(donky_key_assign, key.id, sandbox.id(), DONKY_READ);
  return {&sandbox, kParse(sandbox, region, text.size())};
}

}  // namespace xml

#endif  // DONKY_EXAMPLES_NATIVE_XML_DOCUMENT_H_
