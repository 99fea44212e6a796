//===- Characters.h - Any bytes, made fit to show -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_SUPPORT_CHARACTERS_H
#define RLX_LIB_SUPPORT_CHARACTERS_H

#include "Rlx/Support/LLVM.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <string>

namespace rlx {

/// With U+FFFD for the bytes that are not UTF-8.
std::string toUtf8(StringRef text);

/// The symbol that stands for a character below the space, such as U+241B.
std::string getControlPicture(char control);

/// Visits the characters of `text`, with stand-ins for those that XML forbids.
void forEachCharacter(StringRef text,
                      llvm::function_ref<void(StringRef)> visit);

/// Those characters as the content or a quoted attribute of an XML or HTML
/// element.
std::string escapeXml(StringRef text);

} // namespace rlx

#endif // RLX_LIB_SUPPORT_CHARACTERS_H
