// Prints the outline of an XML file, which TinyXML-2 parses in a sandbox. Then
// a bug in the sandbox writes to one of the host's variables.
#include <fstream>
#include <iostream>

#include "examples/native/start.h"
#include "examples/native/xml/document.h"

namespace {

// A parser that has been taken over could describe an endless tree.
constexpr size_t kMaxDepth = 1000;
constexpr size_t kMaxElements = 10'000'000;

std::string WithoutControls(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return text;
}

void Print(xml::Element element, size_t depth, size_t* count) {
  for (; element; element = element.NextSiblingElement()) {
    if (depth > kMaxDepth || ++*count > kMaxElements) {
      throw std::length_error("the document has too many elements");
    }
    std::string line = element.Name();
    if (const std::string id = element.Attribute("id"); !id.empty())
      line += "#" + id;
    if (const std::string text = element.GetText(); !text.empty())
      line += ": " + text;
    std::cout << std::string(2 * depth, ' ') << WithoutControls(line) << '\n';
    Print(element.FirstChildElement(), depth + 1, count);
  }
}

void StrayWrite(const donky::Sandbox& sandbox) {
  volatile int is_admin = 0;
  const auto address = reinterpret_cast<uint64_t>(&is_admin);
  try {
    xml::kStrayWrite(sandbox, address);
  } catch (const donky::Error& error) {
    if (error.access != DONKY_ACCESS_WRITE || error.address != address) throw;
    std::cout << "The stray write faulted. ";
  }
  std::cout << "The host's variable is "
            << (is_admin != 0 ? "overwritten" : "intact") << ".\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: donky-xml auto|keys|pages|spaces FILE\n";
    return 2;
  }
  std::ifstream file(argv[2], std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), argv[2]);
  const std::string text(std::istreambuf_iterator<char>(file), {});

  const donky::Sandbox sandbox = Start("donky-xml-image", argv[1]);
  size_t count = 0;
  Print(xml::Parse(sandbox, text), 0, &count);
  StrayWrite(sandbox);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "donky-xml: " << error.what() << '\n';
  return 1;
}
