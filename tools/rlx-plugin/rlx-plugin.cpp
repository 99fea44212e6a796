//===- rlx-plugin.cpp - RLX inside another MLIR tool ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Tool.h"
#include "Rlx/Transforms/Passes.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "llvm/Config/llvm-config.h"

#include <cstdio>
#include <dlfcn.h>

static void *findObject(void *code) {
  Dl_info object{};
  dladdr(code, &object);
  return object.dli_fbase;
}

/// MLIR compares only the number of its plugin API, which is 1 in every
/// release, so this returns another number to a host that cannot use us.
/// `loader` is the host's code that asks.
static uint32_t getApiVersion(void *loader) {
  // A host that exports no MLIR leaves us bound to a second copy.
  if (findObject(loader) !=
      findObject(reinterpret_cast<void *>(&mlir::DialectPlugin::load))) {
    std::fputs("error: RlxPlugin.so cannot be loaded into this tool, which "
               "keeps its MLIR to itself. Give the tool's output to rlx-opt, "
               "or call RLX through its C API, rlx-c/Rlx.h\n",
               stderr);
    return 0;
  }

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
               "LLVM %u; load it into a tool of LLVM %d, or call RLX through "
               "its C API, rlx-c/Rlx.h\n",
               LLVM_VERSION_MAJOR, major, LLVM_VERSION_MAJOR);
  return 0;
}

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {getApiVersion(__builtin_return_address(0)), "rlx", rlx::getVersion(),
          [](mlir::DialectRegistry *registry) { rlx::registerRlx(*registry); }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {getApiVersion(__builtin_return_address(0)), "rlx", rlx::getVersion(),
          [] {
            mlir::DialectRegistry unused;
            rlx::registerRlx(unused);
          }};
}
