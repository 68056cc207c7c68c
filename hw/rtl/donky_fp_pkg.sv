// The form in which the divider holds a number of either precision.
package donky_fp_pkg;

  // Unbiased, and wide enough for the quotient of any two doubles.
  typedef logic signed [12:0] exponent_t;

  // Unless a flag is set, the value is significand * 2^(exponent - 52), and bit 52 is set.
  typedef struct packed {
    logic        sign;
    logic        zero;
    logic        infinite;
    logic        nan;
    logic        signalling;
    exponent_t   exponent;
    logic [52:0] significand;
  } number_t;

  function automatic exponent_t bias(logic is_double);
    return is_double ? 13'sd1023 : 13'sd127;
  endfunction

  // A single fills the low half of a register, under a NaN box.
  function automatic logic [63:0] pack(logic is_double, logic sign, logic [62:0] magnitude);
    return is_double ? {sign, magnitude} : {32'hffff_ffff, sign, magnitude[30:0]};
  endfunction

  function automatic logic [62:0] infinity(logic is_double);
    return is_double ? 63'h7ff0_0000_0000_0000 : 63'h7f80_0000;
  endfunction

  function automatic logic [63:0] canonical_nan(logic is_double);
    return pack(is_double, 1'b0, is_double ? 63'h7ff8_0000_0000_0000 : 63'h7fc0_0000);
  endfunction

endpackage
