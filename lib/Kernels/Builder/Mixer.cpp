//===- Mixer.cpp - Ops that have launches of their own --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Mixer.h"

using namespace mlir;
using namespace rlx;

static auto getAll() {
  return llvm::concat<const Mixer>(getRecurrences(), getConvolutions(),
                                   getCompressors(), getNgramHashes(),
                                   getLatentAttentions(), getSparseAttentions(),
                                   getIndexers(), getGroupedProducts());
}

const Mixer *Mixer::find(Operation *op) {
  return findByName(op->getName().getStringRef());
}

const Mixer *Mixer::findByName(StringRef opName) {
  for (const Mixer &mixer : getAll())
    if (mixer.name == opName)
      return &mixer;
  return nullptr;
}

std::vector<StringRef> Mixer::getOpNames() {
  std::vector<StringRef> names;
  for (const Mixer &mixer : getAll())
    names.push_back(mixer.name);
  return names;
}

Kernel rlx::finishByPlaces(KernelFrame &frame, StringRef family, int64_t rows,
                           int64_t places, Value like,
                           function_ref<void(Scalar, Scalar)> body) {
  constexpr int64_t threads = 128;
  KernelBuilder &b = frame.b;
  int64_t across = llvm::divideCeilSigned(places, threads);
  Scalar row = b.block(0) / across,
         place = b.block(0) % across * threads + b.thread();
  b.step("Find the token");
  auto run = [&] {
    b.ifBelow(place, places, across * threads, [&] { body(row, place); });
  };
  like ? frame.ifUsed(like, row, run) : run();
  return frame.finish(family, Twine(rows) + "x" + Twine(places),
                      {rows * across, 1, 1}, threads);
}
