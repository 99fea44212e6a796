//===- Fusions.cpp - What fusing would save -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Fusions.h"

#include "Rates.h"
#include "RegionSearch.h"
#include "Rlx/Analysis/Cost.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Support/PostOrder.h"

using namespace mlir;
using namespace rlx;

namespace {
struct Saving {
  double bytes = 0;
  int64_t launches = 0;
  bool lacksSizes = false;
};

class Appraiser {
public:
  Appraiser(const Dependences &dependences, const FusionPrices &prices);

  void add(Members members, Saving &saving) const;
  double getTimeUs(const Saving &saving) const {
    return getSavedUs(device, saving.bytes, saving.launches);
  }

private:
  double getSavedBytes(Members members) const;

  const Dependences &dependences;
  const Device &device;
  Extents extents;
  std::vector<bool> isSized;
};

struct Candidate {
  Occurrences regions;
  Saving saving;
  double savedUs;
};
} // namespace

Appraiser::Appraiser(const Dependences &dependences, const FusionPrices &prices)
    : dependences(dependences), device(prices.device), extents(prices.step),
      isSized(dependences.graph.size()) {
  for (NodeId node = 0; node < isSized.size(); ++node) {
    Operation *op = dependences.graph.getOp(node);
    if (!op || isa<NodeOp>(op))
      continue;
    bindResults(op, extents);
    isSized[node] = !findUnsizedType(op);
  }
}

double Appraiser::getSavedBytes(Members members) const {
  auto ops = llvm::map_to_vector(
      members, [&](NodeId node) { return dependences.graph.getOp(node); });
  auto isOutside = [&](Operation *op) { return !llvm::is_contained(ops, op); };
  double saved = 0;
  llvm::SmallMapVector<Value, double, 8> inputs;
  for (Operation *op : ops) {
    double own = 0;
    for (OpOperand &operand : op->getOpOperands()) {
      double bytes = getBytesRead(operand, extents);
      own += bytes;
      if (isOutside(operand.get().getDefiningOp()))
        inputs[operand.get()] = std::max(inputs[operand.get()], bytes);
    }
    for (OpResult result : op->getResults()) {
      double bytes = getBytesWritten(result, extents);
      own += bytes;
      saved -= leavesRegion(result, isOutside) ? bytes : 0;
    }
    saved += isFree(op, extents) ? 0 : own;
  }
  for (double bytes : llvm::make_second_range(inputs))
    saved -= bytes;
  return saved;
}

void Appraiser::add(Members members, Saving &saving) const {
  for (NodeId node : members)
    saving.launches += dependences.getKind(node) != FusionKind::View;
  --saving.launches;
  if (llvm::all_of(members, [&](NodeId node) { return isSized[node]; }))
    saving.bytes += getSavedBytes(members);
  else
    saving.lacksSizes = true;
}

static Fusion describe(const Candidate &candidate,
                       const Dependences &dependences) {
  const DataflowGraph &graph = dependences.graph;
  Members first = candidate.regions[0];
  Operation *example = graph.getOp(first.front());
  Fusion fusion{.location = example->getLoc(),
                .layer = getLayer(example),
                .count = std::ssize(candidate.regions),
                .savedBytes = candidate.saving.bytes,
                .savedLaunches = candidate.saving.launches,
                .savedUs = candidate.savedUs};
  for (NodeId node : first) {
    if (dependences.getKind(node) == FusionKind::View)
      continue;
    fusion.sites.push_back(nameSite(graph.getOp(node)));
    fusion.ops.push_back(graph.getLabel(node).text);
  }
  return fusion;
}

namespace {
/// The ops of the rows kept so far.
class Coverage {
public:
  explicit Coverage(size_t nodes) : rowsOf(nodes) {}

  /// Not all, since the first or last layer of a model often differs a little.
  bool coversNineTenths(const Occurrences &regions) const {
    size_t covered = 0;
    for (size_t index = 0; index < regions.size(); ++index)
      covered += covers(regions[index]);
    return 10 * covered >= 9 * regions.size();
  }

  void add(const Occurrences &regions) {
    for (NodeId node : regions.nodes)
      rowsOf[node].push_back(rows);
    ++rows;
  }

private:
  /// Whether one row has all of these ops.
  bool covers(Members members) const {
    return llvm::any_of(rowsOf[members.front()], [&](uint32_t row) {
      return llvm::all_of(members, [&](NodeId node) {
        return llvm::binary_search(rowsOf[node], row);
      });
    });
  }

  std::vector<SmallVector<uint32_t, 2>> rowsOf;
  uint32_t rows = 0;
};
} // namespace

Fusions rlx::mineFusions(const DataflowGraph &graph,
                         const MiningOptions &options,
                         const FusionPrices &prices) {
  Dependences dependences(graph);
  Appraiser appraiser(dependences, prices);
  std::vector<Candidate> candidates;
  Fusions fusions;
  bool isComplete =
      searchRegions(dependences, options.minCount, [&](Occurrences regions) {
        Saving saving;
        for (size_t index = 0; index < regions.size(); ++index)
          appraiser.add(regions[index], saving);
        candidates.push_back(
            {std::move(regions), saving, appraiser.getTimeUs(saving)});
      });
  if (!isComplete)
    fusions.search = Fusions::Search::CutShort;
  llvm::stable_sort(candidates, [](const Candidate &a, const Candidate &b) {
    return std::tuple(a.savedUs, a.regions.size(), a.regions.width) >
           std::tuple(b.savedUs, b.regions.size(), b.regions.width);
  });

  Coverage coverage(graph.size());
  for (const Candidate &candidate : candidates) {
    if (fusions.rows.size() == options.countKept(candidates.size()))
      break;
    if (coverage.coversNineTenths(candidate.regions))
      continue;
    coverage.add(candidate.regions);
    fusions.rows.push_back(describe(candidate, dependences));
    fusions.lacksSizes |= candidate.saving.lacksSizes;
  }
  return fusions;
}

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
  Appraiser appraiser(dependences, prices);
  std::vector<std::pair<double, SmallVector<NodeId>>> offers;
  bool isComplete =
      searchRegions(dependences, minCount, [&](const Occurrences &regions) {
        for (size_t index = 0; index < regions.size(); ++index) {
          Saving saving;
          appraiser.add(regions[index], saving);
          offers.emplace_back(appraiser.getTimeUs(saving), regions[index]);
        }
      });
  llvm::stable_sort(
      offers, [](const auto &a, const auto &b) { return a.first > b.first; });

  std::vector<bool> isTaken(graph.size());
  std::vector<Members> chosen;
  for (Members members : llvm::make_second_range(offers)) {
    if (llvm::any_of(members, [&](NodeId node) { return isTaken[node]; }))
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
