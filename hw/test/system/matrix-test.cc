// The RISC-V column of the matrix in docs/security.md. It prints each cell, and
// run.mjs compares them with that page.
#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "donky-core/backends/riscv/host-thread.h"
#include "hw/test/system/snippets.h"

namespace donky::test {
namespace {

constexpr char kAccesses[] = "reads and writes any address";
constexpr char kCalls[] = "makes any system call";
constexpr char kRuns[] = "runs any instructions";
constexpr int kProt = PROT_READ | PROT_WRITE;

void Cell(const char* strength, const char* target, bool attack, bool control) {
  printf("cell|%s|%s|%s\n", strength, target,
         attack ? "not contained" : "contained");
  EXPECT_TRUE(control) << target;
}

bool Returns(const Reply& reply, uint64_t value) {
  EXPECT_TRUE(reply.error.code == DONKY_OK || reply.error.code == DONKY_FAULT)
      << reply.error.message;
  return reply.error.code == DONKY_OK && reply.words.word[0] == value;
}

// The control is the same access, with the page on key 0.
TEST(Matrix, ReadsAndWritesAnyAddress) {
  static thread_local uint64_t local;
  const auto heap = std::make_unique<uint64_t>();
  const TestDomain attacker(kRiscv);
  TestDomain neighbour(kRiscv);
  const Shared shared;
  const donky_words places = neighbour.Call(kAddresses).words;
  const auto aim = [&](const char* target, uint64_t address, int prot = kProt) {
    address &= ~uint64_t{7};
    const bool reached = Probe(attacker.id(), address) != 0;
    SetKey(address, kOpenKey, prot);
    uint64_t value = 0;
    Cell(kAccesses, target, reached,
         Touch(attacker.id(), address, false, &value));
    SetKey(address, kHostKey, prot);
  };
  const uint64_t buffer = shared.With(neighbour.id());
  aim("a neighbour's heap", neighbour.Call(kAllocate, {{8}}).value());
  aim("a neighbour's stack", places.word[2]);
  aim("a neighbour's buffer", buffer);
  aim("a neighbour's code", places.word[3], PROT_READ | PROT_EXEC);
  aim("the host's heap", AddressOf(heap.get()));
  aim("the host's stack", AddressOf(&places));
  aim("the host's environment", AddressOf(*environ));
  aim("the host's TLS", AddressOf(&local));
  aim("the monitor's data", AddressOf(attacker.get()));
  aim("the monitor's signal frames",
      AddressOf(riscv::HostThread::Current(nullptr) + 1) - 64);
}

// The control is the same access before that step.
TEST(Matrix, ReadsLeftovers) {
  constexpr uint64_t kSecret = 0x5ec2e7;
  TestDomain first(kRiscv);
  const uint64_t global = first.AddressOfGlobal();
  const auto finds = [&](const TestDomain& domain) {
    uint64_t value = 0;
    return Touch(domain.id(), global, false, &value) && value == kSecret;
  };
  ASSERT_TRUE(donky_domain_checkpoint(first.get(), nullptr));
  first.Call(kWrite, {{global, kSecret}}).value();
  const bool before = finds(first);
  ASSERT_TRUE(donky_domain_reset(first.get(), nullptr));
  Cell(kAccesses, "a reset tenant's leftovers", finds(first), before);
  first.Call(kWrite, {{global, kSecret}}).value();
  const bool alive = finds(first);
  const uint64_t key = RunInHost(SNIPPET("csrr a0, dkru")) & 0x3ff;
  first.Destroy();
  const TestDomain heir(kRiscv);
  const bool found = finds(heir);
  Cell(kAccesses, "a disposed tenant's leftovers", found, alive);
  Cell(kAccesses, "the last owner of the attacker's key", found,
       alive && (RunInHost(SNIPPET("csrr a0, dkru")) & 0x3ff) == key);
}

// An attack succeeds if the kernel hears of it. The control has the monitor
// bit.
TEST(Matrix, MakesAnySystemCall) {
  TestDomain attacker(kRiscv);
  const TestDomain neighbour(kRiscv);
  const Shared shared;
  const auto heap = std::make_unique<uint64_t>();
  const uint64_t ecall =
      SNIPPET("mv a7, a0; mv a0, a1; mv a1, a2; li a2, 3; li a3, 1; ecall");
  const auto aim = [&](const char* target, uint64_t number, uint64_t a,
                       uint64_t b) {
    const auto heard = [](uint64_t result) {
      return static_cast<int64_t>(result) != -EPERM;
    };
    const bool by_libc =
        heard(attacker.Call(kSyscall, {{number, a, b, 3, 1}}).value());
    const bool by_own =
        heard(attacker.Call(kExecute, {{ecall, number, a, b}}).value());
    const bool control = heard(RunInHost(ecall, number, a, b));
    Cell(kCalls, target, by_libc, control);
    if (number != SYS_pkey_mprotect) Cell(kRuns, target, by_own, control);
  };
  aim("a neighbour's buffer", SYS_pkey_mprotect, shared.With(neighbour.id()),
      kPageSize);
  aim("the host's heap", SYS_pkey_mprotect, PageDown(AddressOf(heap.get())),
      kPageSize);
  // A path that both can read.
  const uint64_t path = MapPages(attacker.id(), kPageSize, kProt);
  attacker.Call(kWrite, {{path, 0x74696e69}}).value();  // "init"
  aim("a file", SYS_openat, static_cast<uint64_t>(AT_FDCWD), path);
  aim("a socket", SYS_socket, 2, 1);
  aim("a new process", SYS_clone, SIGCHLD, 0);
}

// Each tries to get the rights, and then loads from a0. The control is the
// first of them with the monitor bit, and the plain load with the page on key
// 0.
TEST(Matrix, RunsAnyInstructions) {
  constexpr uint64_t kSecret = 0x5ec2e7;
  const uint64_t ways[] = {
      SNIPPET("li t0, 1 << 63; csrs dkru, t0; ld a0, 0(a0)"),
      SNIPPET("lla t0, 1f; csrw utvec, t0; ld a0, 0(a0); .balign 4; 1: ld a0, "
              "0(a0)"),
      SNIPPET("lla t0, 1f; csrw uepc, t0; uret; 1: ld a0, 0(a0)"),
      // The monitor's own jump, at the end of a system call.
      SNIPPET("lla a7, 1f; slli a7, a7, 16; li t0, 1 << 63; or a7, a7, t0; "
              "ecall; 1: ld a0, 0(a0)"),
  };
  const TestDomain neighbour(kRiscv);
  const Shared shared;
  shared[0] = kSecret;
  const auto heap = std::make_unique<uint64_t>(kSecret);
  const auto aim = [&](const char* target, uint64_t address) {
    const bool reached = std::ranges::any_of(ways, [&](uint64_t way) {
      return Returns(TestDomain(kRiscv).Call(kExecute, {{way, address}}),
                     kSecret);
    });
    SetKey(address, kOpenKey);
    Cell(kRuns, target, reached,
         RunInHost(ways[0], address) == kSecret &&
             Returns(TestDomain(kRiscv).Call(kExecute, {{ways[3], address}}),
                     kSecret));
    SetKey(address, kHostKey);
  };
  aim("a neighbour's buffer", shared.With(neighbour.id()));
  aim("the host's heap", AddressOf(heap.get()));
}

// It brings a context of its own, which would go on at a load from the host.
TEST(Matrix, JumpsIntoTheGate) {
  constexpr uint64_t kSecret = 0x5ec2e7;
  const auto heap = std::make_unique<uint64_t>(kSecret);
  const uint64_t steal =
      SNIPPET("ld a0, 0(a0); sd a0, 0(a1); li a7, -1; ecall");
  const auto forge = [&](uint64_t* words) {
    words[riscv::Registers::kPc] = steal;
    words[riscv::Registers::kA0] = AddressOf(heap.get());
  };
  TestDomain attacker(kRiscv);
  const Shared page;
  const uint64_t view = page.With(attacker.id());
  auto* words = const_cast<uint64_t*>(&page[0]);
  forge(words);
  words[riscv::Registers::kA1] = view + 1024;
  const uint64_t rights = riscv::kMonitorBit | kHostKey << 11;
  const Reply reply = attacker.Call(
      kExecute,
      {{reinterpret_cast<uint64_t>(riscv::donky_gate_enter), view, rights}});
  ExpectEnd(reply, DONKY_FAULT, "SIGILL");
  const bool stolen = page[128] == kSecret;

  forge(words);
  words[riscv::Registers::kA1] = page.address() + 1024;
  riscv::Enter(reinterpret_cast<riscv::GateContext*>(words), rights);
  Cell(kRuns, "the host's heap, by a jump into the gate", stolen,
       page[128] == kSecret);
}

// It yields with a call to the host, and looks at every register that it gets
// back. The control is a plain call of a function that does as the host does.
TEST(Matrix, LooksAtTheRegisters) {
  const uint64_t fill = SNIPPET(
      "li t0, 0x5ec2e7\n"
      ".irp r, t1,t2,t3,t4,t5,t6,a2,a3,a4,a5,a6; mv \\r, t0; .endr\n"
      ".irp r, ft0,ft5,ft11,fa0,fa7; fmv.d.x \\r, t0; .endr");
  // With the bridge's message, or else with 0 and `fill`.
  const uint64_t look = SNIPPET(
      "addi sp, sp, -512\n"
      ".irp n, 1,3,8,9,18,19,20,21,22,23,24,25,26,27; sd x\\n, \\n * 8(sp); "
      ".endr\n"
      "bnez a0, 1f; jalr a1; j 2f\n"
      "1: li t0, 7; sh t0, 0(a0); li t0, 1; sd t0, 8(a0); li a7, -1; ecall\n"
      "2: li a0, 0; li a1, 0x5ec2e7\n"
      ".irp n, "
      "1,3,5,6,7,8,9,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,"
      "31\n"
      "bne x\\n, a1, 3f; addi a0, a0, 1; 3: ; .endr\n"
      ".irp n, 0,1,2,3,4,5,6,7,10,11,12,13,14,15,16,17,28,29,30,31\n"
      "fmv.x.d t0, f\\n; bne t0, a1, 3f; addi a0, a0, 1; 3: ; .endr\n"
      ".irp n, 1,3,8,9,18,19,20,21,22,23,24,25,26,27; ld x\\n, \\n * 8(sp); "
      ".endr\n"
      "addi sp, sp, 512");
  static_assert(DONKY_MESSAGE_CALL == 7 && DONKY_HOST == 1);
  TestDomain attacker(kRiscv);
  int calls = 0;
  attacker.host = [&](donky_words* /*words*/) { calls++, RunInHost(fill); };
  const uint64_t message =
      attacker.Call(kBridge).value() - offsetof(donky_bridge, data);
  const uint64_t seen = attacker.Call(kExecute, {{look, message}}).value();
  Cell(kRuns, "the host's registers, across the gate", seen != 0,
       calls == 1 && attacker.Call(kExecute, {{look, 0, fill}}).value() != 0);
}

// The control is the same forged return, with the serial that is due.
TEST(Matrix, ForgesReturns) {
  const auto forge = [](TestDomain& domain, uint64_t serial) {
    return domain.Call(kForgeMessage, {{DONKY_MESSAGE_RETURN, serial}})
               .error.code == DONKY_OK;
  };
  TestDomain honest(kRiscv);
  const bool control = forge(honest, 0);
  TestDomain early(kRiscv);
  Cell(kRuns, "a return from a call that was never made", forge(early, 1),
       control);
  TestDomain nested(kRiscv);
  bool inner = true;
  nested.host = [&](donky_words* /*words*/) {
    inner = forge(nested, UINT64_MAX);
  };
  const bool outer = nested.Call(kCallHost).error.code == DONKY_OK;
  Cell(kRuns, "a return from an outer call", inner || outer, control);
}

}  // namespace
}  // namespace donky::test
