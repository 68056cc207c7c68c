// The share of the process's and the machine's resources that domains may have
// between them. The rest is the host's: Node aborts if it cannot map memory.
#ifndef DONKY_MONITOR_QUOTA_H_
#define DONKY_MONITOR_QUOTA_H_

#include <string>

#include "donky-core/monitor/account.h"

namespace donky {

class Quota {
 public:
  // While one lives, Take() refuses its thread nothing. It is for taking again
  // what the thread has just given back, which another may have taken since.
  class Overdraft : Immovable {
   public:
    Overdraft() { overdraws_ = true; }
    ~Overdraft() { overdraws_ = false; }
  };

  // `what` is a plural noun, and `source` says where `limit` comes from.
  Quota(size_t limit, const char* what, const char* source)
      : account_(std::make_shared<Account>(limit)),
        what_(what),
        source_(source) {}

  // Replaces `reservation`.
  bool Take(size_t amount, Reservation* reservation, donky_error* error) const;
  // Fails with DONKY_LIMIT, naming the limit.
  bool Refuse(donky_error* error) const;

  const std::shared_ptr<Account>& account() const { return account_; }

 private:
  static constinit inline thread_local bool overdraws_ = false;

  std::shared_ptr<Account> account_;
  const char* what_;
  const char* source_;
};

// For the files of /proc and /sys. One that cannot be read is empty.
std::string ReadText(const std::string& path);
// The file's number, or else `otherwise`.
size_t ReadLimit(const std::string& path, size_t otherwise);
// The number on the line that begins with the word `name`, or else 0.
size_t FieldOf(const std::string& text, const std::string& name);
size_t SoftLimit(int resource);
size_t MaxMapCount();

// Mappings that stay in the host when their domain is stashed.
const Quota& MappingQuota();
const Quota& DescriptorQuota();
const Quota& TaskQuota();
const Quota& TimerQuota();

}  // namespace donky

#endif  // DONKY_MONITOR_QUOTA_H_
