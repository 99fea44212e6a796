//===- OpCosts.cpp - FLOPs and traffic of the ops -------------------------===//
// SPDX-License-Identifier: Apache-2.0

// Only the departures from the defaults in RlxInterfaces.td stand here.

#include "Traffic.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace rlx;

static double rowsOf(Value value, const Extents &extents) {
  return static_cast<double>(extents.getRows(value));
}

static double countMatmulFlops(Value input, Value result,
                               const Extents &extents) {
  return 2 * extents.countElements(result) *
         static_cast<double>(getWidth(input));
}

bool ParamOp::isFree(const Extents &) { return true; }
bool SplitOp::isFree(const Extents &) { return true; }
bool PositionsOp::isFree(const Extents &) { return true; }

double EmbedOp::getOperandBytes(OpOperand &operand, const Extents &extents) {
  if (&operand != &getWeightMutable())
    return extents.getBytes(operand.get());
  return getFormat(getWeight())
      .getBytes(rowsOf(getTokens(), extents), getWidth(getWeight()));
}

/// By convention a token table is active as a whole. N-gram tables are as large
/// as the experts, and count like them.
double EmbedOp::getActiveShare(OpOperand &) {
  return getTokens().getDefiningOp<NgramIdsOp>()
             ? 1 / static_cast<double>(getShape(getWeight().getType()).front())
             : 1;
}

double GroupedLinearOp::getFlops(const Extents &extents) {
  return countMatmulFlops(getWeight(), getResult(), extents);
}

double GroupedLinearOp::getOperandBytes(OpOperand &operand,
                                        const Extents &extents) {
  return &operand == &getWeightMutable() ? getWeightBytes(getWeight())
                                         : extents.getBytes(operand.get());
}

std::optional<Matmul> LinearOp::getMatmul() {
  return Matmul{getInput(), getWeight(), getBias(), getTransposed()};
}

double LinearOp::getFlops(const Extents &extents) {
  return countMatmulFlops(getInput(), getResult(), extents);
}

double LinearOp::getOperandBytes(OpOperand &operand, const Extents &extents) {
  return &operand == &getInputMutable() ? extents.getBytes(operand.get())
                                        : getWeightBytes(operand.get());
}

ComputeClass LinearOp::getComputeClass() {
  return rlx::getComputeClass(getFormat(getInput()), getFormat(getWeight()));
}

double CacheWriteOp::getOperandBytes(OpOperand &operand,
                                     const Extents &extents) {
  return &operand == &getCacheMutable() ? 0 : extents.getBytes(operand.get());
}

double CacheWriteOp::getResultBytes(OpResult, const Extents &extents) {
  return rowsOf(getKey(), extents) * getType().getBytesPerToken();
}

std::optional<int64_t> CacheWriteOp::getCacheReach() { return 0; }

std::optional<int64_t> AttentionOp::getCacheReach() {
  return getWindow() ? getWindow() : getChunk();
}

double AttentionOp::getFlops(const Extents &extents) {
  KVCacheType cache = getCache().getType();
  const Step &step = extents.getStep();
  double pairs = step.countQueryKeyPairs(getCacheReach());
  // A prompt passes through whole chunks. One token is priced at a chunk's end.
  if (int64_t chunk = getChunk().value_or(0);
      chunk && step.mode == Mode::Prefill) {
    auto pairsOf = [](int64_t tokens) {
      return Step::getPrefill(1, tokens).countQueryKeyPairs(std::nullopt);
    };
    auto pairsUpTo = [&](int64_t tokens) {
      int64_t wholeChunks = tokens / chunk;
      return static_cast<double>(wholeChunks) * pairsOf(chunk) +
             pairsOf(tokens % chunk);
    };
    Step prompts = step.withoutDecodes();
    pairs += static_cast<double>(prompts.sequences) *
                 (pairsUpTo(step.context) - pairsUpTo(step.getCachedTokens())) -
             prompts.countQueryKeyPairs(getCacheReach());
  }
  return 2 * pairs * static_cast<double>(getHeads()) *
         static_cast<double>(cache.getDim() + cache.getValueDim());
}

double AttentionOp::getOperandBytes(OpOperand &operand,
                                    const Extents &extents) {
  if (&operand != &getCacheMutable())
    return extents.getBytes(operand.get());
  return extents.getStep().countVisibleKeys(getCacheReach()) *
         getCache().getType().getBytesPerToken();
}

double DenseAttentionOp::getFlops(const Extents &extents) {
  return 2 * extents.getShareOf(countQueries()) *
         static_cast<double>(countKeys()) *
         (extents.countElements(getQuery()) +
          extents.countElements(getResult()));
}

double DenseAttentionOp::getOperandBytes(OpOperand &operand,
                                         const Extents &extents) {
  bool isOfKeys =
      &operand == &getKeyMutable() || &operand == &getValueMutable();
  return extents.getBytes(operand.get()) *
         extents.getShareOf(isOfKeys ? 1
                                     : getShape(operand.get().getType())[2]);
}

double DenseAttentionOp::getResultBytes(OpResult result,
                                        const Extents &extents) {
  return extents.getShareOf(countQueries()) * extents.getBytes(result);
}

int64_t DenseAttentionOp::getLaunchRows(const Extents &extents) {
  return llvm::checkedMul(extents.getRows(getQuery()), countQueries())
      .value_or(INT64_MAX);
}

double LatentWriteOp::getOperandBytes(OpOperand &operand,
                                      const Extents &extents) {
  return &operand == &getCacheMutable() ? 0 : extents.getBytes(operand.get());
}

double LatentWriteOp::getResultBytes(OpResult, const Extents &extents) {
  return rowsOf(getLatent(), extents) * getType().getBytesPerToken();
}

std::optional<int64_t> LatentWriteOp::getCacheReach() { return 0; }

/// Any `top_k` keys cost what the last `top_k` do.
static std::optional<int64_t> getKeyLimit(Value indices) {
  return indices ? std::optional(getWidth(indices)) : std::nullopt;
}

template <typename Op>
static double countLatentFlops(Op op, const Extents &extents) {
  int64_t keysAndValues = getWidth(op.getQuery()) + getWidth(op.getResult());
  // The weight meets each row either way, as a query or as a key.
  double projected = rowsOf(op.getQuery(), extents), flops = 0;
  for (const Step &part : extents.getStep().getParts()) {
    bool isAbsorbed = part.mode != Mode::Prefill || op.getIndices();
    int64_t perPair =
        getWidth(op.getRopeQuery()) +
        (isAbsorbed ? 2 * op.getHeads() * op.getLatentDim() : keysAndValues);
    flops += 2 * part.countQueryKeyPairs(getKeyLimit(op.getIndices())) *
             static_cast<double>(perPair);
    // A chunk of a prompt expands the cached latents too.
    if (!isAbsorbed && part.getNewTokens() > 1)
      projected += static_cast<double>(part.sequences * part.getCachedTokens());
  }
  return 2 * projected *
             static_cast<double>(keysAndValues * op.getLatentDim()) +
         flops;
}

template <typename Op>
static double getLatentBytes(Op op, OpOperand &operand,
                             const Extents &extents) {
  if (&operand == &op.getWeightMutable())
    return getWeightBytes(op.getWeight());
  if (&operand != &op.getCacheMutable())
    return extents.getBytes(operand.get());
  return extents.getStep().countVisibleKeys(getKeyLimit(op.getIndices())) *
         op.getCache().getType().getBytesPerToken();
}

double LatentAttentionOp::getFlops(const Extents &extents) {
  return countLatentFlops(*this, extents);
}

double LatentAttentionOp::getOperandBytes(OpOperand &operand,
                                          const Extents &extents) {
  return getLatentBytes(*this, operand, extents);
}

double SinkLatentAttentionOp::getFlops(const Extents &extents) {
  return countLatentFlops(*this, extents);
}

double SinkLatentAttentionOp::getOperandBytes(OpOperand &operand,
                                              const Extents &extents) {
  return getLatentBytes(*this, operand, extents);
}

double IndexSelectOp::getFlops(const Extents &extents) {
  return 2 * extents.getStep().countQueryKeyPairs(std::nullopt) *
         static_cast<double>(getWidth(getQuery())) /
         static_cast<double>(getCache().getType().getRatio());
}

double ConvOp::getFlops(const Extents &extents) {
  return 2 * extents.countElements(getInput()) *
         static_cast<double>(getWidth(getWeight()));
}

double ConvOp::getOperandBytes(OpOperand &operand, const Extents &extents) {
  return &operand == &getWeightMutable() ? getWeightBytes(getWeight())
                                         : extents.getBytes(operand.get());
}

double GatedDeltaOp::getFlops(const Extents &extents) {
  // Three multiply-adds per element of the state: to recall, update and read
  // out.
  return 6 * extents.countElements(getValue()) *
         static_cast<double>(getState().getType().getShape()[1]);
}

double LightningAttentionOp::getFlops(const Extents &extents) {
  // One multiply-add to update each element of the state, one to read it out.
  return 4 * extents.countElements(getValue()) *
         static_cast<double>(getState().getType().getShape().back());
}

double SsmOp::getFlops(const Extents &extents) {
  // One multiply-add to update each element of the state, one to read it out.
  return 4 * extents.countElements(getInput()) *
         static_cast<double>(getState().getType().getShape().back());
}

double HashRouteOp::getOperandBytes(OpOperand &operand,
                                    const Extents &extents) {
  return extents.getBytes(&operand == &getTableMutable() ? getIds()
                                                         : operand.get());
}

/// The share of all choices that fall on this rank's experts.
static double getLocalShare(ExpertLinearOp op) {
  auto own = static_cast<double>(op.getExperts());
  return own / (own * static_cast<double>(op.getRanks().value_or(1)) +
                static_cast<double>(op.getZeroExperts()));
}

double ExpertLinearOp::getFlops(const Extents &extents) {
  return getLocalShare(*this) *
         countMatmulFlops(getInput(), getResult(), extents);
}

double ExpertLinearOp::getResultBytes(OpResult result, const Extents &extents) {
  return getLocalShare(*this) * extents.getBytes(result);
}

double ExpertLinearOp::getActiveShare(OpOperand &) {
  return getLocalShare(*this) * static_cast<double>(getTopK()) /
         static_cast<double>(getExperts());
}

ComputeClass ExpertLinearOp::getComputeClass() {
  return rlx::getComputeClass(getFormat(getInput()), getFormat(getWeight()));
}

double ExpertLinearOp::getOperandBytes(OpOperand &operand,
                                       const Extents &extents) {
  Value value = operand.get();
  if (value != getWeight() && value != getBias()) {
    bool isPerChoice = getShape(value.getType()).size() == 3;
    return (isPerChoice ? getLocalShare(*this) : 1) * extents.getBytes(value);
  }
  // Under uniform routing, the share of experts that some row chooses.
  return getWeightBytes(value) *
         getUsedShare(getActiveShare(operand), extents.getRows(getIds()));
}

double UnexplainedOp::getActiveShare(OpOperand &) {
  return static_cast<double>(getChosen()) / static_cast<double>(getChoices());
}

double UnexplainedOp::getFlops(const Extents &extents) {
  return 2 * static_cast<double>(extents.getStep().rows) *
         static_cast<double>(getParameters()) *
         getActiveShare(getBatchMutable());
}

ComputeClass UnexplainedOp::getComputeClass() { return ComputeClass::BF16; }

/// The batch stands for the tensors that its tokens use.
double UnexplainedOp::getOperandBytes(OpOperand &batch,
                                      const Extents &extents) {
  return static_cast<double>(getBytes()) *
         getUsedShare(getActiveShare(batch), extents.getStep().rows);
}

double LastTokenOp::getOperandBytes(OpOperand &operand,
                                    const Extents &extents) {
  return &operand == &getInputMutable() ? extents.getBytes(getResult()) : 0;
}

int64_t LastTokenOp::getResultRows(const Extents &extents) {
  return extents.getStep().getOutputRows();
}

bool LastTokenOp::isFree(const Extents &extents) {
  return extents.getRows(getResult()) == extents.getRows(getInput());
}

/// A ring passes all but one rank's share of `bytes` around, `rounds` times.
static LinkTraffic getRingTraffic(double bytes, int64_t ranks, int rounds) {
  return {rounds * bytes * static_cast<double>(ranks - 1) /
              static_cast<double>(ranks),
          ranks};
}

LinkTraffic AllReduceOp::getLinkTraffic(const Extents &extents) {
  return getRingTraffic(extents.getBytes(getResult()), getRanks(), 2);
}

LinkTraffic AllGatherOp::getLinkTraffic(const Extents &extents) {
  return getRingTraffic(extents.getBytes(getResult()), getRanks(), 1);
}

LinkTraffic NormOp::getLinkTraffic(const Extents &extents) {
  // One f32 per row.
  return getRingTraffic(4 * rowsOf(getInput(), extents), getRanks().value_or(1),
                        2);
}

LinkTraffic SparsifyOp::getLinkTraffic(const Extents &extents) {
  // Two f32 per row.
  return getRingTraffic(8 * rowsOf(getInput(), extents), getRanks().value_or(1),
                        2);
}
