// The vault's entries. None returns the key, or says where it is.
#ifndef DONKY_EXAMPLES_NATIVE_VAULT_ENTRIES_H_
#define DONKY_EXAMPLES_NATIVE_VAULT_ENTRIES_H_

#include "donky/dcall.h"

namespace vault {

constexpr donky::Dcall<std::string(std::string_view text)> kSeal{1};
constexpr donky::Dcall<std::string(std::string_view sealed)> kOpen{2};
constexpr donky::Dcall<std::string(std::string_view password, uint32_t rounds)>
    kStretch{3};

}  // namespace vault

#endif  // DONKY_EXAMPLES_NATIVE_VAULT_ENTRIES_H_
