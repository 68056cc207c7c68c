#include "node-addon/binding/channel.h"

#include <algorithm>
#include <memory>

#include "engine/protocol.h"
#include "node-addon/binding/watch.h"

namespace donky {
namespace {

constexpr size_t kPart = DONKY_BRIDGE_DATA_SIZE;
constexpr uint64_t kDropTimeoutNs = 1'000'000'000;
constexpr char kBroken[] = "broke the bridge protocol";
constexpr char kLate[] = "ran past its time limit";

// One turn, with the host calls made during it.
class Conversation {
 public:
  Conversation(donky_domain* domain, donky_context* context,
               const HostHandler& handler)
      : domain_(domain), context_(context), handler_(handler) {}

  void Run(const Turn& turn, donky_cancellation* cancellation, Reply* reply) {
    const donky_call_options options{.timeout_ns = turn.timeout_ns,
                                     .grace_ns = turn.grace_ns,
                                     .cancellation = cancellation,
                                     .host = {Serve, this}};
    donky_words words = Send(turn.message);
    words.word[1] = turn.call;
    words.word[2] = turn.argument;
    if (!donky_call(context_, turn.request, &words, &options, &reply->error)) {
      return;
    }
    if (words.word[protocol::kStoppedWord] != 0) {
      reply->error = {.code = DONKY_TIMEOUT};
      std::ranges::copy(kLate, reply->error.message);
    } else if (Receive(words, &reply->message)) {
      reply->error.code = DONKY_OK;
      reply->delay_us = words.word[protocol::kDelayWord];
    } else {
      donky_domain_end(domain_, DONKY_FAULT, kBroken);
      reply->error = {.code = DONKY_FAULT};
      std::ranges::copy(kBroken, reply->error.message);
    }
  }

 private:
  static void Serve(void* self, donky_context* /*context*/, uint32_t kind,
                    donky_words* words) {
    auto* conversation = static_cast<Conversation*>(self);
    if (!conversation->Answer(kind, words)) {
      donky_domain_end(conversation->domain_, DONKY_FAULT, kBroken);
    }
  }

  bool Answer(uint32_t kind, donky_words* words) {
    if (kind == protocol::kPull) return Pull(words->word[0]);
    if (kind == protocol::kPush) return Append(kPart);
    // It comes from a signal handler, perhaps in the middle of a message.
    if (kind == protocol::kPoll) {
      handler_({.kind = kind});
      return true;
    }
    std::vector<uint8_t> message;
    if (!Receive(*words, &message)) return false;
    *words = Send(handler_({kind, *words, message}));
    return true;
  }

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

// The engine runs nothing more until it has dropped a stopped call. A nested
// drop may itself be late, but then so is the outer turn, which drops again.
void Drop(donky_domain* domain, donky_context* context, const Turn& stopped) {
  const Turn drop{.request = protocol::kDrop,
                  .call = stopped.call,
                  .timeout_ns = kDropTimeoutNs + stopped.grace_ns,
                  .grace_ns = stopped.grace_ns};
  const HostHandler deaf = [](const HostCall& /*call*/) { return Bytes(); };
  Reply reply{};
  Conversation(domain, context, deaf).Run(drop, nullptr, &reply);
  if (reply.error.code != DONKY_OK && !stopped.nested) {
    donky_domain_end(domain, DONKY_TIMEOUT, kLate);
  }
}

}  // namespace

Reply RunTurn(donky_domain* domain, const Turn& turn,
              donky_cancellation* cancellation, const HostHandler& handler) {
  Reply reply{};
  const std::unique_ptr<donky_context, void (*)(donky_context*)> context(
      donky_context_acquire(domain, &reply.error), donky_context_release);
  if (context == nullptr) return reply;
  {
    const Watch watch(domain, turn, cancellation);
    Conversation(domain, context.get(), handler)
        .Run(turn, cancellation, &reply);
  }
  if (reply.error.code == DONKY_TIMEOUT && donky_domain_alive(domain)) {
    Drop(domain, context.get(), turn);
  }
  return reply;
}

}  // namespace donky
