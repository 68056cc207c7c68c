#include "node-addon/binding/channel.h"

#include <algorithm>
#include <memory>

#include "engine/protocol.h"

namespace donky {
namespace {

constexpr size_t kPart = DONKY_BRIDGE_DATA_SIZE;
constexpr char kBroken[] = "broke the bridge protocol";

// One request, with the host calls made during it.
class Conversation {
 public:
  Conversation(donky_domain* domain, donky_context* context,
               const HostHandler& handler)
      : domain_(domain), context_(context), handler_(handler) {}

  donky_words Send(Bytes message) {
    outgoing_ = message;
    Pull(0);
    return {{message.size()}};
  }

  // Completes the message whose last part came with `words`.
  bool Receive(const donky_words& words, std::vector<uint8_t>* message) {
    const uint64_t size = words.word[0];
    if (size < incoming_.size() || !Append(size - incoming_.size())) {
      return false;
    }
    *message = std::move(incoming_);
    incoming_.clear();
    return true;
  }

  void Serve(uint32_t call, donky_words* words) {
    bool valid = false;
    if (call == protocol::kPull) {
      valid = Pull(words->word[0]);
    } else if (call == protocol::kPush) {
      valid = Append(kPart);
    } else if (std::vector<uint8_t> message; Receive(*words, &message)) {
      *words = Send(handler_(call, message));
      valid = true;
    }
    if (!valid) donky_domain_end(domain_, DONKY_FAULT, kBroken);
  }

 private:
  bool Pull(uint64_t offset) {
    return offset <= outgoing_.size() &&
           donky_bridge_write(context_, outgoing_.data() + offset,
                              std::min(kPart, outgoing_.size() - offset));
  }

  bool Append(uint64_t size) {
    const size_t offset = incoming_.size();
    if (size > kPart || offset + size > protocol::kMaxMessageSize) return false;
    incoming_.resize(offset + size);
    return donky_bridge_read(context_, incoming_.data() + offset, size);
  }

  donky_domain* domain_;
  donky_context* context_;
  const HostHandler& handler_;
  Bytes outgoing_;
  std::vector<uint8_t> incoming_;
};

}  // namespace

bool Request(donky_domain* domain, uint32_t request, Bytes message,
             uint64_t timeout_ns, const HostHandler& handler,
             std::vector<uint8_t>* reply, donky_error* error) {
  const std::unique_ptr<donky_context, void (*)(donky_context*)> context(
      donky_context_acquire(domain, error), donky_context_release);
  if (context == nullptr) return false;
  Conversation conversation(domain, context.get(), handler);
  const auto serve = [](void* user, donky_context* /*context*/, uint32_t call,
                        donky_words* words) {
    static_cast<Conversation*>(user)->Serve(call, words);
  };
  const donky_call_options options{.timeout_ns = timeout_ns,
                                   .host = {serve, &conversation}};
  donky_words words = conversation.Send(message);
  if (!donky_call(context.get(), request, &words, &options, error))
    return false;
  if (conversation.Receive(words, reply)) return true;
  donky_domain_end(domain, DONKY_FAULT, kBroken);
  *error = {.code = DONKY_FAULT};
  std::ranges::copy(kBroken, error->message);
  return false;
}

}  // namespace donky
