//===- Ngrams.cpp - The ids of n-grams ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Attention/PagedCache.h"
#include "Kernels/Builder/Mixer.h"
#include "Rlx/Dialect/RlxOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

/// The latest `count` tokens plus 1 as the state holds them, from the row's own
/// back. They are 0 from a boundary on.
static Scalars findLatest(KernelFrame &frame, NgramIdsOp op, Scalar row,
                          int64_t count) {
  KernelBuilder &b = frame.b;
  PagedBatch batch(frame, op.getBatch());
  Scalar earlier = row - batch.getRun(row).firstRow, isOpen = b.integer(0) == 0;
  Scalars latest;
  for (int64_t age = 0; age < count; ++age) {
    Scalar token = frame.get(op.getTokens())
                       .readOne(row - min(earlier, age), b.integer(0));
    Scalar stored =
        batch.readState(op.getState(), row, max(age - 1 - earlier, 0), 1)[0];
    isOpen = isOpen & ((token == static_cast<int64_t>(op.getBoundary())) == 0);
    latest.push_back(select(
        isOpen, select(earlier < age, stored, (token + 1).toFloat()), 0));
  }
  return latest;
}

/// `number * factor % modulus`, in 32 bits, by doubling.
static Scalar multiplyModulo(Scalar number, uint64_t factor, int64_t modulus) {
  Scalar product = number.like(0);
  for (int bit = llvm::bit_width(factor) - 1; bit >= 0; --bit) {
    product = product * 2 % modulus;
    if (factor >> bit & 1)
      product = (product + number) % modulus;
  }
  return product;
}

static std::vector<Kernel> buildNgrams(Operation *any,
                                       const std::optional<Choice> &,
                                       const KernelSetting &setting) {
  auto op = cast<NgramIdsOp>(any);
  int64_t rows = setting.extents.getStep().rows, longest = op.getLongest();
  std::vector<Kernel> kernels;
  // A launch of Metal takes only so many buffers.
  constexpr size_t mostTables = 24;
  for (size_t first = 0; first < op.getIds().size(); first += mostTables) {
    KernelFrame frame(setting, {op});
    auto hash = [&](Scalar row, Scalar) {
      frame.b.step("Hash the tokens");
      Scalars latest = findLatest(frame, op, row, longest);
      for (size_t table = first;
           table < std::min(first + mostTables, op.getIds().size()); ++table) {
        auto modulus = static_cast<int64_t>(op.getModulus() + 2 * table);
        size_t length = table / (op.getIds().size() / (longest - 1)) + 2;
        Scalar id = frame.b.integer(0);
        for (Scalar own : llvm::reverse(ArrayRef(latest).take_front(length)))
          id = (multiplyModulo(id, op.getVocabulary(), modulus) +
                max(own - 1, 0).toInteger()) %
               modulus;
        frame.get(op.getIds()[table]).write(row, frame.b.integer(0), id);
      }
    };
    kernels.push_back(
        finishByPlaces(frame, "ngrams", rows, 1, op.getTokens(), hash));
  }

  KernelFrame frame(setting, {op});
  auto keep = [&](Scalar row, Scalar) {
    frame.b.step("Advance the state");
    PagedBatch batch(frame, op.getBatch());
    frame.b.when(batch.getPosition(row) + 1 == batch.getLength(row), [&] {
      for (auto [age, own] :
           llvm::enumerate(findLatest(frame, op, row, longest - 1)))
        batch.writeState(op.getState(), row,
                         frame.b.integer(static_cast<int64_t>(age)), own);
    });
  };
  kernels.push_back(
      finishByPlaces(frame, "latest", rows, 1, op.getTokens(), keep));
  return kernels;
}

static std::string findNgramObstacle(Operation *any) {
  auto op = cast<NgramIdsOp>(any);
  constexpr int64_t longest = 16;
  if (op.getModulus() + 2 * op.getIds().size() > INT32_MAX ||
      op.getLongest() > longest)
    return llvm::formatv(
        "n-grams may have at most {0} tokens, and their tables "
        "fewer than 2^31 rows",
        longest);
  return {};
}

ArrayRef<Mixer> rlx::getNgramHashes() {
  static constexpr Mixer mixer{NgramIdsOp::getOperationName(), buildNgrams,
                               findNgramObstacle};
  return mixer;
}
