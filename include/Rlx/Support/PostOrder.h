//===- PostOrder.h - Depth-first order without recursion ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_POSTORDER_H
#define RLX_SUPPORT_POSTORDER_H

#include <cstdint>
#include <iterator>
#include <vector>

namespace rlx {

/// Visits each of the nodes 0 to `size - 1` after those that `getInputs` lists
/// for it, except on a cycle, and otherwise in order. Unlike llvm::post_order,
/// it needs no single entry and no hash table.
template <typename GetInputs, typename Visit>
void visitInPostOrder(size_t size, GetInputs getInputs, Visit visit) {
  std::vector<bool> isSeen(size);
  // A node, and how many of its inputs have been entered.
  std::vector<std::pair<uint32_t, uint32_t>> stack;
  auto enter = [&](uint32_t node) {
    if (!isSeen[node])
      stack.emplace_back(node, 0);
    isSeen[node] = true;
  };
  for (uint32_t root = 0; root < size; ++root) {
    for (enter(root); !stack.empty();) {
      auto &[node, entered] = stack.back();
      auto &&inputs = getInputs(node);
      if (inputs.begin() + entered != inputs.end()) {
        enter(*(inputs.begin() + entered++));
        continue;
      }
      visit(node);
      stack.pop_back();
    }
  }
}

} // namespace rlx

#endif // RLX_SUPPORT_POSTORDER_H
