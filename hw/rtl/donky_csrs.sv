// DKRU and the call gate: the N extension's registers, their guard, and the monitor bit.
//
//              ecall or Donky exception, if delegated
//     domain  ---------------------------------------->  monitor, at utvec
//   (bit clear) <--------------------------------------  (bit set)
//                       uret, or a write to DKRU
//
// All inputs describe the instruction that is committing. In user mode, only the upper arrow sets
// the bit.
module donky_csrs
  import donky_pkg::*;
(
    input  logic        clk_i,
    input  logic        rst_ni,
    input  logic        user_i,      // the core is in user mode
    // A CSR instruction that has passed the check of its privilege level.
    input  logic        access_i,
    input  logic        write_i,
    input  logic [11:0] address_i,
    input  logic [63:0] wdata_i,
    output logic        exists_o,    // the address is one of these registers
    output logic [63:0] rdata_o,
    output logic        flush_o,     // later instructions were checked against an old DKRU
    // uret
    input  logic        uret_i,
    output logic        leave_o,     // go to uepc_o, in user mode
    output logic [63:0] uepc_o,
    // The CSR instruction or uret has no effect, and raises a Donky exception.
    output logic        blocked_o,
    // A trap that machine mode has delegated to the supervisor.
    input  logic        trap_i,
    input  logic [63:0] cause_i,
    input  logic [63:0] pc_i,
    input  logic [63:0] tval_i,
    output logic        enter_o,     // go to utvec_o instead, in user mode
    output logic [63:0] utvec_o,
    output policy_t     policy_o
);

  // A code address, in one bit more than Sv39 has. With that bit an invalid address stays invalid.
  typedef logic [39:0] code_t;

  function automatic code_t narrow(logic [63:0] address);
    logic valid = address[63:38] == '0 || address[63:38] == '1;
    return {valid ? address[38] : !address[38], address[38:0]};
  endfunction

  function automatic logic [63:0] widen(code_t address);
    return 64'(signed'(address));
  endfunction

  dkru_t dkru_q;
  code_t utvec_q, uepc_q;
  logic [63:0] uscratch_q, utval_q;
  logic [3:0] ucause_q;
  logic uie_q, check_fetches_q, upie_q;  // of ustatus
  logic delegate_ecall_q, delegate_donky_q;

  always_comb begin
    exists_o = 1'b1;
    rdata_o  = '0;
    case (address_i)
      Dkru: rdata_o = dkru_q;
      Ustatus: {rdata_o[4], rdata_o[2], rdata_o[0]} = {upie_q, check_fetches_q, uie_q};
      Utvec: rdata_o = utvec_o;
      Uscratch: rdata_o = uscratch_q;
      Uepc: rdata_o = uepc_o;
      Ucause: rdata_o[3:0] = ucause_q;
      Utval: rdata_o = utval_q;
      Sedeleg: {rdata_o[14], rdata_o[8]} = {delegate_donky_q, delegate_ecall_q};
      // There are no user interrupts, so these read as zero and share nothing with mie or mip.
      Uie, Uip, Sideleg: ;
      default: exists_o = 1'b0;
    endcase
  end

  logic in_domain, delegated, write;
  assign in_domain = user_i && !dkru_q.monitor;
  assign delegated = (cause_i == riscv::ENV_CALL_UMODE && delegate_ecall_q) ||
                     (cause_i == CauseDonky && delegate_donky_q);

  assign blocked_o = in_domain && (uret_i || (access_i && exists_o));
  assign enter_o = in_domain && trap_i && delegated;
  assign leave_o = uret_i && !blocked_o;
  assign write = write_i && !blocked_o;
  assign flush_o = write && address_i == Dkru;

  assign utvec_o = widen(utvec_q);
  assign uepc_o = widen(uepc_q);
  assign policy_o = '{check_fetches: check_fetches_q, monitor: dkru_q.monitor, slots: dkru_q.slots};

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      // With the bit clear, a kernel that knows nothing of Donky leaks none of these registers.
      dkru_q <= '0;
      {utvec_q, uepc_q, uscratch_q, utval_q, ucause_q} <= '0;
      {upie_q, check_fetches_q, uie_q, delegate_donky_q, delegate_ecall_q} <= '0;
    end else if (enter_o) begin
      dkru_q.monitor <= 1'b1;
      uepc_q <= pc_i[39:0] & ~code_t'(1);  // it was fetched, so it is valid
      ucause_q <= cause_i[3:0];
      utval_q <= tval_i;
      {upie_q, uie_q} <= {uie_q, 1'b0};
    end else if (leave_o) begin
      dkru_q.monitor  <= 1'b0;
      {upie_q, uie_q} <= {1'b1, upie_q};
    end else if (write) begin
      case (address_i)
        Dkru: dkru_q <= wdata_i;
        Ustatus: {upie_q, check_fetches_q, uie_q} <= {wdata_i[4], wdata_i[2], wdata_i[0]};
        Utvec: utvec_q <= narrow(wdata_i) & ~code_t'(3);  // direct mode only
        Uscratch: uscratch_q <= wdata_i;
        Uepc: uepc_q <= narrow(wdata_i) & ~code_t'(1);
        Ucause: ucause_q <= wdata_i[3:0];
        Utval: utval_q <= wdata_i;
        Sedeleg: {delegate_donky_q, delegate_ecall_q} <= {wdata_i[14], wdata_i[8]};
        default: ;
      endcase
    end
  end

  logic unused;
  assign unused = ^pc_i[63:40];

endmodule
