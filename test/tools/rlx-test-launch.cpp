//===- rlx-test-launch.cpp - Emulates a kernel in LLVM IR -----------------===//
// SPDX-License-Identifier: Apache-2.0

// Runs a kernel on buffers, which are files and are written back. It prints the
// first buffer's loaded bytes, sectors and coalesced bytes, and bank conflicts.

#include "Execution/Emulator/Emulator.h"
#include "Execution/Emulator/WrittenBytes.h"
#include "Rlx/Catalog/Targets.h"
#include "Rlx/Support/Files.h"
#include "Rlx/Target/Emit.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

using namespace rlx;
namespace cl = llvm::cl;

static cl::opt<std::string> file(cl::Positional, cl::Required,
                                 cl::desc("FILE.ll"));
static cl::opt<std::string> device(cl::Positional, cl::Required,
                                   cl::desc("DEVICE"));
static cl::opt<std::string> optimisation(cl::Positional, cl::Required,
                                         cl::desc("none|stock|marked"));
static cl::opt<int> threads(cl::Positional, cl::Required, cl::desc("THREADS"));
static cl::list<std::string> paths(cl::Positional, cl::OneOrMore,
                                   cl::desc("BUFFER..."));
static cl::opt<int> blocks("blocks", cl::init(1), cl::desc("Blocks along x"));
static cl::opt<int> sharedBytes("shared", cl::desc("Bytes of shared memory"));
static cl::opt<bool> isReversed("reversed",
                                cl::desc("Run the last thread first"));
static cl::list<std::string>
    earlierFiles("after",
                 cl::desc("A kernel that runs earlier in the same graph"));

static const llvm::ExitOnError check("error: ");

static std::unique_ptr<EmulatedKernel> load(StringRef path,
                                            const TargetInfo &target) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic fault;
  std::unique_ptr<llvm::Module> module =
      llvm::parseIRFile(path, fault, context);
  if (!module)
    check(llvm::createStringError(fault.getMessage()));
  if (optimisation == "marked")
    markCollectives(*module);
  if (optimisation != "none")
    check(optimize(*module, target));
  std::string code;
  llvm::raw_string_ostream(code) << *module;
  return check(EmulatedKernel::create(
      code, target.warpSize, sharedBytes ? sharedBytes : target.sharedBytes));
}

int main(int argc, char **argv) {
  cl::ParseCommandLineOptions(argc, argv);
  TargetInfo target = check(getTargetInfo(check(loadDevice(device))));
  std::vector<std::unique_ptr<llvm::WritableMemoryBuffer>> buffers;
  WrittenBytes written;
  EmulatedLaunch launch{.grid = {blocks, 1, 1},
                        .threads = threads,
                        .isReversed = isReversed,
                        .written = &written};
  for (const std::string &path : paths) {
    buffers.push_back(check(
        llvm::errorOrToExpected(llvm::WritableMemoryBuffer::getFile(path))));
    launch.arguments.push_back(buffers.back()->getBuffer());
  }
  for (const std::string &earlier : earlierFiles) {
    check(load(earlier, target)->launch(launch));
    launch.followsKernel = true;
  }
  Counters counters = check(load(file, target)->launch(launch));
  for (auto [path, bytes] : llvm::zip(paths, launch.arguments))
    check(writeAtomically(path, {bytes.data(), bytes.size()}));
  llvm::outs() << counters.global[0].loadedBytes << ' '
               << counters.global[0].sectors << ' '
               << counters.global[0].coalescedBytes << ' '
               << counters.bankConflicts << '\n';
}
