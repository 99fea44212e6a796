//===- Invocation.cpp - One run of a pipeline -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Invocation.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace rlx;

static thread_local Invocation *entered = nullptr;

Invocation &Invocation::getCurrent() {
  static Invocation ofProcess;
  return entered ? *entered : ofProcess;
}

void Invocation::enter(llvm::function_ref<void()> action) {
  llvm::SaveAndRestore restore(entered, this);
  action();
}
