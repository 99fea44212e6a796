//===- OtherLlvm.cpp - Makes a host claim LLVM 19 -------------------------===//
// SPDX-License-Identifier: Apache-2.0

// NOLINTNEXTLINE(readability-identifier-naming): a function of LLVM's C API.
extern "C" void LLVMGetVersion(unsigned *major, unsigned *, unsigned *) {
  *major = 19;
}
