//===- WgmmaUses.cpp - Where the registers of wgmma flow ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "WgmmaUses.h"

#include "Machine/Kernel.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

static bool calls(const Value *value, StringRef prefix) {
  const auto *call = dyn_cast<CallInst>(value);
  return call && call->getCalledOperand()->getName().starts_with(prefix);
}

static bool isWgmma(const Value *value) { return calls(value, "rlx.wgmma.m"); }

static bool passesOn(const Value *value) {
  return isa<PHINode, FreezeInst>(value);
}

void rlx::guardAccumulators(Function &kernel) {
  SetVector<Instruction *> results;
  SmallPtrSet<Type *, 4> types;
  for (Instruction &instruction : instructions(kernel)) {
    if (isWgmma(&instruction))
      results.insert(&instruction);
    if (calls(&instruction, "rlx.wgmma."))
      types.insert(instruction.getType());
  }
  // On the host, poison is whatever a register held, which may be a token.
  for (Instruction &instruction : instructions(kernel))
    for (Use &operand : instruction.operands())
      if (isa<UndefValue>(operand) && types.contains(operand->getType()))
        operand.set(Constant::getAllOnesValue(operand->getType()));

  for (size_t next = 0; next < results.size(); ++next) {
    Instruction *result = results[next];
    for (User *user : to_vector(result->users())) {
      auto *instruction = cast<Instruction>(user);
      if (passesOn(user)) {
        results.insert(instruction);
      } else if (!calls(user, "rlx.wgmma.")) {
        IRBuilder<> b(instruction);
        b.CreateCall(kernel.getParent()->getOrInsertFunction(
                         accumulatorUse, b.getVoidTy(), b.getFloatTy()),
                     b.CreateExtractElement(result, uint64_t{0}));
      }
    }
  }
}

/// The instructions that compute the wgmma's registers, and do not just name
/// or regroup them.
static SmallPtrSet<const Value *, 8> findWrites(const CallInst &wgmma) {
  SetVector<const Value *> sources;
  sources.insert(wgmma.getArgOperand(0));
  if (wgmma.getArgOperand(1)->getType()->isVectorTy())
    sources.insert(wgmma.getArgOperand(1));
  SmallPtrSet<const Value *, 8> writes;
  for (size_t next = 0; next < sources.size(); ++next) {
    const auto *source = dyn_cast<Instruction>(sources[next]);
    if (!source || isWgmma(source))
      continue;
    if (isa<InsertElementInst>(source))
      sources.insert_range(drop_end(source->operand_values()));
    else if (isa<ExtractElementInst, ExtractValueInst>(source))
      sources.insert(source->getOperand(0));
    else if (passesOn(source) || isa<BitCastInst, ShuffleVectorInst>(source))
      sources.insert_range(source->operand_values());
    else
      writes.insert(source);
  }
  return writes;
}

static bool lacksFence(const CallInst &wgmma) {
  SmallPtrSet<const Value *, 8> writes = findWrites(wgmma);
  // Each walk goes back from one of these to the start of its block.
  SetVector<const Instruction *> starts;
  starts.insert(&wgmma);
  for (size_t next = 0; next < starts.size(); ++next) {
    const Instruction *at = starts[next];
    for (; at && !calls(at, "llvm.nvvm.wgmma.fence"); at = at->getPrevNode())
      if (writes.contains(at))
        return true;
    if (!at)
      for (const BasicBlock *block : predecessors(starts[next]->getParent()))
        starts.insert(block->getTerminator());
  }
  return false;
}

SmallPtrSet<const Instruction *, 4>
rlx::findUnfencedProducts(const Function &kernel) {
  SmallPtrSet<const Instruction *, 4> unfenced;
  for (const Instruction &instruction : instructions(kernel))
    if (isWgmma(&instruction) && lacksFence(cast<CallInst>(instruction)))
      unfenced.insert(&instruction);
  return unfenced;
}
