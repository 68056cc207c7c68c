// Rounds a quotient or a root that is finite and not zero. Combinational.
//
// No quotient lies between a power of two and the number of full precision just below it, and no
// root is near either end of the range. So the exponent before rounding decides both overflow and
// tininess, although RISC-V defines them after rounding.
module donky_fp_round
  import donky_fp_pkg::*;
(
    input  logic                  double_i,
    input  fpnew_pkg::roundmode_e mode_i,
    input  logic                  sign_i,
    input  exponent_t             exponent_i,
    input  logic [53:0]           digits_i,    // in [1, 2), at least one more than the precision
    input  logic                  more_i,      // the exact result is larger than these digits
    output logic [63:0]           result_o,
    output fpnew_pkg::status_t    status_o
);

  exponent_t biased, distance;
  logic tiny, overflow;
  assign biased = exponent_i + bias(double_i);
  assign tiny = biased < 13'sd1;
  assign overflow = exponent_i > bias(double_i);
  assign distance = (double_i ? 13'sd0 : 13'sd29) + (tiny ? 13'sd1 - biased : 13'sd0);

  logic [5:0] shift;
  logic [52:0] kept;
  logic half, rest, inexact;
  assign shift = distance > 13'sd63 ? 6'd63 : distance[5:0];
  assign {kept, half} = digits_i >> shift;
  assign rest = more_i || (digits_i & ~({54{1'b1}} << shift)) != '0;
  assign inexact = half || rest;

  logic up, saturate;
  always_comb begin
    case (mode_i)
      fpnew_pkg::RTZ: {up, saturate} = {1'b0, 1'b1};
      fpnew_pkg::RDN: {up, saturate} = {inexact && sign_i, !sign_i};
      fpnew_pkg::RUP: {up, saturate} = {inexact && !sign_i, sign_i};
      fpnew_pkg::RMM: {up, saturate} = {half, 1'b0};
      default: {up, saturate} = {half && (rest || kept[0]), 1'b0};
    endcase
  end

  // The leading one adds itself to the exponent's field, and so does a carry out of the fraction.
  logic [10:0] field;
  logic [62:0] rounded, largest;
  assign field = tiny ? '0 : biased[10:0] - 11'd1;
  assign rounded = (double_i ? {field, 52'b0} : 63'({field, 23'b0})) + 63'(kept) + 63'(up);
  assign largest = saturate ? infinity(double_i) - 63'd1 : infinity(double_i);

  assign result_o = pack(double_i, sign_i, overflow ? largest : rounded);
  assign status_o = '{OF: overflow, UF: tiny && inexact, NX: overflow || inexact, default: 1'b0};

endmodule
