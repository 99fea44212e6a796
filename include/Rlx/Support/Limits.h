//===- Limits.h - Limits on input -----------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_LIMITS_H
#define RLX_SUPPORT_LIMITS_H

#include <cstdint>

/// Each is far above real use, and stated in docs/limits.md.
namespace rlx::limits {
inline constexpr int64_t fileBytes = int64_t{16} << 20;
inline constexpr int64_t nesting = 64;
/// Of the braces in one glob.
inline constexpr int64_t globExpansions = 256;
inline constexpr int64_t layers = 2048;
inline constexpr int64_t experts = 16384;
inline constexpr int64_t dimension = int64_t{1} << 24;
/// Keeps every byte count exact in a double.
inline constexpr int64_t weightElements = int64_t{1} << 48;
inline constexpr int64_t ranks = 1024;
/// Of a safetensors header or index.
inline constexpr int64_t tensorListBytes = int64_t{100} << 20;
inline constexpr int64_t dumpBytes = int64_t{256} << 20;
inline constexpr int64_t coneDepth = 1024;
/// In a larger graph, fusions are mined only on request.
inline constexpr int64_t nodesForFusions = 250000;
/// Of each list in the spec of a kernel, and of all its accesses.
inline constexpr int64_t specParts = 256;
inline constexpr int64_t specStages = 16;
inline constexpr int64_t rows = int64_t{1} << 24;
inline constexpr int64_t context = int64_t{1} << 30;
} // namespace rlx::limits

#endif // RLX_SUPPORT_LIMITS_H
