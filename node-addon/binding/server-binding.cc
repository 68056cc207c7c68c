// What `donky serve` needs from Linux and Node has no call for.
#include <linux/filter.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>

#include "node-addon/binding/binding.h"

namespace donky {
namespace {

bool DieWithParent() { return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0; }

// The filter of a TCP socket sees each packet from its TCP header on.
bool IgnoreNewConnections(int listener) {
  constexpr uint32_t kFlagsOffset = 13;
  constexpr uint32_t kSyn = 2;
  sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kFlagsOffset),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, kSyn, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, 0),
      BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
  };
  const sock_fprog program{.len = std::size(code), .filter = code};
  return setsockopt(listener, SOL_SOCKET, SO_ATTACH_FILTER, &program,
                    sizeof program) == 0;
}

}  // namespace

void ExportServer(napi_env env, napi_value exports) {
  const napi_property_descriptor functions[] = {
      {.utf8name = "dieWithParent", .method = Bind<DieWithParent>},
      {.utf8name = "ignoreNewConnections",
       .method = Bind<IgnoreNewConnections>},
  };
  napi_define_properties(env, exports, std::size(functions), functions);
}

}  // namespace donky
