//===- Lld.cpp - The linker of AMD's code objects -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "lld/Common/Driver.h"
#include "llvm/Plugins/PassPlugin.h"

LLD_HAS_DRIVER(elf)

/// Debian's LLVM names this plugin for link-time optimisation, which we do not
/// use.
// NOLINTNEXTLINE(misc-use-internal-linkage)
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}

/// It runs as a process of its own, since lld has global state.
extern "C" int rlxLldMain(int argc, char **argv) {
  return lld::lldMain({argv, static_cast<size_t>(argc)}, llvm::outs(),
                      llvm::errs(), {{lld::Gnu, &lld::elf::link}})
      .retCode;
}
