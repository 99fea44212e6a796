//===- Instrument.cpp - A kernel as a coroutine of the host ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Instrument.h"

#include "Machine/Machine.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "WgmmaUses.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace llvm;
using rlx::Access;
using rlx::EmulatedSite;
using rlx::Mailbox;
using rlx::Thread;

// What compiled code calls.

static void *allocateFrame(Mailbox *mailbox, uint64_t bytes) {
  auto &thread = static_cast<Thread &>(*mailbox);
  thread.frame.resize(divideCeil(bytes, sizeof(Thread::CacheLine)));
  return thread.frame.data();
}

static void *accessMemory(Mailbox *mailbox, uint64_t address, uint32_t site) {
  auto &thread = static_cast<Thread &>(*mailbox);
  thread.site = site;
  return thread.machine->access(thread, address, thread.getSite().access);
}

static void enterIntrinsic(Mailbox *mailbox, uint32_t site) {
  auto &thread = static_cast<Thread &>(*mailbox);
  thread.site = site;
  if (auto *run = thread.getSite().semantics.own)
    run(thread);
}

static void endThread(Mailbox *mailbox) {
  static_cast<Thread *>(mailbox)->state = Thread::State::Ended;
}

static bool isSharedSpace(unsigned space) {
  return space == rlx::gpu::sharedSpace ||
         space == NVPTXAS::ADDRESS_SPACE_SHARED_CLUSTER;
}

static std::optional<rlx::Semantics> findSemantics(StringRef name) {
  name.consume_front("llvm.");
  for (auto *find : {rlx::findRegisterSemantics, rlx::findBarrierSemantics,
                     rlx::findCopySemantics, rlx::findWgmmaSemantics})
    if (std::optional<rlx::Semantics> semantics = find(name))
      return semantics;
  return std::nullopt;
}

/// The host has the arithmetic of any target, and what touches only the stack.
static bool runsOnHost(const CallInst &call) {
  Intrinsic::ID id = call.getIntrinsicID();
  if (id == Intrinsic::fma || id == Intrinsic::fmuladd)
    return call.getType()->getScalarSizeInBits() != 16;
  return id != Intrinsic::not_intrinsic && !Intrinsic::isTargetIntrinsic(id) &&
         none_of(call.args(), [](Value *argument) {
           return argument->getType()->isPointerTy() &&
                  argument->getType()->getPointerAddressSpace() != 0;
         });
}

static Error readAttributes(const Function &kernel, rlx::KernelCode &code) {
  for (const Argument &argument : kernel.args()) {
    Attribute map = kernel.getAttributes().getParamAttr(argument.getArgNo(),
                                                        "rlx.tensor_map");
    code.tensorMaps.emplace_back();
    if (map.isValid())
      if (Error error = rlx::EmulatedMap::parse(map.getValueAsString())
                            .moveInto(code.tensorMaps.back()))
        return error;
  }
  auto get = [&](StringRef name) {
    return kernel.getFnAttribute(name).getValueAsString();
  };
  if (StringRef cluster = get("nvvm.cluster_dim"); !cluster.empty()) {
    cluster.consume_back(",1,1");
    if (!to_integer(cluster, code.clusterBlocks) || code.clusterBlocks == 0 ||
        code.clusterBlocks > 8)
      return createStringError("expected a cluster of 1 to 8 blocks along x");
  }
  to_integer(get("nvvm.maxnreg"), code.maxRegisters);
  to_integer(get("nvvm.maxntid").split(',').first, code.maxThreads);
  to_integer(get("nvvm.minctasm"), code.minBlocks);
  code.hasFnuz = get("target-cpu") == "gfx942";
  return Error::success();
}

namespace {
class Instrumenter {
public:
  Instrumenter(Module &module, rlx::KernelCode &code)
      : module(module), b(module.getContext()), code(code), sites(code.sites) {}
  Error run();

private:
  template <typename Result, typename... Parameters>
  Value *callHost(Result (*function)(Mailbox *, Parameters...),
                  ArrayRef<Value *> others = {});
  Constant *getAddress(uint64_t address, Type *type) {
    return ConstantExpr::getIntToPtr(b.getInt64(address), type);
  }
  void makeCoroutine(Function &kernel);
  void suspendBefore(Instruction *next);
  void rewriteAccess(Instruction &instruction);
  Error rewriteCall(CallInst &call);
  Error rewrite(Instruction &instruction);

  Module &module;
  IRBuilder<> b;
  rlx::KernelCode &code;
  std::vector<EmulatedSite> &sites;
  Function *start = nullptr;
  BasicBlock *suspended = nullptr;
  /// Found before the kernel's blocks are split.
  SmallPtrSet<const Instruction *, 4> unfenced;
};
} // namespace

template <typename Result, typename... Parameters>
Value *Instrumenter::callHost(Result (*function)(Mailbox *, Parameters...),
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

void Instrumenter::suspendBefore(Instruction *next) {
  BasicBlock *before = next->getParent();
  BasicBlock *after = before->splitBasicBlock(next);
  before->back().eraseFromParent();
  b.SetInsertPoint(before);
  Value *state = b.CreateIntrinsic(
      Intrinsic::coro_suspend,
      {ConstantTokenNone::get(b.getContext()), /*final=*/b.getFalse()});
  b.CreateSwitch(state, suspended)->addCase(b.getInt8(0), after);
  b.SetInsertPoint(next);
}

void Instrumenter::rewriteAccess(Instruction &instruction) {
  unsigned space = getLoadStoreAddressSpace(&instruction);
  if (space != rlx::gpu::globalSpace && !isSharedSpace(space))
    return;
  bool isStore = isa<StoreInst>(instruction);
  Access access{
      static_cast<uint32_t>(module.getDataLayout().getTypeStoreSize(
          getLoadStoreType(&instruction))),
      static_cast<uint32_t>(getLoadStoreAlignment(&instruction).value()),
      isSharedSpace(space), isStore};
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
  if (runsOnHost(call))
    return Error::success();
  std::optional<rlx::Semantics> semantics = findSemantics(name);
  if (!semantics)
    return createStringError("the emulator does not know " +
                             (call.isInlineAsm() ? "inline assembly" : name));

  // Slot 0 is the result's. Accumulators come and go as the first operand.
  bool hasAccumulators = name.starts_with("rlx.wgmma.");
  auto getSlot = [&](size_t slot) {
    return b.CreateConstGEP1_64(b.getInt8Ty(), start->getArg(0),
                                hasAccumulators && slot < 2
                                    ? offsetof(Mailbox, accumulators)
                                    : offsetof(Mailbox, mailbox) +
                                          slot * Mailbox::slotBytes);
  };
  auto getBytes = [&](Value *value) -> uint32_t {
    Type *type = value->getType();
    return type->isVoidTy()
               ? 0
               : module.getDataLayout().getTypeStoreSize(type).getFixedValue();
  };
  for (auto [index, argument] : enumerate(call.args())) {
    if (index + 1 >= Mailbox::slots ||
        getBytes(argument) > (hasAccumulators && index == 0
                                  ? sizeof(Mailbox::accumulators)
                                  : Mailbox::slotBytes))
      return createStringError("the operands of " + name +
                               " are too large for the emulator");
    b.CreateAlignedStore(argument, getSlot(index + 1),
                         Align(Mailbox::slotBytes));
  }
  callHost(enterIntrinsic, b.getInt32(sites.size()));
  sites.push_back({name.str(), {}, *semantics, getBytes(&call)});
  if (std::optional<rlx::WgmmaForm> form = rlx::WgmmaForm::parse(name)) {
    if (call.arg_size() != 4 || getBytes(&call) != form->columns * 2)
      return createStringError(name + " has the wrong type");
    form->lacksFence = unfenced.contains(&call);
    sites.back().wgmma = *form;
  }
  code.isDependent |= name == "llvm.nvvm.griddepcontrol.wait";
  code.hasClusterBarrier |= name.starts_with("llvm.nvvm.barrier.cluster.");
  if (semantics->suspends())
    suspendBefore(&call);
  if (!call.getType()->isVoidTy())
    call.replaceAllUsesWith(b.CreateAlignedLoad(call.getType(), getSlot(0),
                                                Align(Mailbox::slotBytes)));
  call.eraseFromParent();
  return Error::success();
}

Error Instrumenter::rewrite(Instruction &instruction) {
  b.SetInsertPoint(&instruction);
  if (auto *call = dyn_cast<CallInst>(&instruction))
    return rewriteCall(*call);
  // A block's own shared memory has the same addresses within its cluster.
  if (auto *cast = dyn_cast<AddrSpaceCastInst>(&instruction);
      cast && isSharedSpace(cast->getSrcAddressSpace()) &&
      isSharedSpace(cast->getDestAddressSpace()))
    return Error::success();
  if (isa<AtomicRMWInst, AtomicCmpXchgInst, AddrSpaceCastInst>(instruction))
    return createStringError("the emulator does not know " +
                             Twine(instruction.getOpcodeName()));
  if (isa<LoadInst, StoreInst>(instruction))
    rewriteAccess(instruction);
  if (isa<ReturnInst>(instruction)) {
    callHost(endThread);
    suspendBefore(&instruction);
    b.CreateUnreachable();
  }
  if (isa<ReturnInst, FenceInst>(instruction))
    instruction.eraseFromParent();
  return Error::success();
}

Error Instrumenter::run() {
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
    nextShared = alignTo(nextShared, global.getAlign().valueOrOne());
    global.replaceAllUsesWith(getAddress(nextShared, global.getType()));
    nextShared += alignTo(
        module.getDataLayout().getTypeAllocSize(global.getValueType()), 128);
    global.eraseFromParent();
  }

  Function &kernel = *kernels.begin();
  if (Error error = readAttributes(kernel, code))
    return error;
  unfenced = rlx::findUnfencedProducts(kernel);
  rlx::guardAccumulators(kernel);
  auto original = to_vector(make_pointer_range(instructions(kernel)));
  makeCoroutine(kernel);
  for (Instruction *instruction : original)
    if (Error error = rewrite(*instruction))
      return error;
  for (Function &function : make_early_inc_range(module))
    if (function.isDeclaration() && function.use_empty())
      function.eraseFromParent();
  return Error::success();
}

Error rlx::instrument(Module &module, KernelCode &code) {
  return Instrumenter(module, code).run();
}
