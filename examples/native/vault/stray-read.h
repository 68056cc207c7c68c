// Stands for a bug like Heartbleed, which sends out memory from a wrong
// address.
#ifndef DONKY_EXAMPLES_NATIVE_VAULT_STRAY_READ_H_
#define DONKY_EXAMPLES_NATIVE_VAULT_STRAY_READ_H_

#include <optional>
#include <string>
#include <string_view>

namespace vault {

// Reads every mapping of this process that could hold a key, and tries what it
// finds on `sealed`. Returns the text, if a key opened it.
std::optional<std::string> OpenByStrayReads(std::string_view sealed);

}  // namespace vault

#endif  // DONKY_EXAMPLES_NATIVE_VAULT_STRAY_READ_H_
