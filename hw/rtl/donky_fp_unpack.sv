// Classifies the content of a floating-point register, and normalises it. Combinational.
module donky_fp_unpack
  import donky_fp_pkg::*;
(
    input  logic        double_i,
    input  logic [63:0] register_i,
    output number_t     number_o
);

  // RISC-V takes a single without its NaN box for the canonical NaN.
  logic [31:0] single;
  assign single = &register_i[63:32] ? register_i[31:0] : 32'(canonical_nan(1'b0));

  logic [10:0] field;
  logic [51:0] fraction;
  logic lowest, highest;
  assign field = double_i ? register_i[62:52] : 11'(single[30:23]);
  assign fraction = double_i ? register_i[51:0] : {single[22:0], 29'b0};
  assign lowest = field == '0;
  assign highest = double_i ? &field : &field[7:0];

  logic [52:0] significand;
  logic [5:0] leading_zeros;
  logic zero;
  assign significand = {!lowest, fraction};

  lzc #(
      .WIDTH(53),
      .MODE (1'b1)
  ) i_lzc (
      .in_i   (significand),
      .cnt_o  (leading_zeros),
      .empty_o(zero)
  );

  assign number_o = '{
          sign: double_i ? register_i[63] : single[31],
          zero: zero,
          infinite: highest && fraction == '0,
          nan: highest && fraction != '0,
          signalling: highest && fraction != '0 && !fraction[51],
          exponent: (lowest ? 13'd1 - 13'(leading_zeros) : 13'(field)) - bias(double_i),
          significand: significand << leading_zeros
      };

endmodule
