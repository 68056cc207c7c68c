// The core on the memory and devices of machine.cc, behind the adapters of CVA6's own test harness.
`include "axi/assign.svh"

module donky_sim (
    input  logic        clk_i,
    input  logic        rst_ni,
    input  logic [63:0] time_i,
    input  logic        timer_irq_i,
    input  logic        software_irq_i,
    input  logic        stall_i,         // holds back memory's answers, to vary the timing
    output logic        asleep_o,        // in wfi
    output logic [63:0] pc_o,            // of the next instruction to commit
    // One word a cycle. A read is answered before the next edge.
    output logic        request_o,
    output logic        write_o,
    output logic [63:0] address_o,
    output logic [ 7:0] byte_enable_o,
    output logic [63:0] wdata_o,
    input  logic [63:0] rdata_i
);

  localparam int unsigned IdWidth = ariane_axi::IdWidth;
  localparam int unsigned UserWidth = ariane_axi::UserWidth;

  // Logic that an input feeds is simulated three times a cycle, and other logic once.
  logic rst_nq, timer_irq_q, software_irq_q, stall_q;
  logic [63:0] time_q, rdata_q;
  always_ff @(posedge clk_i) begin
    {rst_nq, timer_irq_q, software_irq_q, stall_q} <= {rst_ni, timer_irq_i, software_irq_i, stall_i};
    {time_q, rdata_q} <= {time_i, rdata_i};
  end

  assign asleep_o = i_ariane.i_cva6.halt_csr_ctrl;
  assign pc_o = i_ariane.i_cva6.pc_commit;

  ariane_axi::req_t core_request, bus_request;
  ariane_axi::resp_t core_response, bus_response;

  ariane #(
      .ArianeCfg(ariane_soc::ArianeSocCfg)
  ) i_ariane (
      .clk_i,
      .rst_ni     (rst_nq),
      .boot_addr_i(ariane_soc::DRAMBase),
      .hart_id_i  ('0),
      .irq_i      ('0),
      .ipi_i      (software_irq_q),
      .time_irq_i (timer_irq_q),
      .time_i     (time_q),
      .debug_req_i(1'b0),
      .axi_req_o  (core_request),
      .axi_resp_i (core_response)
  );

  always_comb begin
    bus_request = core_request;
    bus_request.r_ready &= !stall_q;
    bus_request.b_ready &= !stall_q;
  end

  always_comb begin
    core_response = bus_response;
    core_response.r_valid &= !stall_q;
    core_response.b_valid &= !stall_q;
  end

  AXI_BUS #(
      .AXI_ADDR_WIDTH(64),
      .AXI_DATA_WIDTH(64),
      .AXI_ID_WIDTH  (IdWidth),
      .AXI_USER_WIDTH(UserWidth)
  )
      bus (), plain_bus ();

  `AXI_ASSIGN_FROM_REQ(bus, bus_request)
  `AXI_ASSIGN_TO_RESP(bus_response, bus)

  axi_riscv_atomics_wrap #(
      .AXI_ADDR_WIDTH    (64),
      .AXI_DATA_WIDTH    (64),
      .AXI_ID_WIDTH      (IdWidth),
      .AXI_USER_WIDTH    (UserWidth),
      .AXI_MAX_WRITE_TXNS(1),
      .RISCV_WORD_WIDTH  (64)
  ) i_atomics (
      .clk_i,
      .rst_ni(rst_nq),
      .slv(bus),
      .mst(plain_bus)
  );

  logic [UserWidth-1:0] unused_user;

  axi2mem #(
      .AXI_ID_WIDTH  (IdWidth),
      .AXI_ADDR_WIDTH(64),
      .AXI_DATA_WIDTH(64),
      .AXI_USER_WIDTH(UserWidth)
  ) i_axi2mem (
      .clk_i,
      .rst_ni(rst_nq),
      .slave (plain_bus),
      .req_o (request_o),
      .we_o  (write_o),
      .addr_o(address_o),
      .be_o  (byte_enable_o),
      .user_o(unused_user),
      .data_o(wdata_o),
      .user_i('0),
      .data_i(rdata_q)
  );

endmodule
