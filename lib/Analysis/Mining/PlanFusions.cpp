//===- PlanFusions.cpp - Choosing regions, and ordering their ops ---------===//
// SPDX-License-Identifier: Apache-2.0

#include "RegionSearch.h"
#include "Rlx/Support/PostOrder.h"
#include "SavingsEstimator.h"
#include "llvm/Support/Debug.h"

#define DEBUG_TYPE "rlx-fuse"

using namespace mlir;
using namespace rlx;

/// Each region stands where its first op stood, after all that it needs.
static FusionPlan schedule(const Dependences &dependences,
                           const RegionSet &regions) {
  const DataflowGraph &graph = dependences.graph;
  FusionPlan plan;
  llvm::SmallPtrSet<Block *, 4> blocks;
  // A region's first op waits for the inputs of all, and the others for it.
  std::vector<SmallVector<NodeId, 2>> waits(graph.size());
  auto getLeader = [&](NodeId node) {
    std::optional<size_t> region = regions.findRegion(node);
    return region ? regions[*region].front() : node;
  };
  // Where values are used before they are defined, any order will do.
  llvm::SmallPtrSet<Block *, 4> unordered;
  auto getBlock = [&](NodeId node) {
    return graph.getOp(node) ? graph.getOp(node)->getBlock() : nullptr;
  };
  for (NodeId node = 0; node < graph.size(); ++node) {
    for (const Dependences::Edge &edge : dependences.getInputs(node)) {
      if (getBlock(edge.node) != getBlock(node))
        continue;
      waits[getLeader(node)].push_back(getLeader(edge.node));
      if (edge.node >= node)
        unordered.insert(getBlock(node));
    }
  }
  for (NodeId node = 0; node < graph.size(); ++node)
    if (unordered.contains(getBlock(node)))
      waits[node].clear();
  for (size_t index = 0; index < regions.size(); ++index) {
    plan.regions.push_back(llvm::map_to_vector(
        regions[index], [&](NodeId node) { return graph.getOp(node); }));
    blocks.insert(plan.regions.back().front()->getBlock());
  }

  visitInPostOrder(
      graph.size(), [&](NodeId node) { return ArrayRef(waits[node]); },
      [&](NodeId node) {
        Operation *op = graph.getOp(node);
        if (!op || !blocks.contains(op->getBlock()) || getLeader(node) != node)
          return;
        if (std::optional<size_t> region = regions.findRegion(node))
          llvm::append_range(plan.order, plan.regions[*region]);
        else
          plan.order.push_back(op);
      });
  return plan;
}

FusionPlan rlx::planFusions(const DataflowGraph &graph, int64_t minCount,
                            const FusionPrices &prices) {
  Dependences dependences(graph);
  SavingsEstimator estimator(dependences, prices);
  std::vector<std::pair<double, SmallVector<NodeId>>> offers;
  bool isComplete =
      searchRegions(dependences, minCount, [&](const Occurrences &regions) {
        for (size_t index = 0; index < regions.size(); ++index) {
          Saving saving;
          estimator.add(regions[index], saving);
          offers.emplace_back(estimator.getTimeUs(saving), regions[index]);
        }
      });
  llvm::stable_sort(
      offers, [](const auto &a, const auto &b) { return a.first > b.first; });

  std::vector<bool> isTaken(graph.size());
  std::vector<Members> chosen;
  for (const auto &[savedUs, members] : offers) {
    bool overlaps =
        llvm::any_of(members, [&](NodeId node) { return isTaken[node]; });
    LLVM_DEBUG({
      llvm::dbgs() << (overlaps ? "overlaps:" : "chosen:");
      for (NodeId node : members)
        llvm::dbgs() << ' ' << graph.getOp(node)->getName();
      llvm::dbgs() << llvm::formatv(", which saves {0:F2} us\n", savedUs);
    });
    if (overlaps)
      continue;
    for (NodeId node : members)
      isTaken[node] = true;
    chosen.push_back(members);
  }
  llvm::sort(chosen, [&](Members a, Members b) {
    return dependences.getRank(a.front()) < dependences.getRank(b.front());
  });
  RegionSet regions(dependences);
  for (Members members : chosen)
    if (regions.getWork() <= getWorkBudget(graph))
      regions.add(members);
  FusionPlan plan = schedule(dependences, regions);
  plan.isComplete = isComplete && regions.getWork() <= getWorkBudget(graph);
  return plan;
}
