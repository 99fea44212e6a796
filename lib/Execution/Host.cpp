//===- Host.cpp - The CPU that runs compiled code -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Host.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;

Expected<orc::JITTargetMachineBuilder> rlx::findHost() {
  InitializeNativeTarget();
  InitializeNativeTargetAsmPrinter();
  auto host = orc::JITTargetMachineBuilder::detectHost();
  if (host && sys::Process::GetEnv("RLX_GENERIC_CPU") == "1")
    host->setCPU("").setFeatures("");
  return host;
}

// A CPU without bf16 instructions calls this even to select one of two bf16
// values, and libgcc has it only from version 13. In IR it has the calling
// convention of the back end, which C++ cannot spell portably.
void rlx::addRuntimeFunctions(Module &module) {
  IRBuilder<> b(module.getContext());
  Function *truncate = Function::Create(
      FunctionType::get(b.getBFloatTy(), b.getFloatTy(), /*isVarArg=*/false),
      Function::ExternalLinkage, "__truncsfbf2", module);
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", truncate));
  Value *number = truncate->getArg(0);
  Value *bits = b.CreateBitCast(number, b.getInt32Ty());
  // To nearest, ties to even.
  Value *odd = b.CreateAnd(b.CreateLShr(bits, 16), 1);
  Value *rounded = b.CreateAdd(bits, b.CreateAdd(odd, b.getInt32(0x7FFF)));
  Value *code = b.CreateSelect(b.CreateFCmpUNO(number, number),
                               b.getInt32(0x7FC0), b.CreateLShr(rounded, 16));
  b.CreateRet(
      b.CreateBitCast(b.CreateTrunc(code, b.getInt16Ty()), b.getBFloatTy()));
}
