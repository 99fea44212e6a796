//===- SpecOrder.cpp - What happens before what in a spec -----------------===//
// SPDX-License-Identifier: Apache-2.0

// The loop is unrolled into a graph of turns. Program order lets one turn start
// after another; only a barrier or a handoff also shows it the other's stores.

#include "SpecOrder.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using Spec = KernelSpec;
using llvm::formatv;

namespace {
class Order {
public:
  Order(const Spec &spec, std::vector<SpecFault> &faults)
      : spec(spec), faults(faults), turns(spec.unroll()), nodes(turns.size()) {}
  void check();

private:
  struct Edge {
    size_t from;
    bool synchronizes;
    /// Unset for the order of a program.
    std::optional<size_t> handoff;
  };
  struct Node {
    std::vector<Edge> edges;
    /// The turns that come before it, and those of them whose stores it sees.
    llvm::BitVector after, sees;
  };

  const Spec::Operation &get(size_t turn) const {
    return spec.operations[turns[turn].operation];
  }
  void fail(const Twine &path, StringRef rule, const Twine &cause) {
    if (said.insert((path + rule).str()).second)
      faults.push_back({path.str(), rule, cause.str()});
  }
  void forEachUse(const Spec::Handoff &handoff,
                  llvm::function_ref<void(size_t, size_t)> use) const;
  void addEdges();
  bool close();
  bool isSeen(size_t earlier, size_t later) const;
  void checkAccess(size_t turn, const Spec::Access &access, bool isWrite,
                   const Twine &path);

  const Spec &spec;
  std::vector<SpecFault> &faults;
  std::vector<Spec::Turn> turns;
  std::vector<Node> nodes;
  llvm::StringSet<> said;
};
} // namespace

void Order::forEachUse(const Spec::Handoff &handoff,
                       llvm::function_ref<void(size_t, size_t)> use) const {
  auto findTurns = [&](StringRef id) {
    return llvm::filter_to_vector(llvm::seq(turns.size()), [&](size_t turn) {
      return get(turn).id == id;
    });
  };
  auto sources = findTurns(handoff.from), targets = findTurns(handoff.to);
  Spec::Phase from = get(sources[0]).phase, to = get(targets[0]).phase;
  // One turn for each iteration, or for each of two rounds of a repeat.
  size_t sourceRounds = std::min<int64_t>(get(sources[0]).repeats, 2),
         targetRounds = std::min<int64_t>(get(targets[0]).repeats, 2);
  size_t skipped =
      to == Spec::Phase::Mainloop ? handoff.lag * targetRounds : handoff.lag;
  if (from != to) {
    if (skipped < targets.size())
      use(sources.back(), targets[skipped]);
    return;
  }
  // If only one end repeats, its last round hands over, or its first receives.
  if (sourceRounds == targetRounds)
    sourceRounds = targetRounds = 1;
  for (size_t source = sourceRounds - 1, target = skipped;
       source < sources.size() && target < targets.size();
       source += sourceRounds, target += targetRounds)
    use(sources[source], targets[target]);
}

void Order::addEdges() {
  llvm::StringMap<size_t> last;
  for (size_t turn : llvm::seq(turns.size())) {
    const Spec::Role &role = spec.getRole(get(turn));
    for (StringRef predecessor :
         {StringRef(role.id), StringRef(role.getProgram())})
      if (auto found = last.find(predecessor); found != last.end())
        nodes[turn].edges.push_back(
            {found->second,
             get(found->second).kind == Spec::Operation::Kind::Barrier});
    last[role.id] = turn;
    if (!role.isAsync)
      last[role.getProgram()] = turn;
  }
  for (auto [index, handoff] : llvm::enumerate(spec.handoffs))
    if (handoff.via.empty())
      forEachUse(handoff, [&](size_t from, size_t to) {
        nodes[to].edges.push_back({from, !handoff.isPerThread, index});
      });
}

/// Fails if some turns can never start.
bool Order::close() {
  auto isDone = [&](size_t turn) { return !nodes[turn].after.empty(); };
  auto findWait = [&](const Node &node) {
    return llvm::find_if(node.edges,
                         [&](const Edge &edge) { return !isDone(edge.from); });
  };
  for (bool hasMoved = true; std::exchange(hasMoved, false);) {
    for (Node &node : nodes) {
      if (!node.after.empty() || findWait(node) != node.edges.end())
        continue;
      hasMoved = true;
      node.after.resize(turns.size());
      node.sees.resize(turns.size());
      for (const Edge &edge : node.edges) {
        (node.after |= nodes[edge.from].after).set(edge.from);
        node.sees |=
            edge.synchronizes ? nodes[edge.from].after : nodes[edge.from].sees;
        if (edge.synchronizes)
          node.sees.set(edge.from);
      }
    }
  }

  auto stuck = llvm::find_if_not(llvm::seq(turns.size()), isDone);
  if (*stuck == turns.size())
    return true;
  // Going back long enough ends within a cycle.
  size_t start = *stuck;
  for (size_t step = 0; step < turns.size(); ++step)
    start = findWait(nodes[start])->from;
  size_t turn = start;
  do {
    const Edge &edge = *findWait(nodes[turn]);
    if (edge.handoff)
      fail(formatv("handoffs[{0}]", *edge.handoff), "deadlock",
           formatv("'{0}' waits for '{1}', which cannot run until it has",
                   get(turn).id, get(edge.from).id));
    turn = edge.from;
  } while (turn != start);
  return false;
}

bool Order::isSeen(size_t earlier, size_t later) const {
  // An engine sees what it did itself, but the threads of a role do not.
  const Spec::Role &role = spec.getRole(get(later));
  bool isEngine = role.kind != Spec::Role::Kind::Warps &&
                  (role.issuedBy.empty() || role.isAsync);
  return (isEngine && get(earlier).role == role.id
              ? nodes[later].after
              : nodes[later].sees)[earlier];
}

void Order::checkAccess(size_t turn, const Spec::Access &access, bool isWrite,
                        const Twine &path) {
  bool isWritten = isWrite;
  for (size_t other : llvm::seq(turns.size())) {
    for (auto [accesses, writes] :
         {std::pair(&get(other).reads, false), {&get(other).writes, true}}) {
      for (const Spec::Access &own : *accesses) {
        if ((!writes && !isWrite) ||
            !spec.collide(access, turns[turn], own, turns[other]))
          continue;
        bool isSame = own.resource == access.resource;
        isWritten |= writes && isSame &&
                     (nodes[turn].after[other] || other == turn ||
                      (other < turn && !nodes[other].after[turn]));
        // The threads of one program are taken to write different parts.
        bool sharesWork = writes && isWrite && isSame &&
                          spec.getRole(get(other)).getProgram() ==
                              spec.getRole(get(turn)).getProgram();
        if (other < turn && !sharesWork && !isSeen(other, turn) &&
            !isSeen(turn, other))
          fail(path, "missing-barrier",
               formatv("no barrier or handoff lies between '{0}', which {1} "
                       "'{2}', and '{3}'",
                       get(other).id, writes ? "writes" : "reads", own.resource,
                       get(turn).id));
      }
    }
  }
  if (!isWritten)
    fail(path, "read-before-write",
         formatv("'{0}' reads '{1}' before anything writes it", get(turn).id,
                 access.resource));
}

void Order::check() {
  addEdges();
  if (!close())
    return;
  for (size_t turn : llvm::seq(turns.size()))
    for (auto [key, accesses] :
         {std::pair("reads", &get(turn).reads), {"writes", &get(turn).writes}})
      for (auto [index, access] : llvm::enumerate(*accesses))
        checkAccess(turn, access, accesses == &get(turn).writes,
                    formatv("operations[{0}].{1}[{2}]", turns[turn].operation,
                            key, index)
                        .str());

  for (auto [index, handoff] : llvm::enumerate(spec.handoffs))
    if (!handoff.via.empty())
      forEachUse(handoff, [&](size_t from, size_t to) {
        if (llvm::none_of(nodes[to].after.set_bits(), [&](size_t turn) {
              return get(turn).id == handoff.via &&
                     get(turn).kind == Spec::Operation::Kind::Barrier &&
                     nodes[turn].after[from];
            }))
          fail(formatv("handoffs[{0}].via", index), "missing-barrier",
               formatv("'{0}' is not a barrier between '{1}' and '{2}'",
                       handoff.via, handoff.from, handoff.to));
      });
}

void rlx::checkOrder(const KernelSpec &spec, std::vector<SpecFault> &faults) {
  Order(spec, faults).check();
}
