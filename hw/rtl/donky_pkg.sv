// The Donky extension's switch and encodings. docs/hardware.md is the specification.
package donky_pkg;

  // The one parameter. Without it the core has none of the extension, and is the baseline.
`ifdef DONKY_BASELINE
  localparam bit Enabled = 1'b0;
`else
  localparam bit Enabled = 1'b1;
`endif

  localparam int unsigned Slots = 4;

  // Bits 63:54 of a leaf page-table entry.
  typedef logic [9:0] key_t;

  typedef struct packed {
    logic write_disable;
    key_t key;
  } slot_t;

  // What the MMU needs of DKRU and ustatus.
  typedef struct packed {
    logic              check_fetches;
    logic              monitor;
    slot_t [Slots-1:0] slots;
  } policy_t;

  typedef struct packed {
    logic              monitor;
    logic [18:0]       software;
    slot_t [Slots-1:0] slots;
  } dkru_t;

  localparam logic [63:0] CauseDonky = 14;

  typedef enum logic [11:0] {
    Ustatus  = 12'h000,
    Uie      = 12'h004,
    Utvec    = 12'h005,
    Uscratch = 12'h040,
    Uepc     = 12'h041,
    Ucause   = 12'h042,
    Utval    = 12'h043,
    Uip      = 12'h044,
    Dkru     = 12'h046,
    Sedeleg  = 12'h102,
    Sideleg  = 12'h103
  } csr_e;

endpackage
