// RUN: rlx-opt %s --convert-rlx-to-linalg --split-input-file --verify-diagnostics

// expected-error @below {{cannot lower a graph dump}}
rlx.graph "empty" {
}

// -----
// expected-error @below {{cannot lower a weight outside a func.func}}
%loose_weight = rlx.param "w" : !rlx.weight<4, f32>
