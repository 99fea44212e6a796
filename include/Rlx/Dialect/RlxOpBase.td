//===- RlxOpBase.td - Constraints and base classes of the ops -------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXOPBASE_TD
#define RLX_DIALECT_RLXOPBASE_TD

include "Rlx/Dialect/RlxAttributes.td"
include "Rlx/Dialect/RlxInterfaces.td"
include "Rlx/Dialect/RlxTypes.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Rlx_RowsOf<list<Type> elements, list<int> ranks, string summary> : Type<
    And<[RankedTensorOf<elements>.predicate, HasAnyRankOfPred<ranks>,
         CPred<"::rlx::hasStaticWidths(::rlx::getShape($_self))">]>,
    summary # ", in which only the first dimension may be dynamic",
    "::mlir::RankedTensorType">;

defvar Floats = [F32, F16, BF16];
def Rlx_Rows : Rlx_RowsOf<Floats, [2], "rows x width of f32, f16 or bf16">;
def Rlx_ExpertRows
    : Rlx_RowsOf<Floats, [3], "rows x top_k x width of f32, f16 or bf16">;
def Rlx_AnyRows
    : Rlx_RowsOf<Floats, [2, 3], "rows [x top_k] x width of f32, f16 or bf16">;
def Rlx_Heads : Rlx_RowsOf<Floats, [4],
    "sequences x heads x tokens x width of f32, f16 or bf16">;
def Rlx_Tokens : Rlx_RowsOf<[I32], [1], "rows of i32">;
def Rlx_Ids : Rlx_RowsOf<[I32], [2], "rows x top_k of i32">;
def Rlx_MatmulInput : AnyTypeOf<[Rlx_AnyRows, Rlx_QuantizedType]>;

// A plain tensor will do, so that the ops work inside anybody's function.
def Rlx_AnyWeight : AnyTypeOf<[Rlx_WeightType, StaticShapeTensorOf<Floats>]>;

def Rlx_SizeAttr : ConfinedAttr<I64Attr, [IntPositive]>;
def Rlx_PositiveAttr : ConfinedAttr<F64Attr, [AttrConstraint<
    CPred<"::llvm::cast<::mlir::FloatAttr>($_self).getValueAsDouble() > 0">,
    "whose value is positive">]>;

def Rlx_DoubleAttr : FloatAttrBase<F64, "64-bit float attribute"> {
  let returnType = "double";
  let convertFromStorage = "$_self.getValueAsDouble()";
}

// An op of an earlier release gains attributes at its end, each with a default,
// so that calls of its builders still compile. See Bytecode.cpp too.
def Rlx_NumberOrZero : DefaultValuedOptionalAttr<Rlx_DoubleAttr, "0.0">;
def Rlx_CountOrZero
    : DefaultValuedOptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">;

class Rlx_Op<string mnemonic, list<Trait> traits = []>
    : Op<Rlx_Dialect, mnemonic, traits> {
  dag siteArgument = (ins OptionalAttr<Rlx_SiteAttr>:$site);
  string signature = " attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

// `overrides` names the default methods of these interfaces that the op replaces.
class Rlx_CostedOp<string mnemonic, list<string> overrides, list<Trait> traits = []>
    : Rlx_Op<mnemonic, traits # [Pure,
        DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>,
        DeclareOpInterfaceMethods<Rlx_CostOpInterface, overrides>,
        DeclareOpInterfaceMethods<Rlx_ShardOpInterface, overrides>,
        DeclareOpInterfaceMethods<Rlx_FusionOpInterface, overrides>,
        DeclareOpInterfaceMethods<Rlx_RoleOpInterface, ["getVariant"]>]> {
  // C++ expressions, in which the cases of the enum need no qualifier.
  string fusionKind = "None";
  string role = "Other";
  string variant = "{}";

  let extraClassDefinition = [{
    FusionKind $cppClass::getFusionKind() {
      using enum FusionKind;
      return }] # fusionKind # [{;
    }
    void $cppClass::getAsmResultNames(::mlir::OpAsmSetValueNameFn setName) {
      nameResultsBySite(*this, setName);
    }
    Role $cppClass::getRole() { return Role::}] # role # [{; }
    std::string $cppClass::getVariant() { return }] # variant # [{; }
  }];
}

// An op that one kernel runs.
class Rlx_KernelOp<string mnemonic, list<string> overrides = [],
                   list<Trait> traits = []>
    : Rlx_CostedOp<mnemonic, overrides,
                   traits # [DeclareOpInterfaceMethods<Rlx_KernelOpInterface,
                                                       overrides>]>;

#endif // RLX_DIALECT_RLXOPBASE_TD
