// Raises `done` after `go` has been high for CYCLES cycles.
module arm #(parameter CYCLES = 1) (input clk, input go, output done);
  reg [7:0] count = 0;
  assign done = count == CYCLES;
  always @(posedge clk) count <= !go ? 0 : done ? count : count + 1;
endmodule

// While `go`, stays in state 0 for 2 cycles and in state 1 for 3, in turn.
module loop (input clk, input go, output state);
  reg [2:0] count = 0;
  assign state = count >= 2;
  always @(posedge clk) count <= !go || count == 4 ? 0 : count + 1;
endmodule

// A run is: 1 cycle idle; LOAD for 4; both arms, of 10 and 6, and 1 to join them; STORE for 3.
module bench;
  parameter HALF_PERIOD = 5;
  localparam IDLE = 0, LOAD = 1, ARMS = 2, STORE = 3, DONE = 4;
  reg clk = 0, start = 0;
  reg [2:0] state = IDLE;
  reg [3:0] age = 0;
  wire go = state == ARMS, done = state == DONE;
  wire long_done, short_done;
  arm #(10) long_arm (clk, go, long_done);
  arm #(6) short_arm (clk, go, short_done);
  loop inner (.clk(clk), .go(go), .state());

  wire leaves = state == IDLE ? start : state == LOAD ? age == 3 : go ? long_done : state == STORE ? age == 2 : 1;
  always #HALF_PERIOD clk = !clk;
  always @(posedge clk) begin
    age <= leaves ? 0 : age + 1;
    if (leaves) state <= done ? IDLE : state + 1;
  end

  initial begin
    $dumpfile("bench.vcd");
    $dumpvars;
    repeat (2) begin
      repeat (7) @(posedge clk);
      start <= 1;
      @(posedge clk) start <= 0;
      @(posedge done);
    end
    repeat (3) @(posedge clk);
    $finish;
  end
endmodule
