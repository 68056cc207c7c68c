// One system call of a domain's, copied into the monitor's own memory. The
// filter and the kernel both get this copy, which the domain cannot reach.
#ifndef DONKY_FILTER_CALL_H_
#define DONKY_FILTER_CALL_H_

#include "donky-core/common/signatures.h"
#include "donky-core/filter/paths.h"
#include "donky-core/monitor/bridge.h"
#include "donky-core/monitor/descriptors.h"

namespace donky {

class Call : Immovable {
 public:
  Call(donky_id domain, uint32_t number) : request_{domain, number} {}

  // Returns 0, or -errno for arguments that are bad whatever files exist. Of a
  // call that has no signature it copies the six words.
  int64_t Copy(const donky_words& in, const Bridge& bridge,
               const Descriptors& descriptors);

  const donky_syscall_request& request() const { return request_; }
  template <typename T>
  T value(size_t index) const {
    return static_cast<T>(request_.arguments[index].value);
  }
  // The first path or the second, and whether a link at its end is followed.
  const Path& path(size_t which) const { return paths_[which]; }
  bool follows() const;
  // The arguments of a call that has a signature and no path, with the kernel's
  // number for its file and the address of buffer().
  const donky_words& kernel_words() const { return kernel_words_; }
  // The bytes for the kernel to read, or the room for it to write.
  std::string& buffer() { return buffer_; }
  // What goes back to the domain, once the call has returned `result`.
  std::string_view Output(size_t result) const;

 private:
  int64_t CheckFlags();
  int64_t CopyPath(size_t index, size_t which, const Bridge& bridge);
  void Show(size_t index, const std::string& bytes);

  donky_syscall_request request_;
  std::shared_ptr<const OpenFile> files_[DONKY_WORD_COUNT];
  Path paths_[2];
  std::string buffer_;
  Argument buffer_kind_ = Argument::kNone;
  donky_words kernel_words_{};
};

}  // namespace donky

#endif  // DONKY_FILTER_CALL_H_
