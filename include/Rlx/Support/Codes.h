//===- Codes.h - The values of narrow number formats ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_CODES_H
#define RLX_SUPPORT_CODES_H

#include "Rlx/Support/NumberFormat.h"

#include <vector>

namespace llvm {
struct fltSemantics;
} // namespace llvm

namespace rlx {

/// Null for an integer or a code book.
const llvm::fltSemantics *getSemantics(Element element);
/// Whether a code is an index into a table of values, as in NF4.
bool hasCodeBook(Element element);
/// Whether codes are integers or floats that follow each other, and of which a
/// word holds a whole number.
bool hasPlainCodes(Element element);

/// The value of each code of an element of at most 8 bits. An integer is in
/// two's complement.
std::vector<float> listCodeValues(Element element);
/// Returns the largest finite value.
double getLargestValue(Element element);

} // namespace rlx

#endif // RLX_SUPPORT_CODES_H
