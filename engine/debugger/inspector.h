// V8's inspector, and its sessions.
#ifndef DONKY_ENGINE_DEBUGGER_INSPECTOR_H_
#define DONKY_ENGINE_DEBUGGER_INSPECTOR_H_

#include <map>
#include <memory>
#include <vector>

#include "engine/debugger/relay.h"
#include "engine/values.h"
#include "v8-inspector.h"

namespace donky::debugger {

class Inspector final : public v8_inspector::V8InspectorClient {
 public:
  // `carry_out` is for the commands that come while a script is paused.
  explicit Inspector(void (*carry_out)(const Command&));

  // Functions that V8 has given to scripts need it for good, so it is never
  // destroyed. This ends its sessions, empties its console and stops hiding the
  // runtime, until the next Connect().
  void Rest();

  // Clients see only the contexts that have been added.
  void AddContext(v8::Local<v8::Context> context);

  void Connect(uint32_t session, std::string base_url);
  void Disconnect(uint32_t session);
  const std::string& base_url() const { return base_url_; }
  bool HasSessions() const { return !sessions_.empty(); }

  void Dispatch(uint32_t session, std::string_view json);
  void BreakOnStart(uint32_t session);
  void SetLinking(bool linking);
  void ShowUncaught(Value thrown);
  // Frees V8's stored messages, and the objects that the clients' consoles
  // refer to. It runs no script, and allocates nothing on V8's heap.
  void DiscardConsole();

 private:
  class Session;

  void Notify(uint32_t session, std::string_view json);
  // Whether the clients should have this event.
  bool Passes(std::string_view json);

  void runMessageLoopOnPause(int group) override;
  void quitMessageLoopOnPause() override;
  v8::Local<v8::Context> ensureDefaultContextInGroup(int group) override;
  bool isInspectableHeapObject(v8::Local<v8::Object> object) override;
  double currentTimeMS() override;
  std::unique_ptr<v8_inspector::StringBuffer> resourceNameToUrl(
      const v8_inspector::StringView& name) override;

  void (*const carry_out_)(const Command&);
  std::unique_ptr<v8_inspector::V8Inspector> v8_;
  // Held weakly.
  std::vector<v8::Global<v8::Context>> contexts_;
  std::map<uint32_t, std::shared_ptr<Session>> sessions_;
  std::string base_url_;
  // For ShowUncaught(): a script, and how an event names it.
  v8::Global<v8::UnboundScript> shared_script_;
  std::string shared_field_;
  // The session that waits for the first statement, or 0.
  uint32_t starter_ = 0;
  // The host's word on the pause that is beginning.
  std::optional<bool> may_pause_;
  // The clients have not heard of the latest pause.
  bool passed_over_ = false;
  bool resumed_ = true;
};

}  // namespace donky::debugger

#endif  // DONKY_ENGINE_DEBUGGER_INSPECTOR_H_
