// What the host and the XML image agree on.
#ifndef DONKY_EXAMPLES_NATIVE_XML_ENTRIES_H_
#define DONKY_EXAMPLES_NATIVE_XML_ENTRIES_H_

#include "donky/dcall.h"

namespace xml {

// The host only ever hands one back.
enum class Handle : uint64_t { kNone };

// Returns the root, or throws TinyXML-2's description of the mistake.
constexpr donky::Dcall<Handle(donky_id region, size_t size)> kParse{1};
constexpr donky::Dcall<Handle(Handle)> kFirstChild{2};
constexpr donky::Dcall<Handle(Handle)> kNextSibling{3};
constexpr donky::Dcall<std::string(Handle)> kName{4};
constexpr donky::Dcall<std::string(Handle)> kText{5};
constexpr donky::Dcall<std::string(Handle, std::string name)> kAttribute{6};

// A planted bug, which stands for one in the parser.
constexpr donky::Dcall<void(uint64_t address)> kStrayWrite{7};

}  // namespace xml

#endif  // DONKY_EXAMPLES_NATIVE_XML_ENTRIES_H_
