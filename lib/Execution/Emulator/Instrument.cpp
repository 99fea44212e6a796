//===- Instrument.cpp - A kernel as a coroutine of the host ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Instrument.h"

#include "Rlx/Dialect/RlxGpu.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using rlx::Access;
using rlx::EmulatedSite;
using rlx::Thread;

// What compiled code calls.

static void *allocateFrame(Thread *thread, uint64_t bytes) {
  thread->frame.resize(divideCeil(bytes, sizeof(Thread::CacheLine)));
  return thread->frame.data();
}

static void *accessMemory(Thread *thread, uint64_t address, uint32_t site) {
  thread->site = site;
  return thread->machine->access(*thread, address,
                                 thread->machine->sites[site].access);
}

static void enterIntrinsic(Thread *thread, uint32_t site) {
  thread->site = site;
  if (auto *run = thread->machine->sites[site].semantics.own)
    run(*thread);
}

static void endThread(Thread *thread) { thread->site.reset(); }

namespace {
class Instrumenter {
public:
  explicit Instrumenter(Module &module)
      : module(module), b(module.getContext()) {}
  Expected<std::vector<EmulatedSite>> run();

private:
  template <typename Result, typename... Parameters>
  Value *callHost(Result (*function)(Thread *, Parameters...),
                  ArrayRef<Value *> others = {});
  Constant *getAddress(uint64_t address, Type *type) {
    return ConstantExpr::getIntToPtr(b.getInt64(address), type);
  }
  void makeCoroutine(Function &kernel);
  void suspendBefore(Instruction *next, bool isFinal);
  void rewriteAccess(Instruction &instruction);
  Error rewriteCall(CallInst &call);
  Error rewrite(Instruction &instruction);

  Module &module;
  IRBuilder<> b;
  Function *start = nullptr;
  BasicBlock *suspended = nullptr;
  std::vector<EmulatedSite> sites;
};
} // namespace

template <typename Result, typename... Parameters>
Value *Instrumenter::callHost(Result (*function)(Thread *, Parameters...),
                              ArrayRef<Value *> others) {
  SmallVector<Value *> arguments{start->getArg(0)};
  append_range(arguments, others);
  auto types =
      map_to_vector(arguments, [](Value *value) { return value->getType(); });
  return b.CreateCall(
      FunctionType::get(std::is_void_v<Result> ? b.getVoidTy() : b.getPtrTy(),
                        types, false),
      getAddress(reinterpret_cast<uintptr_t>(function), b.getPtrTy()),
      arguments);
}

void Instrumenter::makeCoroutine(Function &kernel) {
  start = Function::Create(FunctionType::get(b.getPtrTy(), b.getPtrTy(), false),
                           Function::ExternalLinkage, "start", module);
  start->setPresplitCoroutine();
  start->splice(start->end(), &kernel);
  for (Argument &argument : kernel.args())
    argument.replaceAllUsesWith(getAddress(
        rlx::getBufferBase(argument.getArgNo()), argument.getType()));
  kernel.eraseFromParent();

  b.SetInsertPoint(start->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  Value *null = ConstantPointerNull::get(b.getPtrTy());
  Value *id =
      b.CreateIntrinsic(Intrinsic::coro_id, {b.getInt32(0), null, null, null});
  Value *size = b.CreateIntrinsic(Intrinsic::coro_size, b.getInt64Ty(), {});
  Value *handle = b.CreateIntrinsic(Intrinsic::coro_begin,
                                    {id, callHost(allocateFrame, size)});
  suspended = BasicBlock::Create(b.getContext(), "suspended", start);
  b.SetInsertPoint(suspended);
  b.CreateIntrinsic(
      Intrinsic::coro_end,
      {handle, b.getFalse(), ConstantTokenNone::get(b.getContext())});
  b.CreateRet(handle);

  auto *resume =
      Function::Create(FunctionType::get(b.getVoidTy(), b.getPtrTy(), false),
                       Function::ExternalLinkage, "resume", module);
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", resume));
  b.CreateIntrinsic(Intrinsic::coro_resume,
                    ArrayRef<Value *>{resume->getArg(0)});
  b.CreateRetVoid();
}

void Instrumenter::suspendBefore(Instruction *next, bool isFinal) {
  BasicBlock *before = next->getParent();
  BasicBlock *after = before->splitBasicBlock(next);
  before->back().eraseFromParent();
  b.SetInsertPoint(before);
  Value *state = b.CreateIntrinsic(
      Intrinsic::coro_suspend,
      {ConstantTokenNone::get(b.getContext()), b.getInt1(isFinal)});
  b.CreateSwitch(state, suspended)->addCase(b.getInt8(0), after);
  b.SetInsertPoint(next);
}

void Instrumenter::rewriteAccess(Instruction &instruction) {
  unsigned space = getLoadStoreAddressSpace(&instruction);
  if (space != rlx::gpu::globalSpace && space != rlx::gpu::sharedSpace)
    return;
  bool isStore = isa<StoreInst>(instruction);
  Access access{
      static_cast<uint32_t>(module.getDataLayout().getTypeStoreSize(
          getLoadStoreType(&instruction))),
      static_cast<uint32_t>(getLoadStoreAlignment(&instruction).value()),
      space == rlx::gpu::sharedSpace, isStore};
  Value *address = b.CreatePtrToInt(getLoadStorePointerOperand(&instruction),
                                    b.getInt64Ty());
  instruction.setOperand(
      isStore, callHost(accessMemory, {address, b.getInt32(sites.size())}));
  setLoadStoreAlignment(&instruction, Align(1));
  instruction.dropUnknownNonDebugMetadata();
  sites.push_back({isStore ? "store" : "load", access, {}});
}

Error Instrumenter::rewriteCall(CallInst &call) {
  StringRef name = call.getCalledOperand()->getName();
  Function *callee = call.getCalledFunction();
  // The host has the arithmetic of any target, and what touches only the stack.
  if (callee && callee->getIntrinsicID() != Intrinsic::not_intrinsic &&
      !callee->isTargetIntrinsic() && none_of(call.args(), [](Value *argument) {
        return argument->getType()->isPointerTy() &&
               argument->getType()->getPointerAddressSpace() != 0;
      }))
    return Error::success();
  std::optional<rlx::Semantics> semantics = rlx::findSemantics(name);
  if (!semantics)
    return createStringError("the emulator does not know " +
                             (call.isInlineAsm() ? "inline assembly" : name));

  auto getSlot = [&](size_t index) {
    return b.CreateConstGEP1_64(b.getInt8Ty(), start->getArg(0),
                                offsetof(Thread, mailbox) +
                                    index * Thread::slotBytes);
  };
  for (auto [index, argument] : enumerate(call.args()))
    b.CreateStore(argument, getSlot(index + 1));
  callHost(enterIntrinsic, b.getInt32(sites.size()));
  sites.push_back({name.str(), {}, *semantics});
  if (!semantics->own)
    suspendBefore(&call, /*isFinal=*/false);
  if (!call.getType()->isVoidTy())
    call.replaceAllUsesWith(b.CreateLoad(call.getType(), getSlot(0)));
  call.eraseFromParent();
  return Error::success();
}

Error Instrumenter::rewrite(Instruction &instruction) {
  b.SetInsertPoint(&instruction);
  if (auto *call = dyn_cast<CallInst>(&instruction))
    return rewriteCall(*call);
  if (isa<AtomicRMWInst, AtomicCmpXchgInst, AddrSpaceCastInst>(instruction))
    return createStringError("the emulator does not know " +
                             Twine(instruction.getOpcodeName()));
  if (isa<LoadInst, StoreInst>(instruction))
    rewriteAccess(instruction);
  if (isa<ReturnInst>(instruction)) {
    callHost(endThread);
    suspendBefore(&instruction, /*isFinal=*/true);
    b.CreateUnreachable();
  }
  if (isa<ReturnInst, FenceInst>(instruction))
    instruction.eraseFromParent();
  return Error::success();
}

Expected<std::vector<EmulatedSite>> Instrumenter::run() {
  auto kernels = make_filter_range(
      module, [](Function &function) { return !function.isDeclaration(); });
  if (!hasSingleElement(kernels) ||
      !all_of(kernels.begin()->args(), [](Argument &argument) {
        return argument.getType()->isPointerTy();
      }))
    return createStringError(
        "expected one function, which takes only pointers");
  uint64_t nextShared = rlx::sharedBase;
  for (GlobalVariable &global : make_early_inc_range(module.globals())) {
    if (global.getAddressSpace() != rlx::gpu::sharedSpace)
      continue;
    global.replaceAllUsesWith(getAddress(nextShared, global.getType()));
    nextShared += alignTo(
        module.getDataLayout().getTypeAllocSize(global.getValueType()), 128);
    global.eraseFromParent();
  }

  Function &kernel = *kernels.begin();
  auto original = to_vector(make_pointer_range(instructions(kernel)));
  makeCoroutine(kernel);
  for (Instruction *instruction : original)
    if (Error error = rewrite(*instruction))
      return error;
  for (Function &function : make_early_inc_range(module))
    if (function.isDeclaration() && function.use_empty())
      function.eraseFromParent();
  return std::move(sites);
}

Expected<std::vector<EmulatedSite>> rlx::instrument(Module &module) {
  return Instrumenter(module).run();
}
