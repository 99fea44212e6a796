//===- Regions.cpp - Growing legal fused regions --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Regions.h"

#include "FastHash.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxDialect.h"

using namespace mlir;
using namespace rlx;
using Edge = Dependences::Edge;

/// A value may have a million users, of which no region could take many.
static constexpr size_t mostEdges = 2 * largestRegion;

RegionGrower::RegionGrower(const Dependences &dependences)
    : dependences(dependences), classes(dependences.graph.size()),
      isWide(classes.size()), eldest(classes.size()), visits(classes.size()),
      tried(classes.size()) {
  llvm::DenseMap<std::pair<LabelId, Attribute>, uint32_t> known;
  for (NodeId node = 0; node < classes.size(); ++node) {
    if (dependences.getKind(node) == FusionKind::None)
      continue;
    Operation *op = dependences.graph.getOp(node);
    SiteAttr site = getSite(op);
    classes[node] = known
                        .try_emplace({dependences.graph.getLabelId(node),
                                      site ? site.getName() : nullptr},
                                     known.size())
                        .first->second;
    isWide[node] = dependences.getKind(node) == FusionKind::RowReduction &&
                   needsWholeRows(op);
    eldest[node] = findEldestSibling(node);
  }
}

NodeId RegionGrower::findEldestSibling(NodeId node) const {
  if (dependences.getKind(node) != FusionKind::Contraction)
    return node;
  Operation *op = dependences.graph.getOp(node);
  for (const Edge &edge : getFellowUsers(node)) {
    if (edge.node >= node)
      break;
    Operation *other = dependences.graph.getOp(edge.node);
    if (eldest[edge.node] == edge.node &&
        dependences.getKind(edge.node) == FusionKind::Contraction &&
        other->getBlock() == op->getBlock() && areSiblings(other, op))
      return edge.node;
  }
  return node;
}

ArrayRef<Edge> RegionGrower::getFellowUsers(NodeId node) const {
  return dependences.getUsers(dependences.getInputs(node).front().node)
      .take_front(mostEdges);
}

/// Sums a term for each edge to a member and for each input shared with one, so
/// that the order of commutative operands is lost. Whatever else feeds the op
/// is a wildcard. Unset if an edge cannot lie within a region.
std::optional<uint64_t> RegionGrower::getStep(Members members,
                                              NodeId node) const {
  enum Term : uint8_t { Reads, Feeds, Shares, Repeats };
  const DataflowGraph &graph = dependences.graph;
  uint64_t step = mix(classes[node]);
  for (auto [index, member] : llvm::enumerate(members)) {
    for (const Edge &edge : dependences.getInputs(member)) {
      if (edge.node != node)
        continue;
      if (!edge.isByRow)
        return std::nullopt;
      step += mix(Feeds, index, edge.slot, graph.getLabelId(edge.value));
    }
  }

  ArrayRef<Edge> inputs = dependences.getInputs(node);
  for (auto [position, edge] : llvm::enumerate(inputs)) {
    if (const NodeId *source = llvm::find(members, edge.node);
        source != members.end()) {
      if (!edge.isByRow)
        return std::nullopt;
      step += mix(Reads, source - members.begin(), edge.slot,
                  graph.getLabelId(edge.value));
      continue;
    }
    if (!edge.isByRow || graph.getLabel(edge.value).role == Role::Constant)
      continue;
    auto isSame = [&](const Edge &other) {
      return other.isByRow && other.value == edge.value;
    };
    if (llvm::any_of(inputs.take_front(position).take_back(largestRegion),
                     isSame))
      step += mix(Repeats, edge.slot);
    for (auto [index, member] : llvm::enumerate(members))
      for (const Edge &other : dependences.getInputs(member))
        if (isSame(other))
          step += mix(Shares, index, edge.slot, other.slot);
  }
  return step;
}

void RegionGrower::sortByRank(MutableArrayRef<NodeId> nodes) const {
  llvm::sort(nodes, [&](NodeId a, NodeId b) {
    return dependences.getRank(a) < dependences.getRank(b);
  });
}

/// Whether neither a second anchor nor a long reduction would follow an anchor.
bool RegionGrower::fitsAnchor(Members members, NodeId node) const {
  auto mustPrecedeAnchor = [&](NodeId op) {
    return isWide[op] || isAnchor(dependences.getKind(op));
  };
  auto readsAny = [&](NodeId op, Members sources) {
    return llvm::any_of(dependences.getInputs(op), [&](const Edge &edge) {
      return llvm::is_contained(sources, edge.node);
    });
  };
  // An anchor is what starts a region that has any.
  if (!isAnchor(dependences.getKind(members.front())) ||
      (!mustPrecedeAnchor(node) &&
       llvm::none_of(members.drop_front(), mustPrecedeAnchor)))
    return true;
  // Nor can an op pass on an anchor's result that it does not get.
  if (!isAnchor(dependences.getKind(node)) && !readsAny(node, members))
    return true;

  SmallVector<NodeId, largestRegion> all(members), tiled;
  all.push_back(node);
  sortByRank(all);
  for (NodeId member : all) {
    bool followsAnchor = readsAny(member, tiled);
    if (followsAnchor && mustPrecedeAnchor(member))
      return false;
    if (followsAnchor || isAnchor(dependences.getKind(member)))
      tiled.push_back(member);
  }
  return true;
}

/// Whether a path leads from `node` to a member, or back, through other ops.
template <bool Forward>
bool RegionGrower::hasDetour(Members members, NodeId node) {
  auto getProgress = [&](NodeId other) {
    return (Forward ? 1 : -1) * int64_t{dependences.getRank(other)};
  };
  int64_t limit = getProgress(node);
  for (NodeId member : members)
    limit = std::max(limit, getProgress(member));
  if (limit == getProgress(node))
    return false;
  ++search;
  for (SmallVector<NodeId> pending{node}; !pending.empty();) {
    NodeId current = pending.pop_back_val();
    for (const Edge &edge : Forward ? dependences.getUsers(current)
                                    : dependences.getInputs(current)) {
      ++work;
      if (getProgress(edge.node) > limit)
        continue;
      if (!llvm::is_contained(members, edge.node)) {
        if (std::exchange(visits[edge.node], search) != search)
          pending.push_back(edge.node);
      } else if (current != node) {
        return true;
      }
    }
  }
  return false;
}

void RegionGrower::findExtensions(Members members,
                                  llvm::SmallVectorImpl<Extension> &found) {
  found.clear();
  if (members.size() == largestRegion)
    return;
  uint32_t round = ++rounds;
  for (NodeId member : members)
    tried[member] = round;
  auto consider = [&](NodeId node) {
    FusionKind kind = dependences.getKind(node);
    if (kind == FusionKind::None ||
        (isAnchor(kind) && eldest[node] != eldest[members.front()]) ||
        std::exchange(tried[node], round) == round)
      return;
    work += members.size();
    std::optional<uint64_t> step = getStep(members, node);
    if (step &&
        llvm::none_of(found,
                      [&](Extension other) { return other.step == step; }) &&
        !hasDetour<true>(members, node) && !hasDetour<false>(members, node) &&
        fitsAnchor(members, node))
      found.push_back({*step, node});
  };

  for (NodeId member : members)
    for (ArrayRef<Edge> edges :
         {dependences.getUsers(member), dependences.getInputs(member)})
      for (const Edge &edge : edges.take_front(mostEdges))
        if (edge.isByRow && edge.isLocal)
          consider(edge.node);

  NodeId first = members.front();
  if (dependences.getKind(first) != FusionKind::Contraction)
    return;
  for (const Edge &edge : getFellowUsers(first))
    if (dependences.getKind(edge.node) == FusionKind::Contraction)
      consider(edge.node);
}

SmallVector<NodeId> RegionGrower::finish(Members members) const {
  SmallVector<NodeId> kept(members);
  auto touchesNone = [&](ArrayRef<Edge> edges) {
    return llvm::none_of(edges, [&](const Edge &edge) {
      return llvm::is_contained(kept, edge.node);
    });
  };
  auto isLoose = [&](NodeId node) {
    return dependences.getKind(node) == FusionKind::View &&
           (touchesNone(dependences.getInputs(node)) ||
            touchesNone(dependences.getUsers(node)));
  };
  for (NodeId *loose = llvm::find_if(kept, isLoose); loose != kept.end();
       loose = llvm::find_if(kept, isLoose))
    kept.erase(loose);
  sortByRank(kept);
  return kept;
}

RegionSet::RegionSet(const Dependences &dependences)
    : dependences(dependences), regionOf(dependences.graph.size()),
      visits(regionOf.size()) {}

bool RegionSet::overlaps(Members members) const {
  return llvm::any_of(members, [&](NodeId node) { return regionOf[node]; });
}

bool RegionSet::closesCycle(Members members) {
  // A path can go back only within a region, and none lies beyond this rank.
  uint32_t limit = highestRank;
  for (NodeId member : members)
    limit = std::max(limit, dependences.getRank(member));
  ++search;
  for (SmallVector<NodeId> pending(members); !pending.empty();) {
    NodeId current = pending.pop_back_val();
    bool isOutside = visits[current] == search;
    for (const Edge &edge : dependences.getUsers(current)) {
      ++work;
      if (dependences.getRank(edge.node) > limit || visits[edge.node] == search)
        continue;
      if (llvm::is_contained(members, edge.node)) {
        if (isOutside)
          return true;
        continue;
      }
      std::optional<size_t> region = findRegion(edge.node);
      for (NodeId reached : region ? (*this)[*region] : Members(edge.node)) {
        visits[reached] = search;
        pending.push_back(reached);
      }
    }
  }
  return false;
}

bool RegionSet::add(Members members) {
  if (overlaps(members) || closesCycle(members))
    return false;
  llvm::append_range(nodes, members);
  starts.push_back(nodes.size());
  for (NodeId member : members) {
    regionOf[member] = size();
    highestRank = std::max(highestRank, dependences.getRank(member));
  }
  return true;
}

void RegionSet::clear() {
  for (NodeId node : nodes)
    regionOf[node] = 0;
  nodes.clear();
  starts.resize(1);
  highestRank = 0;
}
