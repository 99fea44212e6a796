//===- Motifs.cpp - Repeated chains ---------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Cones.h"

#include "llvm/ADT/StringMap.h"

#include <numeric>

using namespace rlx;

static StringRef coarsen(const Label &label) {
  if (label.role == Role::Activation)
    return "Activation";
  if (label.role == Role::Add || label.role == Role::Binary)
    return "Binary";
  return label.role == Role::Compare ? "Compare" : StringRef(label.text);
}

static constexpr NodeId noUser = -1;

/// For each node that has exactly one use, the user.
static std::vector<NodeId> findOnlyUsers(const DataflowGraph &graph) {
  std::vector<NodeId> users(graph.size(), noUser);
  std::vector<bool> isUsed(graph.size());
  for (NodeId node = 0; node < graph.size(); ++node) {
    for (ValueId operand : graph.getOperands(node)) {
      NodeId source = graph.getOwner(operand);
      users[source] = isUsed[source] ? noUser : node;
      isUsed[source] = true;
    }
  }
  return users;
}

namespace {
/// A node of a trie of label sequences, whose root is the first.
struct Chain {
  uint32_t prefix = 0;
  LabelId last = 0;
  uint32_t length = 0;
  uint32_t count = 0;
  std::array<NodeId, 4> sites;
};
} // namespace

static std::vector<Chain> countChains(const DataflowGraph &graph,
                                      int64_t maxLength) {
  // Each coarse label goes by the first label that has it.
  llvm::StringMap<LabelId> firsts;
  std::vector<LabelId> coarse;
  for (const Label &label : graph.getLabels())
    coarse.push_back(
        firsts.try_emplace(coarsen(label), coarse.size()).first->second);

  std::vector<NodeId> users = findOnlyUsers(graph);
  std::vector<Chain> chains(1);
  llvm::DenseMap<std::pair<uint32_t, LabelId>, uint32_t> longer;
  for (NodeId start = 0; start < graph.size(); ++start) {
    if (graph.getOperands(start).empty())
      continue;
    uint32_t current = 0;
    NodeId node = start;
    do {
      LabelId label = coarse[graph.getLabelId(node)];
      auto [entry, isNew] = longer.try_emplace({current, label}, chains.size());
      if (isNew)
        chains.push_back({current, label, chains[current].length + 1});
      current = entry->second;
      Chain &chain = chains[current];
      if (chain.count < chain.sites.size())
        chain.sites[chain.count] = start;
      ++chain.count;
      node = users[node];
    } while (node != noUser && node != start &&
             chains[current].length < maxLength);
  }
  return chains;
}

Ranking<Motif> rlx::mineMotifs(const DataflowGraph &graph,
                               const MiningOptions &options) {
  std::vector<Chain> chains = countChains(graph, options.maxDepth);
  std::vector<const Chain *> repeated;
  for (const Chain &chain : chains)
    if (chain.length >= std::max<int64_t>(options.minDepth, 2) &&
        chain.count >= options.minCount)
      repeated.push_back(&chain);

  auto getOps = [&](const Chain *chain) {
    SmallVector<StringRef> ops(chain->length);
    for (; chain->length != 0; chain = &chains[chain->prefix])
      ops[chain->length - 1] = coarsen(graph.getLabels()[chain->last]);
    return ops;
  };
  auto getRank = [](const Chain *chain) {
    return std::pair(int64_t{chain->count} * chain->length, chain->count);
  };
  Ranking<Motif> motifs{{}, std::ssize(repeated)};
  auto kept =
      MutableArrayRef(repeated).take_front(options.countKept(repeated.size()));
  std::partial_sort(repeated.data(), kept.end(),
                    repeated.data() + repeated.size(),
                    [&](const Chain *a, const Chain *b) {
                      return getRank(a) != getRank(b) ? getRank(a) > getRank(b)
                                                      : getOps(a) < getOps(b);
                    });
  for (const Chain *chain : kept) {
    SmallVector<StringRef> ops = getOps(chain);
    auto sites = ArrayRef(chain->sites).take_front(chain->count);
    motifs.rows.push_back({{ops.begin(), ops.end()},
                           chain->count,
                           getRank(chain).first,
                           {sites.begin(), sites.end()}});
  }
  return motifs;
}
