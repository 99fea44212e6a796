// RUN: not rlx-opt %s --rlx-bind-dims="target=static" 2>&1 | FileCheck %s --check-prefix=NO-SIZES
// NO-SIZES: error: option 'dims': give the sizes

// RUN: not rlx-opt %s --rlx-bind-dims="target=static dims=4" 2>&1 | FileCheck %s --check-prefix=STATIC
// STATIC: error: {{.*}}@static has no tensor argument with a dynamic dimension
func.func @static(%x: tensor<4xf32>) {
  return
}

// RUN: not rlx-opt %s --rlx-bind-dims="target=blocks dims=4" 2>&1 | FileCheck %s --check-prefix=BLOCKS
// BLOCKS: error: {{.*}}@blocks has several blocks
func.func @blocks(%x: tensor<?xf32>) {
  cf.br ^next
^next:
  return
}

// RUN: not rlx-opt %s --rlx-bind-dims="target=callee dims=4" 2>&1 | FileCheck %s --check-prefix=CALLED
// CALLED: error: {{.*}}@callee has callers; bind the outermost function
func.func @callee(%x: tensor<?xf32>) {
  return
}
func.func @caller(%x: tensor<?xf32>) {
  call @callee(%x) : (tensor<?xf32>) -> ()
  return
}

// RUN: not rlx-opt %s --rlx-bind-dims="target=cube dims=16777216" 2>&1 | FileCheck %s --check-prefix=HUGE
// HUGE: error: {{.*}}more elements than the limit of 281474976710656
func.func @cube(%x: tensor<?x?x?xf32>) {
  return
}
