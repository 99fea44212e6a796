//===- LLVM.h - LLVM names used unqualified -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_LLVM_H
#define RLX_SUPPORT_LLVM_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/Error.h"

namespace rlx {
using llvm::ArrayRef;
using llvm::Error;
using llvm::Expected;
using llvm::MutableArrayRef;
using llvm::SmallVector;
using llvm::StringLiteral;
using llvm::StringRef;
using llvm::Twine;
} // namespace rlx

#endif // RLX_SUPPORT_LLVM_H
