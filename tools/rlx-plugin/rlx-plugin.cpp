//===- rlx-plugin.cpp - RLX inside another MLIR tool ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Tool.h"
#include "Rlx/Transforms/Passes.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "llvm/Config/llvm-config.h"

#include <cstdio>
#include <dlfcn.h>

/// MLIR compares only the number of its plugin API, which is 1 in every
/// release, so this returns another number to a host of the wrong version.
static uint32_t getApiVersion() {
  // The host's LLVM comes before ours in the global scope.
  auto *getVersion =
      reinterpret_cast<void (*)(unsigned *, unsigned *, unsigned *)>(
          dlsym(RTLD_DEFAULT, "LLVMGetVersion"));
  unsigned major = LLVM_VERSION_MAJOR;
  if (getVersion)
    getVersion(&major, nullptr, nullptr);
  if (major == LLVM_VERSION_MAJOR)
    return MLIR_PLUGIN_API_VERSION;
  std::fprintf(stderr,
               "error: RlxPlugin.so was built for LLVM %d, but this tool uses "
               "LLVM %u; load it into a tool of LLVM %d\n",
               LLVM_VERSION_MAJOR, major, LLVM_VERSION_MAJOR);
  return 0;
}

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {getApiVersion(), "rlx", rlx::getVersion(),
          [](mlir::DialectRegistry *registry) { rlx::registerRlx(*registry); }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {getApiVersion(), "rlx", rlx::getVersion(), [] {
            mlir::DialectRegistry unused;
            rlx::registerRlx(unused);
          }};
}
