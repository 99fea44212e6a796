//===- BuiltinRules.h - The rules of the built-in families ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DISPATCH_BUILTINRULES_H
#define RLX_LIB_DISPATCH_BUILTINRULES_H

#include "Rlx/Dispatch/VariantRules.h"
#include "llvm/Support/MathExtras.h"

namespace rlx {

#define RLX_FAMILY(NAME) const VariantRules &get##NAME##Rules();
#include "Dispatch/Families.def"

/// Larger numbers break some rule anyway, and their products could overflow.
inline bool areModest(ArrayRef<int64_t> numbers) {
  return llvm::all_of(
      numbers, [](int64_t number) { return number >= 1 && number <= 1 << 16; });
}

/// What both the rules and the kernel reserve, for elements of so many bytes.
inline int64_t countStageBytes(BlockTile block, int64_t elementBytes) {
  return elementBytes * block.k * (block.m + block.n);
}

/// Why a kernel that takes `length` values of a weight's row at once, and
/// decodes them in pairs, cannot read this one; empty if it can.
std::string findPairObstacle(const Workload &workload, int64_t length);
/// Whether the matrix unit can multiply both operands as FP8, if it applies
/// their scales after each `length` values.
bool hasFp8Product(const Workload &workload, const TargetInfo &target,
                   int64_t length);
/// Whether either operand has several scales in a row.
bool hasGroups(const Workload &workload);
/// The parameters of a variant of `matmul_mma8`.
MmaChoice getFp8Tiles(const Choice &choice);
/// The values of a weight's row that each lane of `matmul_stream` loads at
/// once, and that a warp does.
int64_t getStreamPiece(const NumberFormat &weight, const TargetInfo &target);
int64_t getStreamSpan(const NumberFormat &weight, const TargetInfo &target);

/// The numbers of a token that matches the pattern.
std::optional<SmallVector<int64_t>> scanToken(StringRef token,
                                              StringRef pattern);

/// The patterns of the families that are not built in.
std::vector<StringRef> getAddedPatterns();
/// Lets a tool without a family's code handle its variants by name.
void registerPattern(StringRef pattern);

} // namespace rlx

#endif // RLX_LIB_DISPATCH_BUILTINRULES_H
