//===- RegionSearch.cpp - Finding regions that recur ----------------------===//
// SPDX-License-Identifier: Apache-2.0

// All occurrences of a shape grow together, one op at a time. Where they can go
// different ways, the shape is reported and the search branches. Following all
// branches would take exponential time, so each occurrence leads only one; the
// others still take it along, so that their counts are complete.

#include "RegionSearch.h"

#include "FastHash.h"
#include "Rlx/Dialect/Fusion.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"

using namespace rlx;

namespace {
struct Shape : Occurrences {
  /// The occurrences for whose sake this shape may branch.
  std::vector<bool> leads;
};

/// The occurrences that can take one step, and the op that each takes.
struct Branch {
  std::vector<std::pair<uint32_t, NodeId>> takers;
  /// How many different ops join, and how many of them no occurrence has yet.
  size_t distinct = 0;
  size_t fresh = 0;
};

class Search {
public:
  Search(const Dependences &dependences, size_t minCount,
         llvm::function_ref<void(Occurrences)> found)
      : dependences(dependences), minCount(minCount), found(found),
        grower(dependences), disjoint(dependences),
        marks(dependences.graph.size()) {}

  bool run();

private:
  std::vector<Shape> findSeeds() const;
  std::vector<Branch> findBranches(const Shape &shape);
  void expand(Shape shape, std::vector<Shape> &pending);
  bool report(const Shape &shape);
  bool isOverBudget() const {
    return grower.getWork() + disjoint.getWork() >
           getWorkBudget(dependences.graph);
  }

  const Dependences &dependences;
  size_t minCount;
  llvm::function_ref<void(Occurrences)> found;
  RegionGrower grower;
  RegionSet disjoint;
  llvm::DenseSet<uint64_t> seenShapes;
  /// For each node, the last set that it was put in.
  std::vector<uint32_t> marks;
  uint32_t lastMark = 0;
};
} // namespace

std::vector<Shape> Search::findSeeds() const {
  llvm::MapVector<uint64_t, Shape> byStep;
  for (NodeId node = 0; node < dependences.graph.size(); ++node) {
    FusionKind kind = dependences.getKind(node);
    if (kind == FusionKind::None || kind == FusionKind::View)
      continue;
    Shape &seed = byStep[grower.getFirstStep(node)];
    seed.width = 1;
    seed.nodes.push_back(node);
    seed.leads.push_back(true);
  }
  std::vector<Shape> seeds;
  for (Shape &seed : llvm::make_second_range(byStep))
    if (seed.size() >= minCount)
      seeds.push_back(std::move(seed));
  return seeds;
}

std::vector<Branch> Search::findBranches(const Shape &shape) {
  llvm::MapVector<uint64_t, Branch> byStep;
  SmallVector<RegionGrower::Extension> extensions;
  for (uint32_t index = 0; index < shape.size(); ++index) {
    grower.findExtensions(shape[index], extensions);
    for (auto [step, node] : extensions)
      byStep[step].takers.emplace_back(index, node);
  }

  uint32_t member = ++lastMark;
  for (NodeId node : shape.nodes)
    marks[node] = member;
  std::vector<Branch> branches;
  for (Branch &branch : llvm::make_second_range(byStep)) {
    uint32_t counted = ++lastMark;
    for (NodeId node : llvm::make_second_range(branch.takers)) {
      if (marks[node] == member) {
        ++branch.distinct;
      } else if (std::exchange(marks[node], counted) != counted) {
        ++branch.distinct;
        ++branch.fresh;
      }
    }
    if (branch.distinct >= minCount)
      branches.push_back(std::move(branch));
  }
  // An op that occurrences share makes them overlap, so it comes last.
  llvm::stable_sort(branches, [](const Branch &a, const Branch &b) {
    return std::tie(a.fresh, a.distinct) > std::tie(b.fresh, b.distinct);
  });
  return branches;
}

/// Returns whether the shape recurs often enough to be worth growing.
bool Search::report(const Shape &shape) {
  size_t kernels = llvm::count_if(shape[0], [&](NodeId node) {
    return dependences.getKind(node) != FusionKind::View;
  });
  if (kernels < 2)
    return true;
  Occurrences kept;
  disjoint.clear();
  for (size_t index = 0; index < shape.size(); ++index) {
    if (isOverBudget())
      return false;
    if (disjoint.overlaps(shape[index]))
      continue;
    SmallVector<NodeId> members = grower.finish(shape[index]);
    if (!disjoint.add(members))
      continue;
    kept.width = members.size();
    llvm::append_range(kept.nodes, members);
  }
  if (disjoint.size() < minCount)
    return false;
  found(std::move(kept));
  return true;
}

void Search::expand(Shape shape, std::vector<Shape> &pending) {
  // Seeds in one region reach the same sets of ops in different orders.
  uint64_t identity = mix(isAnchor(dependences.getKind(shape.nodes.front())));
  for (size_t index = 0; index < shape.size(); ++index) {
    uint64_t members = 0;
    for (NodeId node : shape[index])
      members += mix(node);
    identity += mix(members, shape.leads[index]);
  }
  // DenseSet reserves the two largest keys.
  if (!seenShapes.insert(identity >> 1).second)
    return;

  std::vector<Branch> branches = findBranches(shape);
  bool growsForFree = !branches.empty() && branches[0].fresh == shape.size();
  if (!growsForFree && !report(shape))
    return;

  size_t firstChild = pending.size();
  for (const Branch &branch : branches) {
    // The ends of a huge graph are not worth a pass over all of it.
    size_t leads = llvm::count_if(
        branch.takers, [&](auto taker) { return shape.leads[taker.first]; });
    if (1000 * leads < branch.takers.size())
      continue;
    Shape &child = pending.emplace_back();
    child.width = shape.width + 1;
    child.nodes.reserve(child.width * branch.takers.size());
    for (auto [index, node] : branch.takers) {
      llvm::append_range(child.nodes, shape[index]);
      child.nodes.push_back(node);
      child.leads.push_back(shape.leads[index]);
      shape.leads[index] = false;
    }
  }
  std::ranges::reverse(MutableArrayRef(pending).drop_front(firstChild));
}

bool Search::run() {
  std::vector<Shape> pending = findSeeds();
  std::ranges::reverse(pending);
  while (!pending.empty() && !isOverBudget()) {
    Shape shape = std::move(pending.back());
    pending.pop_back();
    expand(std::move(shape), pending);
  }
  return !isOverBudget();
}

bool rlx::searchRegions(const Dependences &dependences, size_t minCount,
                        llvm::function_ref<void(Occurrences)> found) {
  return Search(dependences, minCount, found).run();
}
