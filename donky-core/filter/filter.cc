#include "donky-core/filter/filter.h"

#include <algorithm>
#include <cerrno>

#include "donky-core/filter/paths.h"

namespace donky {

std::shared_ptr<const Filter> Filter::Compile(const donky_filter& filter,
                                              donky_error* error) {
  if (filter.rules == nullptr && filter.rule_count != 0) {
    Fail(error, DONKY_INVALID, "the filter has a rule_count but no rules");
    return nullptr;
  }
  auto compiled = std::make_shared<Filter>();
  compiled->decide_ = filter.decide;
  compiled->user_ = filter.user;
  for (size_t i = 0; i < filter.rule_count; ++i) {
    if (!compiled->Add(filter.rules[i], i, error)) return nullptr;
  }
  return compiled;
}

bool Filter::Add(const donky_rule& rule, size_t position, donky_error* error) {
  const Signature* signature = SignatureOf(rule.number);
  if (signature == nullptr) {
    return Fail(error, DONKY_INVALID,
                "rule %zu: no filter can allow system call %u (older calls "
                "arrive as their *at() forms, such as open as openat)",
                position, rule.number);
  }
  Rule conditions;
  for (size_t i = 0; i < DONKY_WORD_COUNT; ++i) {
    const donky_condition& given = rule.arguments[i];
    if (given.match == DONKY_MATCH_ANY) continue;
    Condition condition{i, given.match, given.mask, given.value};
    if (const char* problem =
            condition.Prepare(signature->arguments[i], given.text)) {
      return Fail(error, DONKY_INVALID, "rule %zu: argument %zu of %s %s",
                  position, i, signature->name, problem);
    }
    conditions.push_back(std::move(condition));
  }
  if (signature->arguments[0] == Argument::kNone) {
    admitted_.push_back(rule.number);
  }
  rules_[rule.number].push_back(std::move(conditions));
  return true;
}

const char* Filter::Condition::Prepare(Argument kind, const char* given) {
  using enum Argument;
  if (kind == kNone) return "does not exist";
  if (kind == kOut || kind == kStatus) return "is a result, not an input";
  if (kind == kFolder) return "takes no condition: the path includes it";
  if (match > DONKY_MATCH_BITS && match <= DONKY_MATCH_BENEATH) {
    if (given == nullptr) return "has a condition with no text";
    text = given;
  }
  const bool is_path = kind == kPath || kind == kFile;
  switch (match) {
    case DONKY_MATCH_BITS:
      if (kind == kPath || kind == kIn) return "is not a number";
      if (kind == kInt || kind == kFile) {
        // A negative int is written with its sign extended.
        if (value > UINT32_MAX && value < static_cast<uint64_t>(INT32_MIN)) {
          return "has only 32 bits";
        }
        mask &= UINT32_MAX;
        value &= UINT32_MAX;
      }
      return (value & ~mask) == 0 ? nullptr
                                  : "can never match: the value has bits that "
                                    "the mask has not";
    case DONKY_MATCH_STRING:
    case DONKY_MATCH_PREFIX:
      if (!is_path) return kind == kIn ? nullptr : "is not text";
      return text.starts_with('/') ? nullptr
                                   : "can never match: paths are absolute";
    case DONKY_MATCH_BENEATH:
      if (!is_path) return "is not a path";
      if (text.empty()) return "is to be beneath an empty path";
      if (!text.starts_with('/')) {
        const std::string folder = WorkingFolder();
        if (folder.empty()) return "is relative to a folder that has gone";
        text.insert(0, folder + "/");
      }
      text = Resolve(text, true).text;
      return nullptr;
    default:
      return "has an unknown kind of match";
  }
}

bool Filter::Condition::Holds(const donky_syscall_argument& argument) const {
  if (match == DONKY_MATCH_BITS) return (argument.value & mask) == value;
  const std::string_view bytes(argument.bytes, argument.size);
  if (match == DONKY_MATCH_STRING) return bytes == text;
  if (match == DONKY_MATCH_PREFIX) return bytes.starts_with(text);
  return IsBeneath(bytes, text);
}

bool Filter::Considers(uint32_t number) const {
  return decide_ != nullptr ||
         (number < rules_.size() && !rules_[number].empty());
}

int64_t Filter::Decide(const donky_syscall_request& request) const {
  const auto allows = [&request](const Rule& rule) {
    return std::ranges::all_of(rule, [&request](const Condition& condition) {
      return condition.Holds(request.arguments[condition.index]);
    });
  };
  if (request.number < rules_.size() &&
      std::ranges::any_of(rules_[request.number], allows)) {
    return DONKY_FILTER_ALLOW;
  }
  return decide_ != nullptr ? decide_(user_, &request) : -EPERM;
}

}  // namespace donky

const char* donky_syscall_name(uint32_t number) {
  const donky::Signature* signature = donky::SignatureOf(number);
  return signature != nullptr ? signature->name : nullptr;
}
