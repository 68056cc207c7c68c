// IEEE 754 division and square root in single and double precision, with RISC-V's NaNs.
//
// Both are one restoring recurrence, at two digits a cycle. done_o comes 29 cycles after start_i
// for a double and 15 for a single, whatever the operands are.
module donky_div_sqrt
  import donky_fp_pkg::*;
(
    input  logic                  clk_i,
    input  logic                  rst_ni,
    input  logic                  kill_i,    // drops the operation, and wins over start_i
    output logic                  ready_o,
    input  logic                  start_i,   // only with ready_o; takes the five inputs below
    input  logic                  sqrt_i,    // the root of a_i, or else a_i / b_i
    input  logic                  double_i,
    input  fpnew_pkg::roundmode_e mode_i,
    input  logic [63:0]           a_i,
    input  logic [63:0]           b_i,
    output logic                  done_o,    // for one cycle, with the two outputs below
    output logic [63:0]           result_o,
    output fpnew_pkg::status_t    status_o
);

  typedef enum logic [1:0] {
    Idle,
    Unpack,
    Iterate,
    Done
  } state_e;

  // Fixed point, with 53 bits after the point.
  typedef struct packed {
    logic [55:0] remainder;  // divided by the weight
    logic [53:0] digits;
    logic [53:0] weight;     // of the next digit: one bit, which also counts the steps
  } progress_t;

  // A digit of weight w adds w * divisor to the product, or w * (2 * digits + w) to the square.
  function automatic progress_t step(progress_t now, logic sqrt, logic [52:0] divisor);
    logic [55:0] cost, left;
    logic borrow;
    cost = sqrt ? 56'({now.digits, 1'b0}) | 56'(now.weight) : 56'({divisor, 1'b0});
    {borrow, left} = 57'(now.remainder) - 57'(cost);
    return '{
        remainder: (borrow ? now.remainder : left) << 1,
        digits: borrow ? now.digits : now.digits | now.weight,
        weight: now.weight >> 1
    };
  endfunction

  state_e state_q;
  logic sqrt_q, double_q;
  fpnew_pkg::roundmode_e mode_q;
  logic [63:0] a_q, b_q;
  logic [52:0] divisor_q;
  exponent_t exponent_q;
  progress_t progress_q;

  number_t a, b;
  donky_fp_unpack i_unpack_a (
      .double_i  (double_q),
      .register_i(a_q),
      .number_o  (a)
  );
  donky_fp_unpack i_unpack_b (
      .double_i  (double_q),
      .register_i(b_q),
      .number_o  (b)
  );

  // Doubling the first operand brings the quotient into [1, 2), or makes a root's exponent even.
  logic doubled, last;
  assign doubled = sqrt_q ? a.exponent[0] : a.significand < b.significand;
  assign last = double_q ? progress_q.weight[1] : progress_q.weight[29];

  assign ready_o = state_q == Idle || state_q == Done;
  assign done_o = state_q == Done;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) state_q <= Idle;
    else if (kill_i) state_q <= Idle;
    else if (ready_o) state_q <= start_i ? Unpack : Idle;
    else state_q <= state_q == Iterate && last ? Done : Iterate;
  end

  always_ff @(posedge clk_i) begin
    if (start_i) begin
      {sqrt_q, double_q, a_q, b_q} <= {sqrt_i, double_i, a_i, b_i};
      mode_q <= mode_i;
    end
    if (state_q == Unpack) begin
      divisor_q <= b.significand;
      exponent_q <= sqrt_q ? a.exponent >>> 1 : a.exponent - b.exponent - exponent_t'(doubled);
      progress_q <= '{
          remainder: 56'({a.significand, 1'b0}) << doubled,
          digits: '0,
          weight: 54'd1 << 53
      };
    end else if (state_q == Iterate) begin
      progress_q <= step(step(progress_q, sqrt_q, divisor_q), sqrt_q, divisor_q);
    end
  end

  logic sign;
  logic [63:0] rounded;
  fpnew_pkg::status_t rounded_status;
  assign sign = a.sign ^ (!sqrt_q && b.sign);

  donky_fp_round i_round (
      .double_i  (double_q),
      .mode_i    (mode_q),
      .sign_i    (sign),
      .exponent_i(exponent_q),
      .digits_i  (progress_q.digits),
      .more_i    (progress_q.remainder != '0),
      .result_o  (rounded),
      .status_o  (rounded_status)
  );

  always_comb begin
    status_o = '0;
    result_o = canonical_nan(double_q);
    if (a.nan || (!sqrt_q && b.nan)) begin
      status_o.NV = a.signalling || (!sqrt_q && b.signalling);
    end else if (sqrt_q ? a.sign && !a.zero : (a.zero && b.zero) || (a.infinite && b.infinite)) begin
      status_o.NV = 1'b1;
    end else if (a.infinite || (!sqrt_q && b.zero)) begin
      result_o = pack(double_q, sign, infinity(double_q));
      status_o.DZ = !a.infinite;
    end else if (a.zero || (!sqrt_q && b.infinite)) begin
      result_o = pack(double_q, sign, '0);
    end else begin
      result_o = rounded;
      status_o = rounded_status;
    end
  end

endmodule
