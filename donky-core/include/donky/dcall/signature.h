// An entry with its types, and the tables that serve such entries.
#ifndef DONKY_DCALL_SIGNATURE_H_
#define DONKY_DCALL_SIGNATURE_H_

#include <functional>
#include <map>
#include <tuple>

#include "donky/dcall/exceptions.h"

namespace donky {

template <typename Signature>
struct Dcall;

template <dcall::Result R, typename... A>
  requires(sizeof...(A) <= DONKY_WORD_COUNT &&
           (dcall::Parameter<std::remove_cvref_t<A>> && ...) &&
           // Nothing comes back through a parameter.
           (std::convertible_to<std::remove_cvref_t<A>, A> && ...))
struct Dcall<R(A...)> {
  // `callee` is a Sandbox in the host, and a Peer in a domain.
  template <typename Callee>
  R operator()(const Callee& callee,
               const std::remove_cvref_t<A>&... arguments) const {
    const auto link = callee.Connect();
    donky_words words = dcall::Pack(link, arguments...);
    link.Call(entry, &words);
    dcall::RethrowIfThrown(link, words);
    if constexpr (!std::is_void_v<R>) {
      return dcall::Unpacker<R>(link, words).template Next<R>();
    }
  }

  uint32_t entry;
};

namespace dcall {

class Entries {
 public:
  template <typename R, typename... A>
  void Add(Dcall<R(A...)> call,
           std::type_identity_t<std::function<R(A...)>> function) {
    table_[call.entry] = [function = std::move(function)](
                             const Bridge& bridge, const donky_words& words) {
      [[maybe_unused]] Unpacker<std::remove_cvref_t<A>...> unpacker(bridge,
                                                                    words);
      // Braces fix the order.
      std::tuple<std::remove_cvref_t<A>...> arguments{
          unpacker.template Next<std::remove_cvref_t<A>>()...};
      if constexpr (std::is_void_v<R>) {
        std::apply(function, std::move(arguments));
        return donky_words{};
      } else {
        return Pack(bridge, std::apply(function, std::move(arguments)));
      }
    };
  }

  // No exception leaves it, because the monitor's frames cannot be unwound.
  void Serve(const Bridge& bridge, uint32_t entry, donky_words* words) const {
    *words = Catching(bridge, [&] {
      const auto found = table_.find(entry);
      if (found == table_.end())
        throw std::invalid_argument("there is no such entry");
      return found->second(bridge, *words);
    });
  }

 private:
  std::map<uint32_t,
           std::function<donky_words(const Bridge&, const donky_words&)>>
      table_;
};

}  // namespace dcall
}  // namespace donky

#endif  // DONKY_DCALL_SIGNATURE_H_
