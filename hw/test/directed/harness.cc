// Prints "pass TITLE" or "fail TITLE" for each test, after its "# " notes and
// "figure NAME VALUE" lines.
#include "hw/test/directed/harness.h"

#include "hw/bare/console.h"

struct Return {
  uint64_t a0;
  uint64_t handler;
};

extern "C" {
Return Enter(uint64_t a0, uint64_t a1, uint64_t a2);
void MonitorVector();
void SupervisorVector();
extern Test first_test[] asm("__start_tests");
extern Test end_of_tests[] asm("__stop_tests");
}

alignas(kPageSize) uint64_t page_tables[3][512];

namespace {

// RAM is mapped at its own address for user mode. The supervisor cannot execute
// user pages, so it has a second mapping this much higher.
constexpr uint64_t kSupervisorOffset = Bit(30);
constexpr uint64_t kFloatingPointOn = Bit(13);

alignas(kPageSize) uint64_t pages[4][512];
bool failed;

void Reset() {
  constexpr uint64_t kAll = kLeaf | kRead | kWrite | kExecute;
  page_tables[0][0] = Pte(AddressOf(page_tables[1]), kValid);
  page_tables[1][0] = Pte(AddressOf(page_tables[2]), kValid);
  page_tables[0][RAM_BASE >> 30] = Pte(RAM_BASE, kAll | kUser);
  page_tables[0][(RAM_BASE + kSupervisorOffset) >> 30] = Pte(RAM_BASE, kAll);
  WRITE_CSR(satp, kSv39 | AddressOf(page_tables) / kPageSize);
  WRITE_CSR(pmpaddr0, UINT64_MAX);
  WRITE_CSR(pmpcfg0, 0x1f);  // allows everything
  FlushTlb();

  constexpr uint64_t kGate = Bit(kUserCall) | Bit(kDonkyException);
  WRITE_CSR(medeleg, kGate | Bit(kFetchPageFault) | Bit(kLoadPageFault) |
                         Bit(kStorePageFault));
  WRITE_CSR(sedeleg, kGate);
  WRITE_CSR(ustatus, 0);
  WRITE_CSR(stvec,
            reinterpret_cast<uint64_t>(SupervisorVector) + kSupervisorOffset);
  WRITE_CSR(utvec, reinterpret_cast<uint64_t>(MonitorVector));
  WRITE_CSR(mstatus, kFloatingPointOn);
  WRITE_CSR(mideleg, 0);
  WRITE_CSR(mie, 0);
  WRITE_CSR(mip, 0);
  WRITE_CSR(mcounteren, 1);
  WRITE_CSR(scounteren, 1);
}

}  // namespace

bool Same(uint64_t actual, uint64_t expected, const char* place) {
  if (actual == expected) return true;
  console::Line("# ", place, ": ", actual, " is not ", expected);
  failed = true;
  return false;
}

void Figure(const char* name, uint64_t value) {
  console::Line("figure ", name, " ", value);
}

Page Map(uint64_t key, uint64_t flags, int index) {
  pages[index][0] = kSecret;
  page_tables[2][index + 1] = Pte(AddressOf(pages[index]), flags, key);
  FlushTlb();
  return {(index + 1) * kPageSize, pages[index]};
}

Outcome Run(Mode mode, uint64_t code, uint64_t a0, uint64_t a1, uint64_t a2) {
  WRITE_CSR(dkru, mode.dkru);
  WRITE_CSR(mepc, code + (mode.privilege == 1 ? kSupervisorOffset : 0));
  WRITE_CSR(mstatus, mode.privilege << 11 | kFloatingPointOn | mode.mstatus);
  const Return end = Enter(a0, a1, a2);

  Outcome outcome = {.trap = ToMachine(READ_CSR(mcause)),
                     .epc = READ_CSR(mepc),
                     .tval = READ_CSR(mtval),
                     .privilege = READ_CSR(mstatus) >> 11 & 3,
                     .dkru = READ_CSR(dkru),
                     .a0 = end.a0};
  if (end.handler == 1) {
    outcome.trap = ToMonitor(READ_CSR(ucause));
    outcome.epc = READ_CSR(uepc);
    outcome.tval = READ_CSR(utval);
  } else if (end.handler == 2) {
    outcome.trap = ToSupervisor(READ_CSR(scause));
    outcome.epc = READ_CSR(sepc);
    outcome.tval = READ_CSR(stval);
  }
  return outcome;
}

extern "C" [[noreturn]] void Crash() {
  console::Line("# the harness trapped at ", READ_CSR(mepc), " with cause ",
                READ_CSR(mcause));
  console::Exit(1);
}

extern "C" [[noreturn]] void RunTests() {
  const uint64_t count =
      (AddressOf(end_of_tests) - AddressOf(first_test)) / sizeof(Test);
  for (uint64_t i = 0; i < count; i++) {
    Reset();
    failed = false;
    first_test[i].body();
    console::Line(failed ? "fail " : "pass ", first_test[i].title);
  }
  console::Exit(0);
}
