//===- Tool.cpp - How every tool starts and ends --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Tool.h"

#include "Rlx/Support/Files.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/WithColor.h"

#include <csignal>

using namespace rlx;

const char *rlx::getVersion() { return RLX_VERSION; }

void rlx::startTool() {
  llvm::cl::SetVersionPrinter([](llvm::raw_ostream &os) {
    os << "RLX " << getVersion() << ", with LLVM " LLVM_VERSION_STRING "\n";
  });
  // To ignore them would not last, since LLVM installs handlers of its own.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
}

int rlx::finishTool(StringRef name, Error error) {
  // First, so that the message comes after the output.
  Error unwritten = takeWriteError(llvm::outs(), "standard output");
  error = llvm::joinErrors(std::move(error), std::move(unwritten));
  bool hasFailed = static_cast<bool>(error);
  if (hasFailed)
    llvm::WithColor::error(llvm::errs(), name)
        << toString(std::move(error)) << '\n';
  hasFailed |=
      llvm::errorToBool(takeWriteError(llvm::errs(), "standard error"));
  return hasFailed ? EXIT_FAILURE : EXIT_SUCCESS;
}
