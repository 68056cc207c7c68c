// TinyXML-2, as it comes, behind dcalls.
#include <tinyxml2.h>

#include "examples/native/xml/entries.h"

namespace xml {
namespace {

Handle HandleOf(const tinyxml2::XMLElement* element) {
  return std::bit_cast<Handle>(element);
}

const tinyxml2::XMLElement* At(Handle handle) {
  return std::bit_cast<const tinyxml2::XMLElement*>(handle);
}

std::string OrEmpty(const char* text) { return text != nullptr ? text : ""; }

Handle Parse(donky_id region, size_t size) {
  static tinyxml2::XMLDocument document;
  donky_view view{};
  donky::Check(donky_region_attach, region, nullptr, &view);
  document.Parse(static_cast<const char*>(view.data), size);
  donky::Check(donky_region_detach, region);
  if (document.Error()) throw std::runtime_error(document.ErrorStr());
  return HandleOf(document.RootElement());
}

void Register() {
  using donky::Serve;
  Serve(kParse, Parse);
  Serve(kFirstChild,
        [](Handle it) { return HandleOf(At(it)->FirstChildElement()); });
  Serve(kNextSibling,
        [](Handle it) { return HandleOf(At(it)->NextSiblingElement()); });
  Serve(kName, [](Handle it) { return OrEmpty(At(it)->Name()); });
  Serve(kText, [](Handle it) { return OrEmpty(At(it)->GetText()); });
  Serve(kAttribute, [](Handle it, const std::string& name) {
    return OrEmpty(At(it)->Attribute(name.c_str()));
  });
  Serve(kStrayWrite,
        [](uint64_t address) { *std::bit_cast<volatile int*>(address) = 1; });
}

}  // namespace
}  // namespace xml

// NOLINTNEXTLINE(bugprone-exception-escape): the host hears that it crashed.
int main() {
  xml::Register();
  donky_serve(nullptr);
}
