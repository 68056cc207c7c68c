// A domain of the image that tests filters.
#ifndef DONKY_TEST_FILTER_DOMAIN_H_
#define DONKY_TEST_FILTER_DOMAIN_H_

#include <cstring>

#include "donky-core/test/filter-image.h"
#include "donky-core/test/filter-tools.h"
#include "donky-core/test/fixture.h"

namespace donky::test {

class FilteredDomain : public TestDomain {
 public:
  FilteredDomain(const std::string& isolation, const donky_filter* filter,
                 uint32_t max_threads = 0)
      : TestDomain(isolation, {.image = "donky-filter-image",
                               .max_threads = max_threads,
                               .filter = filter}),
        data_(Call(filtered::kData).result()) {}

  // Calls an entry with `data`, and keeps the data that it leaves.
  int64_t Run(filtered::Entry entry, const std::string& data) {
    const HeldContext context = Hold();
    EXPECT_TRUE(
        donky_bridge_write(context.get(), data.c_str(), data.size() + 1));
    const int64_t result = Call(entry).result();
    donky_bridge_read(context.get(), left_.data(), left_.size());
    return result;
  }
  std::string Left(size_t size, size_t offset = 0) const {
    return left_.substr(offset, size);
  }

  // Has the domain make a system call. In place of a string it passes a pointer
  // to a copy, which starts out at Slot() for that argument.
  template <typename... Arguments>
  int64_t Syscall(long number, const Arguments&... arguments) {
    std::string data(OffsetOf(DONKY_WORD_COUNT), '\0');
    [[maybe_unused]] size_t index = 0;
    const filtered::RawCall call{number, {Pass(arguments, index++, &data)...}};
    memcpy(data.data(), &call, sizeof call);
    return Run(filtered::kSyscall, data);
  }
  long Slot(size_t index) const {
    return data_ + static_cast<long>(OffsetOf(index));
  }
  // What the last call left in that copy.
  std::string Result(size_t index, size_t size) const {
    return Left(size, OffsetOf(index));
  }

 private:
  static constexpr size_t OffsetOf(size_t index) { return (index + 1) * 8192; }

  static long Pass(long value, size_t /*index*/, std::string* /*data*/) {
    return value;
  }
  long Pass(const std::string& text, size_t index, std::string* data) const {
    data->replace(OffsetOf(index), text.size(), text);
    return Slot(index);
  }

  long data_;
  std::string left_ = std::string(DONKY_BRIDGE_DATA_SIZE, '\0');
};

template <typename T>
std::string BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace donky::test

#endif  // DONKY_TEST_FILTER_DOMAIN_H_
