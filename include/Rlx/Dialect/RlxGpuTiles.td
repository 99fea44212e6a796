//===- RlxGpuTiles.td - Typed tiles of the rlx_gpu dialect ----------------===//
// SPDX-License-Identifier: Apache-2.0
//
// A part of RlxGpu.td.
//
//===----------------------------------------------------------------------===//

def RlxGpu_TileLayout : I32Enum<"TileLayout", "what a register tile is to a product", [
    I32EnumCase<"Sums", 0, "sums">, I32EnumCase<"Input", 1, "input">,
    I32EnumCase<"Weight", 2, "weight">]> {
  let cppNamespace = "::rlx::gpu";
}

def RlxGpu_SharedTileType : TypeDef<RlxGpu_Dialect, "SharedTile"> {
  let mnemonic = "shared_tile";
  let summary = "tile in shared memory";
  let description = [{
    Its rows are padded to a power of two of bytes. Pieces of 16 bytes are permuted
    within each `swizzle` bytes of a row, so that eight rows lie in different banks.
    `swizzle` is 0 on Metal, and elsewhere the bytes of a row, up to 128.
    Example: `!rlx_gpu.shared_tile<32x128xbf16, swizzle = 128>`.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "::mlir::Type":$element,
                        "int64_t":$swizzle);
  let assemblyFormat = [{
    `<` custom<TileShape>($rows, $columns, $element) `,` `swizzle` `=` $swizzle `>`
  }];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static int64_t countRowBytes(int64_t columns, ::mlir::Type element);
    int64_t getRowBytes() const { return countRowBytes(getColumns(), getElement()); }
  }];
}

def RlxGpu_RegisterTileType : TypeDef<RlxGpu_Dialect, "RegisterTile"> {
  let mnemonic = "register_tile";
  let summary = "tile in registers";
  let description = [{
    The lanes of a warp hold it together. Its layout is that of the `input` (m x k),
    the `weight` (n x k) or the `sums` (m x n, in f32) of a product. Both sides are
    multiples of the target's fragment, which is 8 on Metal and 16 elsewhere.
    Example: `!rlx_gpu.register_tile<16x32xf32, sums>`.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns, "::mlir::Type":$element,
                        EnumParameter<RlxGpu_TileLayout>:$layout);
  let assemblyFormat = "`<` custom<TileShape>($rows, $columns, $element) `,` $layout `>`";
  let genVerifyDecl = 1;
}

def RlxGpu_RowValuesType : TypeDef<RlxGpu_Dialect, "RowValues"> {
  let mnemonic = "row_values";
  let summary = "one f32 for each row of a register tile";
  let description = [{
    Each lane has the values of the rows of which it holds a part.
    Example: `!rlx_gpu.row_values<16>`.
  }];
  let parameters = (ins "int64_t":$rows);
  let assemblyFormat = "`<` $rows `>`";
  let genVerifyDecl = 1;
}

class RlxGpu_TileOf<string layout> : Type<
    And<[RlxGpu_RegisterTileType.predicate,
         CPred<"::llvm::cast<::rlx::gpu::RegisterTileType>($_self).getLayout() == "
               "::rlx::gpu::TileLayout::" # layout>]>,
    "register tile in the layout " # !tolower(layout), "::rlx::gpu::RegisterTileType">;
def RlxGpu_SumsTile : RlxGpu_TileOf<"Sums">;
def RlxGpu_InputTile : RlxGpu_TileOf<"Input">;
def RlxGpu_WeightTile : RlxGpu_TileOf<"Weight">;
def RlxGpu_Mappable : AnyTypeOf<[RlxGpu_SumsTile, RlxGpu_RowValuesType]>;

def RlxGpu_ViewTileOp : RlxGpu_Op<"view_tile", [Pure]> {
  let summary = "The tile that starts at an address in shared memory";
  let arguments = (ins RlxGpu_Shared:$address);
  let results = (outs RlxGpu_SharedTileType:$result);
  let assemblyFormat = "$address attr-dict `:` type($address) `->` qualified(type($result))";
}

def RlxGpu_LocateOp : RlxGpu_Op<"locate", [Pure]> {
  let summary = "The address of an element of a shared tile";
  let description = [{
    Only the rest of its aligned piece of 16 bytes is sure to follow it.
  }];
  let arguments = (ins RlxGpu_SharedTileType:$tile, I32:$row, I32:$column);
  let results = (outs RlxGpu_Shared:$result);
  let assemblyFormat = [{
    $tile `[` $row `,` $column `]` attr-dict `:` qualified(type($tile)) `->` type($result)
  }];
}

def RlxGpu_LoadTileOp : RlxGpu_Op<"load_tile",
    [MemoryEffects<[MemRead, MemWrite<RlxGpu_Warp>]>]> {
  let summary = "Loads an operand from a window of a shared tile";
  let description = [{
    With `transposed`, the window of a weight is k x n.
  }];
  let arguments = (ins RlxGpu_SharedTileType:$tile, I32:$row, I32:$column,
                       UnitAttr:$transposed);
  let results = (outs AnyTypeOf<[RlxGpu_InputTile, RlxGpu_WeightTile], "",
                                "::rlx::gpu::RegisterTileType">:$result);
  let assemblyFormat = [{
    $tile `[` $row `,` $column `]` (`transposed` $transposed^)? attr-dict
    `:` qualified(type($tile)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def RlxGpu_StoreTileOp : RlxGpu_Op<"store_tile", [MemoryEffects<[MemWrite]>]> {
  let summary = "Stores sums to shared memory, unswizzled, with `rowBytes` bytes per row";
  let arguments = (ins RlxGpu_SumsTile:$tile, RlxGpu_Shared:$address, Positive:$rowBytes);
  let assemblyFormat = [{
    $tile `to` $address `by` $rowBytes attr-dict `:` qualified(type($tile)) `,` type($address)
  }];
  let hasVerifier = 1;
}

def RlxGpu_FillOp : RlxGpu_Op<"fill", [Pure]> {
  let summary = "Sums, or values of rows, that are the same everywhere";
  let arguments = (ins F32:$value);
  let results = (outs RlxGpu_Mappable:$result);
  let assemblyFormat = "$value attr-dict `:` type($result)";
}

def RlxGpu_MultiplyTilesOp : RlxGpu_Op<"multiply_tiles",
    [WarpWide, AllTypesMatch<["sums", "result"]>]> {
  let summary = "`sums + input * transpose(weight)`, on the tensor cores";
  let arguments = (ins RlxGpu_InputTile:$input, RlxGpu_WeightTile:$weight,
                       RlxGpu_SumsTile:$sums);
  let results = (outs RlxGpu_SumsTile:$result);
  let assemblyFormat = [{
    $input `,` $weight `,` $sums attr-dict
    `:` qualified(type($input)) `,` qualified(type($weight)) `,` qualified(type($sums))
  }];
  let hasVerifier = 1;
}

def RlxGpu_YieldOp : RlxGpu_Op<"yield", [Pure, Terminator, HasParent<"MapOp">]> {
  let summary = "Gives one element of a map";
  let arguments = (ins F32:$value);
  let assemblyFormat = "$value attr-dict";
}

def RlxGpu_MapOp : RlxGpu_Op<"map", [RecursiveMemoryEffects, WarpWide]> {
  let summary = "Computes each element from those of other tiles at the same place";
  let description = [{
    The body takes the row and the column, as i32, and then an f32 of each operand.
    Values of rows are repeated along their row. If the result is values of rows, so
    are all operands, and the column is 0. The body may load, but has no other effect.
  }];
  let arguments = (ins Variadic<RlxGpu_Mappable>:$inputs);
  let results = (outs RlxGpu_Mappable:$result);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$inputs attr-dict `:` functional-type($inputs, $result) $body";
  let hasRegionVerifier = 1;
}

def RlxGpu_ReduceRowsOp : RlxGpu_Op<"reduce_rows", [WarpWide]> {
  let summary = "The sum, or with `max` the largest value, of each row";
  let arguments = (ins RlxGpu_SumsTile:$tile, UnitAttr:$isMax);
  let results = (outs RlxGpu_RowValuesType:$result);
  let assemblyFormat = [{
    (`max` $isMax^)? $tile attr-dict `:` qualified(type($tile)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def RlxGpu_ScaleTileOp : RlxGpu_Op<"scale_tile",
    [WarpWide, AllTypesMatch<["tile", "result"]>]> {
  let summary = "Multiplies each row of sums by its own factor";
  let description = [{
    A map could do this too, but on Metal it would move the whole tile through shared
    memory, where this moves only the factors.
  }];
  let arguments = (ins RlxGpu_SumsTile:$tile, RlxGpu_RowValuesType:$factors);
  let results = (outs RlxGpu_SumsTile:$result);
  let assemblyFormat = [{
    $tile `by` $factors attr-dict `:` qualified(type($tile)) `,` qualified(type($factors))
  }];
  let hasVerifier = 1;
}

def RlxGpu_ConvertTileOp : RlxGpu_Op<"convert_tile", [WarpWide]> {
  let summary = "Rounds sums to 16 bits, as the input of a further product";
  let arguments = (ins RlxGpu_SumsTile:$tile);
  let results = (outs RlxGpu_InputTile:$result);
  let assemblyFormat = [{
    $tile attr-dict `:` qualified(type($tile)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}
