//===- Acme.td - The dialect of a made-up compiler ------------------------===//
// SPDX-License-Identifier: Apache-2.0

include "Rlx/Dialect/RlxInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Acme_Dialect : Dialect {
  let name = "acme";
  let cppNamespace = "::acme";
}

def Acme_HadamardOp : Op<Acme_Dialect, "hadamard", [
    Pure, AllTypesMatch<["input", "result"]>,
    DeclareOpInterfaceMethods<Rlx_CostOpInterface, ["getFlops"]>,
    DeclareOpInterfaceMethods<Rlx_KernelOpInterface>,
    DeclareOpInterfaceMethods<Rlx_FusionOpInterface, ["getReducedWidth"]>]> {
  let summary = "Walsh-Hadamard transform of each run of `size` values";
  let arguments = (ins
    2DTensorOf<[BF16, F16]>:$input,
    ConfinedAttr<I64Attr, [IntPowerOf2]>:$size
  );
  let results = (outs 2DTensorOf<[BF16, F16]>:$result);
  let assemblyFormat = "$input `size` $size attr-dict `:` type($result)";
}
