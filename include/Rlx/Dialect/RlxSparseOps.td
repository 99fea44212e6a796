//===- RlxSparseOps.td - Compressed and block-sparse attention ------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXSPARSEOPS_TD
#define RLX_DIALECT_RLXSPARSEOPS_TD

include "Rlx/Dialect/RlxOpBase.td"

def Rlx_CompressOp : Rlx_KernelOp<"compress", ["getOperandBytes", "getResultBytes"],
    [Rlx_UpdatesInPlace, AllTypesMatch<["values", "scores"]>,
     AllTypesMatch<["state", "next_state"]>]> {
  let summary = "The compressor of compressed attention";
  let description = [{
    Pools each run of `ratio` tokens into one entry, where `bias` has `ratio` rows.
    Each column is a sum of `values`, weighted by a softmax of `scores + bias` over
    the run. A token's result is the entry of its run so far.

    If the operands are twice as wide as the result, runs overlap: an entry pools
    the first half of the columns of the run before, and the second half of its own.
    The state holds the values and scores of the tokens that an entry needs.
  }];
  let arguments = !con((ins
    Rlx_Rows:$values,
    Rlx_Rows:$scores,
    Rlx_AnyWeight:$bias,
    Rlx_StateType:$state,
    Rlx_BatchType:$batch
  ), siteArgument);
  let results = (outs Rlx_Rows:$result, Rlx_StateType:$next_state);
  let assemblyFormat = "operands" # signature;
  let extraClassDeclaration = [{
    int64_t getRatio() { return getShape(getBias().getType()).front(); }
    /// How many runs an entry pools.
    int64_t getRuns() { return getWidth(getValues()) / getWidth(getResult()); }
  }];
  let role = "Attention";
}

def Rlx_CompressedAttentionOp : Rlx_KernelOp<"compressed_attention",
    ["getFlops", "getOperandBytes", "getCacheReach"], [AttrSizedOperandSegments]> {
  let summary = "Attention to a window of tokens and to compressed entries";
  let description = [{
    All heads share one cached vector, which is both key and value. A query attends
    to the last `window` tokens of `cache`, and to the complete entries of
    `compressed`, or to those that `indices` lists. Scores are divided by
    `sqrt(dim)`, and `sinks` works as in `rlx.attention`.
  }];
  let arguments = !con((ins
    Rlx_Rows:$query,
    Rlx_LatentCacheType:$cache,
    Rlx_AnyWeight:$sinks,
    Rlx_BatchType:$batch,
    Optional<Rlx_LatentCacheType>:$compressed,
    Optional<Rlx_Ids>:$indices,
    Rlx_SizeAttr:$window
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = [{
    $query `,` $cache `,` $sinks `,` $batch (`and` $compressed^)? (`at` $indices^)?
  }] # signature;
  let extraClassDeclaration = [{
    int64_t getHeads() {
      return getWidth(getQuery()) / getCache().getType().getDim();
    }
  }];
  let role = "Attention";
}

def Rlx_BlockSelectOp : Rlx_KernelOp<"block_select", ["getFlops"]> {
  let summary = "The indexer of block-sparse attention";
  let description = [{
    Chooses blocks of `block` tokens for each head of the query, equally many for
    each. A block's score is the largest product of the head with one of its keys.
    The latest `local_blocks` always win a place, and -1 pads.
  }];
  let arguments = !con((ins
    Rlx_Rows:$query,
    Rlx_LatentCacheType:$cache,
    Rlx_BatchType:$batch,
    Rlx_SizeAttr:$block,
    Rlx_CountOrZero:$local_blocks
  ), siteArgument);
  let results = (outs Rlx_Ids:$result);
  let assemblyFormat = "operands" # signature;
  let extraClassDeclaration = [{
    int64_t getHeads() {
      return getWidth(getQuery()) / getCache().getType().getDim();
    }
  }];
  let role = "Attention";
}

def Rlx_SparseAttentionOp : Rlx_KernelOp<"sparse_attention",
    ["getFlops", "getOperandBytes"]> {
  let summary = "Causal grouped-query attention to chosen blocks of the KV cache";
  let description = [{
    `blocks` lists `top_k` blocks of `block` tokens for each of some equal groups of
    heads. Scores are divided by `sqrt(dim)`.
  }];
  let arguments = !con((ins
    Rlx_Rows:$query,
    Rlx_KVCacheType:$cache,
    Rlx_Ids:$blocks,
    Rlx_BatchType:$batch,
    Rlx_SizeAttr:$block,
    Rlx_SizeAttr:$top_k
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "operands" # signature;
  let extraClassDeclaration = [{
    int64_t getHeads() {
      return getWidth(getQuery()) / getCache().getType().getDim();
    }
    int64_t getGroups() { return getWidth(getBlocks()) / getTopK(); }
  }];
  let role = "Attention";
}

#endif // RLX_DIALECT_RLXSPARSEOPS_TD
