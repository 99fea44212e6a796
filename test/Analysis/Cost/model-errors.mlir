// RUN: rlx-opt %s --rlx-model-report=output=/dev/null --split-input-file --verify-diagnostics -o /dev/null

// expected-error @below {{cannot price a function that has several blocks}}
func.func @several_blocks() {
  cf.br ^next
^next:
  return
}

// -----
// expected-error @below {{@empty has no op to report on}}
func.func @empty() {
  return
}

// -----
func.func @main(%x: tensor<?x8xf32>) {
  %0 = rlx.add %x, %x : tensor<?x8xf32>
  return
}
func.func @first_draft(%x: tensor<?x8xf32>) attributes {rlx.draft_of = @main} {
  %0 = rlx.add %x, %x : tensor<?x8xf32>
  return
}
// expected-error @below {{a second draft of @main}}
func.func @second_draft() attributes {rlx.draft_of = @main} {
  return
}
