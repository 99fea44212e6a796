//===- rlx-test-launch.cpp - Emulates a kernel in LLVM IR -----------------===//
// SPDX-License-Identifier: Apache-2.0

// Usage: rlx-test-launch FILE.ll DEVICE none|stock|marked THREADS BUFFER...
// Runs one block. The third argument says how the module is optimised, and the
// buffers are files, which are written back.

#include "Execution/Emulator/Emulator.h"
#include "Rlx/Catalog/Targets.h"
#include "Rlx/Support/Files.h"
#include "Rlx/Target/Emit.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

using namespace rlx;

int main(int argc, char **argv) {
  llvm::ExitOnError check("error: ");
  TargetInfo target = check(getTargetInfo(check(loadDevice(argv[2]))));
  llvm::LLVMContext context;
  llvm::SMDiagnostic fault;
  std::unique_ptr<llvm::Module> module =
      llvm::parseIRFile(argv[1], fault, context);
  if (!module)
    check(llvm::createStringError(fault.getMessage()));
  if (StringRef(argv[3]) == "marked")
    markCollectives(*module);
  if (StringRef(argv[3]) != "none")
    check(optimize(*module, target));

  ArrayRef<char *> paths = ArrayRef(argv, argc).drop_front(5);
  std::vector<std::unique_ptr<llvm::WritableMemoryBuffer>> buffers;
  EmulatedLaunch launch{{1, 1, 1}, std::stoi(argv[4])};
  for (const char *path : paths) {
    buffers.push_back(check(
        llvm::errorOrToExpected(llvm::WritableMemoryBuffer::getFile(path))));
    launch.arguments.push_back(buffers.back()->getBuffer());
  }
  std::string code;
  llvm::raw_string_ostream(code) << *module;
  auto kernel =
      check(EmulatedKernel::create(code, target.warpSize, target.sharedBytes));
  Counters counters = check(kernel->launch(launch));
  for (auto [path, bytes] : llvm::zip(paths, launch.arguments))
    check(writeAtomically(path, {bytes.data(), bytes.size()}));
  llvm::outs() << counters.global[0].loadedBytes << ' '
               << counters.global[0].sectors << ' '
               << counters.global[0].coalescedBytes << ' '
               << counters.bankConflicts << '\n';
}
