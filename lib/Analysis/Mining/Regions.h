//===- Regions.h - Growing legal fused regions ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_MINING_REGIONS_H
#define RLX_LIB_ANALYSIS_MINING_REGIONS_H

#include "Dependences.h"

namespace rlx {

/// The ops of one fused region, in the order in which they joined it.
using Members = ArrayRef<NodeId>;

/// Bounds the search, and what one kernel is asked to hold in registers.
inline constexpr size_t largestRegion = 32;

/// The steps that a search of a graph may take: about a second, and more for a
/// large one.
inline uint64_t getWorkBudget(const DataflowGraph &graph) {
  return (uint64_t{1} << 27) + uint64_t{64} * graph.size();
}

/// Says which ops can join a legal region, so that it stays one.
class RegionGrower {
public:
  explicit RegionGrower(const Dependences &dependences);

  /// An op that can join. Two regions of one shape have the same shape again if
  /// ops join them with equal `step`s.
  struct Extension {
    uint64_t step;
    NodeId node;
  };
  /// At most one for each step. An anchor joins only as another's sibling.
  void findExtensions(Members members, llvm::SmallVectorImpl<Extension> &found);
  /// The step by which the op starts a region.
  uint64_t getFirstStep(NodeId node) const {
    return getStep({}, node).value_or(0);
  }

  /// Without the views that connect none of the others, in dataflow order.
  SmallVector<NodeId> finish(Members members) const;

  /// A measure of the time spent so far.
  uint64_t getWork() const { return work; }

private:
  std::optional<uint64_t> getStep(Members members, NodeId node) const;
  NodeId findEldestSibling(NodeId node) const;
  /// The users of the op's first operand.
  ArrayRef<Dependences::Edge> getFellowUsers(NodeId node) const;
  bool fitsAnchor(Members members, NodeId node) const;
  template <bool Forward>
  bool hasDetour(Members members, NodeId node);
  void sortByRank(MutableArrayRef<NodeId> nodes) const;

  const Dependences &dependences;
  /// Equal for ops of the same label and site.
  std::vector<uint32_t> classes;
  std::vector<bool> isWide;
  /// Equal for siblings.
  std::vector<NodeId> eldest;
  /// For each node, the last search that reached it and the last round that
  /// tried it.
  std::vector<uint32_t> visits, tried;
  uint32_t search = 0, rounds = 0;
  uint64_t work = 0;
};

/// Disjoint regions that can all be contracted without making a cycle.
class RegionSet {
public:
  explicit RegionSet(const Dependences &dependences);

  bool overlaps(Members members) const;
  /// Fails if the region overlaps another or would close a cycle. It is fastest
  /// if regions come in the order of the graph.
  bool add(Members members);
  void clear();
  uint64_t getWork() const { return work; }

  size_t size() const { return starts.size() - 1; }
  Members operator[](size_t index) const {
    return {nodes.data() + starts[index], starts[index + 1] - starts[index]};
  }
  std::optional<size_t> findRegion(NodeId node) const {
    return regionOf[node] ? std::optional(regionOf[node] - 1) : std::nullopt;
  }

private:
  bool closesCycle(Members members);

  const Dependences &dependences;
  std::vector<NodeId> nodes;
  std::vector<uint32_t> starts{0};
  /// One more than an index.
  std::vector<uint32_t> regionOf;
  std::vector<uint32_t> visits;
  uint32_t search = 0;
  uint32_t highestRank = 0;
  uint64_t work = 0;
};

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_MINING_REGIONS_H
