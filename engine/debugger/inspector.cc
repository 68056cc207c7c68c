#include "engine/debugger/inspector.h"

#include <chrono>

#include "engine/calls.h"
#include "engine/debugger/script-url.h"
#include "engine/platform.h"
#include "engine/reader.h"
#include "engine/stop.h"

// Our patch to V8 defines it.
extern "C" void v8_adopt_scripts(v8::Isolate* isolate, int context_id);

namespace donky::debugger {
namespace {

using v8_inspector::StringBuffer;
using v8_inspector::StringView;

constexpr int kGroup = 1;
// The ID that V8 gives it.
constexpr int kFirstContext = 1;
// The number of a session that has no client.
constexpr uint32_t kNobody = 0;

constexpr std::string_view kDiscardConsole =
    R"({"id":1,"method":"Runtime.discardConsoleEntries"})";

bool hiding = false;

StringView ViewOf(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// The inspector writes its JSON in ASCII.
std::string_view JsonOf(const StringBuffer& message) {
  const StringView view = message.string();
  return {reinterpret_cast<const char*>(view.characters8()), view.length()};
}

void Hide() {
  if (std::exchange(hiding, true)) return;
  v8_adopt_scripts(v8::Isolate::GetCurrent(), kFirstContext);
}

}  // namespace

// Our patch to V8 calls this. The runtime's frames and scopes hold the natives.
extern "C" bool v8_hides_script(String name) {
  if (!hiding) return false;
  const std::string text = Utf8(name);
  return text.starts_with("donky:") || text.starts_with("node:");
}

class Inspector::Session final : public v8_inspector::V8Inspector::Channel {
 public:
  Session(Inspector* owner, uint32_t number)
      : owner_(owner),
        number_(number),
        v8_(owner->v8_->connectShared(
            kGroup, this, {}, v8_inspector::V8Inspector::kFullyTrusted,
            v8_inspector::V8Inspector::kNotWaitingForDebugger)) {}

  v8_inspector::V8InspectorSession& v8() { return *v8_; }

  // For a request that is answered at once. The client gets no response.
  void DispatchQuietly(std::string_view json) {
    quiet_ = true;
    v8_->dispatchProtocolMessage(ViewOf(json));
    quiet_ = false;
  }

  void sendResponse(int /*id*/, std::unique_ptr<StringBuffer> json) override {
    if (!quiet_) Send(number_, JsonOf(*json));
  }

  void sendNotification(std::unique_ptr<StringBuffer> json) override {
    owner_->Notify(number_, JsonOf(*json));
  }

  void flushProtocolNotifications() override {}

 private:
  Inspector* const owner_;
  const uint32_t number_;
  bool quiet_ = false;
  const std::shared_ptr<v8_inspector::V8InspectorSession> v8_;
};

Inspector::Inspector(void (*carry_out)(const Command&))
    : carry_out_(carry_out),
      v8_(v8_inspector::V8Inspector::create(v8::Isolate::GetCurrent(), this)) {
  Hide();
}

void Inspector::Rest() {
  if (!hiding) return;
  sessions_.clear();
  Session(this, kNobody).DispatchQuietly(kDiscardConsole);
  v8_adopt_scripts(v8::Isolate::GetCurrent(), 0);
  hiding = false;
  base_url_ = {};
}

void Inspector::AddContext(v8::Local<v8::Context> context) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  std::erase_if(contexts_, [](const auto& each) { return each.IsEmpty(); });
  contexts_.emplace_back(isolate, context).SetWeak();
  v8_inspector::V8ContextInfo info(context, kGroup, ViewOf("Donky"));
  info.auxData = ViewOf(R"({"isDefault":true})");
  // V8 reads `console`, which may be a getter, and this may be an interrupt.
  // There a script would be a fatal error, where this makes it an exception.
  const v8::TryCatch ignored(isolate);
  const v8::Isolate::AllowJavascriptExecutionScope not_fatal(isolate);
  const v8::Isolate::DisallowJavascriptExecutionScope no_scripts(
      isolate, v8::Isolate::DisallowJavascriptExecutionScope::THROW_ON_FAILURE);
  v8_->contextCreated(info);
}

void Inspector::Connect(uint32_t session, std::string base_url) {
  Hide();
  base_url_ = std::move(base_url);
  sessions_[session] = std::make_shared<Session>(this, session);
}

void Inspector::Disconnect(uint32_t session) {
  const auto entry = sessions_.extract(session);
  // One of its evaluations may be on the stack, and keep it for a while.
  if (entry) entry.mapped()->v8().stop();
}

void Inspector::Dispatch(uint32_t session, std::string_view json) {
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return;
  const std::shared_ptr<Session> kept = found->second;
  kept->v8().dispatchProtocolMessage(ViewOf(json));
}

void Inspector::BreakOnStart(uint32_t session) {
  starter_ = session;
  SetLinking(false);
}

void Inspector::SetLinking(bool linking) {
  const auto found = sessions_.find(starter_);
  if (found == sessions_.end()) return;
  if (linking) {
    found->second->v8().cancelPauseOnNextStatement();
  } else {
    found->second->v8().schedulePauseOnNextStatement(ViewOf("Break on start"),
                                                     ViewOf("{}"));
  }
}

void Inspector::ShowUncaught(Value thrown) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  const v8::TryCatch ignored(isolate);
  const v8::Local<v8::Context> context = ensureDefaultContextInGroup(kGroup);
  if (context.IsEmpty()) return;
  // V8 shows the value only if its script is marked as shared between origins.
  // So this names one that is, and the client goes by the URL and the stack.
  if (shared_script_.IsEmpty()) {
    v8::ScriptCompiler::Source source(
        Text(""), v8::ScriptOrigin(Text("donky:uncaught"), 0, 0, true));
    v8::Local<v8::UnboundScript> script;
    if (!v8::ScriptCompiler::CompileUnboundScript(isolate, &source)
             .ToLocal(&script)) {
      return;
    }
    shared_script_.Reset(isolate, script);
    shared_field_ = R"("scriptId":")" + std::to_string(script->GetId()) + "\",";
  }
  const v8::Local<v8::Message> message =
      v8::Exception::CreateMessage(isolate, thrown);
  String name;
  const std::string url = Is(message->GetScriptResourceName(), &name)
                              ? UrlOf(Utf8(name), base_url_)
                              : "";
  v8_->exceptionThrown(
      context, ViewOf("Uncaught"), thrown, {}, ViewOf(url),
      static_cast<unsigned>(message->GetLineNumber(context).FromMaybe(0)),
      static_cast<unsigned>(message->GetStartColumn() + 1),
      v8_->createStackTrace(message->GetStackTrace()),
      shared_script_.Get(isolate)->GetId());
}

void Inspector::DiscardConsole() {
  // The end of a new session would stop the others' heap profiles.
  if (HasSessions())
    sessions_.begin()->second->DispatchQuietly(kDiscardConsole);
}

void Inspector::Notify(uint32_t session, std::string_view json) {
  if (json.starts_with(R"({"method":"Runtime.exceptionThrown")")) {
    std::string edited(json);
    const size_t at = edited.find(shared_field_);
    if (at != std::string::npos) edited.erase(at, shared_field_.size());
    Send(session, edited);
  } else if (Passes(json)) {
    Send(session, json);
  }
}

// V8 announces a pause before it asks for one, and the host may refuse.
bool Inspector::Passes(std::string_view json) {
  if (json.starts_with(R"({"method":"Debugger.paused")")) {
    if (!may_pause_) may_pause_ = AskToPause();
    return *may_pause_;
  }
  return !passed_over_ || !json.starts_with(R"({"method":"Debugger.resumed")");
}

void Inspector::runMessageLoopOnPause(int /*group*/) {
  starter_ = 0;
  passed_over_ = !std::exchange(may_pause_, std::nullopt).value_or(false);
  if (passed_over_) return;
  for (resumed_ = false; !resumed_;) {
    const std::optional<Command> command = AskForCommand("wait");
    if (!command) break;
    const double start = Seconds();
    carry_out_(*command);
    ExtendDeadlines(Seconds() - start);
  }
  // A client that attached meanwhile has been told of this pause.
  may_pause_.reset();
  quitMessageLoopOnPause();
}

// The host hears of it before the client does, and takes calls again.
void Inspector::quitMessageLoopOnPause() {
  if (!std::exchange(resumed_, true)) TellOfResuming();
}

v8::Local<v8::Context> Inspector::ensureDefaultContextInGroup(int /*group*/) {
  for (const auto& context : contexts_) {
    if (!context.IsEmpty()) return context.Get(v8::Isolate::GetCurrent());
  }
  return {};
}

// A search of the heap would find the runtime's own objects.
bool Inspector::isInspectableHeapObject(v8::Local<v8::Object> /*object*/) {
  return false;
}

double Inspector::currentTimeMS() {
  return std::chrono::duration<double, std::milli>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

std::unique_ptr<StringBuffer> Inspector::resourceNameToUrl(
    const StringView& name) {
  if (base_url_.empty()) return nullptr;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  const auto length = static_cast<int>(name.length());
  String text;
  if (!(name.is8Bit() ? v8::String::NewFromOneByte(isolate, name.characters8(),
                                                   {}, length)
                      : v8::String::NewFromTwoByte(isolate, name.characters16(),
                                                   {}, length))
           .ToLocal(&text)) {
    return nullptr;
  }
  const std::string utf8 = Utf8(text);
  const std::string url = UrlOf(utf8, base_url_);
  return url == utf8 ? nullptr : StringBuffer::create(ViewOf(url));
}

}  // namespace donky::debugger
