//===- Cones.cpp - Repeated cones -----------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Cones.h"

#include "Signatures.h"

using namespace rlx;

namespace {
/// The roots that have one signature at one depth.
struct Group {
  SignatureId signature;
  uint32_t depth;
  uint32_t count = 0;
  std::array<NodeId, 6> sites;
  int64_t score = 0;
};
} // namespace

static std::vector<Group> findGroups(const DataflowGraph &graph,
                                     const MiningOptions &options,
                                     Signatures &signatures) {
  // Only two depths are alive at once.
  std::vector<SignatureId> below(graph.getNumValues());
  for (ValueId value = 0; value < below.size(); ++value)
    below[value] = graph.getLabelId(value);
  std::vector<SignatureId> level = below;

  std::vector<Group> groups;
  std::vector<uint32_t> counts, groupOf;
  SmallVector<SignatureId> children;
  for (uint32_t depth = 1; depth <= options.maxDepth; ++depth) {
    std::swap(below, level);
    for (ValueId value = 0; value < level.size(); ++value) {
      ArrayRef<ValueId> operands = graph.getOperands(graph.getOwner(value));
      if (operands.empty())
        continue;
      children.clear();
      for (ValueId operand : operands)
        children.push_back(below[operand]);
      level[value] = signatures.intern(graph.getLabelId(value), children);
    }
    if (depth < options.minDepth)
      continue;

    ArrayRef<SignatureId> roots = ArrayRef(level).take_front(graph.size());
    counts.resize(signatures.size());
    // One more than an index; a signature is reported at its first depth only.
    groupOf.resize(signatures.size());
    for (SignatureId id : roots)
      ++counts[id];
    for (auto [node, id] : llvm::enumerate(roots)) {
      uint32_t count = std::exchange(counts[id], 0);
      if (count >= options.minCount && !groupOf[id] &&
          signatures.countOps(id) != 0) {
        groups.push_back({id, depth});
        groupOf[id] = groups.size();
      }
      if (!groupOf[id] || groups[groupOf[id] - 1].depth != depth)
        continue;
      Group &group = groups[groupOf[id] - 1];
      if (group.count < group.sites.size())
        group.sites[group.count] = node;
      ++group.count;
    }
    if (level == below)
      break;
  }
  return groups;
}

Ranking<Cone> rlx::mineCones(const DataflowGraph &graph,
                             const MiningOptions &options) {
  Signatures signatures(graph.getLabels());
  std::vector<Group> groups = findGroups(graph, options, signatures);
  for (Group &group : groups)
    group.score = static_cast<int64_t>(std::min<uint64_t>(
        llvm::SaturatingMultiplyAdd<uint64_t>(
            group.count, signatures.countOps(group.signature), group.count),
        INT64_MAX));

  auto kept =
      MutableArrayRef(groups).take_front(options.countKept(groups.size()));
  std::partial_sort(groups.data(), kept.end(), groups.data() + groups.size(),
                    [&](const Group &a, const Group &b) {
                      if (a.score != b.score || a.count != b.count)
                        return std::tie(a.score, a.count) >
                               std::tie(b.score, b.count);
                      return signatures.isBefore(a.signature, b.signature);
                    });

  // The characters beyond which the shared parts of a tree get names.
  constexpr uint64_t longestTree = 4096, longestBriefTree = 300;
  TreePrinter full(signatures, longestTree),
      brief(signatures, longestBriefTree);
  Ranking<Cone> cones{{}, std::ssize(groups)};
  for (const Group &group : kept) {
    auto sites = ArrayRef(group.sites).take_front(group.count);
    cones.rows.push_back({full.print(group.signature),
                          brief.print(group.signature),
                          group.depth,
                          group.count,
                          group.score,
                          {sites.begin(), sites.end()},
                          signatures.getHint(group.signature)});
  }
  return cones;
}
