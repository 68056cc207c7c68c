// Decides whether DKRU lets one load, store or fetch reach a page. Combinational.
module donky_key_check (
    input  donky_pkg::policy_t policy_i,
    input  logic               user_i,    // the access has user privilege
    input  logic               fetch_i,
    input  logic               write_i,
    input  donky_pkg::key_t    key_i,     // of the page
    output logic               allow_o
);

  logic checked, exempt;
  assign checked = user_i && (!fetch_i || policy_i.check_fetches);
  assign exempt  = !checked || policy_i.monitor || key_i == '0;

  // A key may sit in several slots, and then one that grants the access is enough.
  logic [donky_pkg::Slots-1:0] grants;
  for (genvar i = 0; i < donky_pkg::Slots; i++) begin : gen_slots
    donky_pkg::slot_t slot;
    assign slot = policy_i.slots[i];
    assign grants[i] = slot.key == key_i && !(write_i && slot.write_disable);
  end

  assign allow_o = exempt || |grants;

endmodule
