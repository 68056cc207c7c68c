/**
 * A module with `memory` of one page, `load(address)` and `divide(a, b)`, all exported.
 * (func $load (param i32) (result i32) (i32.load (local.get 0)))
 * (func $divide (param i32 i32) (result i32) (i32.div_s (local.get 0) (local.get 1)))
 */
export const WASM = Buffer.from(
  '0061736d01000000010c0260017f017f60027f7f017f03030200010503010001' +
    '071a03066d656d6f72790200046c6f61640000066469766964650001' +
    '0a1102070020002802000b0700200020016d0b',
  'hex',
);
