//===- GuessLandmarks.cpp - Heavy kernels that no rule names --------------===//
// SPDX-License-Identifier: Apache-2.0

// The trace is walked beside the model's order. Where an unknown name first
// appears, the walk forks: the name is the landmark that is due, or is none.
// It must stay so for the whole trace, so a wrong fork soon ends.

#include "GuessLandmarks.h"

using namespace rlx;

static constexpr size_t mostUnknown = 12;

std::set<StringRef> rlx::getLandmarkKinds(const LaunchOrder &order) {
  std::set<StringRef> kinds;
  for (const LaunchOrder::Landmark &landmark : order.landmarks)
    kinds.insert(landmark.op);
  return kinds;
}

SmallVector<StringRef, 2>
rlx::getLandmarkOps(const NameRule *rule, const std::set<StringRef> &kinds) {
  auto isLandmark = [&](StringRef op) { return kinds.contains(op); };
  if (!rule || rule->isExtra || llvm::none_of(rule->ops, isLandmark))
    return {};
  SmallVector<StringRef, 2> ops{*llvm::find_if(rule->ops, isLandmark)};
  llvm::copy_if(rule->fuses, std::back_inserter(ops), isLandmark);
  return ops;
}

SmallVector<uint32_t> rlx::findHeaviestUnknown(const Trace &trace,
                                               RulesByName rules) {
  SmallVector<uint32_t> names;
  for (uint32_t name : llvm::seq<uint32_t>(rules.size()))
    if (!rules[name])
      names.push_back(name);
  llvm::stable_sort(names, [&](uint32_t a, uint32_t b) {
    return trace.totals[a].total > trace.totals[b].total;
  });
  names.truncate(std::min(names.size(), mostUnknown));
  return names;
}

namespace {
/// For each unknown name, an index into the roles.
using Choices = std::array<uint8_t, mostUnknown>;

/// What a kernel may be.
struct Role {
  SmallVector<StringRef, 2> ops;
  const NameRule *rule = nullptr;
};
/// The first two roles are no landmarks.
constexpr uint8_t undecided = 0, small = 1;

/// A kernel whose role is known, or else its index among the unknown names.
struct Token {
  uint8_t role, unknown;
};

struct Walk {
  size_t token, landmark = 0, steps = 0, strays = 0;
  Choices choices{};
  /// Bits for the names that this step has used, and for those of them that it
  /// has used at only one layer of many.
  uint16_t used = 0, lone = 0;
};

class Guesser {
public:
  Guesser(const Trace &trace, RulesByName rules, size_t first,
          const StepPlan &plan, const std::set<StringRef> &kinds);
  void search(const LaunchOrder &order);
  std::vector<std::vector<const NameRule *>> takeGuesses() const;

private:
  bool advance(Walk &walk, const LaunchOrder &order);

  static constexpr size_t mostGuesses = 64, mostStrays = 2;
  RulesByName rules;
  const StepPlan &plan;
  SmallVector<uint32_t> unknown;
  SmallVector<Role> roles{{}, {}};
  std::vector<Token> tokens;
  std::vector<Walk> forks;
  std::set<Choices> found;
};
} // namespace

Guesser::Guesser(const Trace &trace, RulesByName rules, size_t first,
                 const StepPlan &plan, const std::set<StringRef> &kinds)
    : rules(rules), plan(plan), unknown(findHeaviestUnknown(trace, rules)) {
  auto findRole = [&](ArrayRef<StringRef> ops) -> size_t {
    return llvm::find_if(
               roles, [&](const Role &role) { return ops.equals(role.ops); }) -
           roles.begin();
  };
  // The last rule for an op is its most general one.
  for (const NameRule &rule : llvm::reverse(plan.library.nameRules))
    if (auto ops = getLandmarkOps(&rule, kinds);
        findRole(ops) == roles.size() && roles.size() < UINT8_MAX)
      roles.push_back({ops, &rule});

  std::vector<std::optional<Token>> byName(rules.size());
  for (auto [name, rule] : llvm::enumerate(rules))
    if (size_t role = findRole(getLandmarkOps(rule, kinds));
        role != undecided && role < roles.size())
      byName[name] = Token{static_cast<uint8_t>(role), 0};
  for (auto [index, name] : llvm::enumerate(unknown))
    byName[name] = Token{undecided, static_cast<uint8_t>(index)};
  for (const TraceEvent &event : ArrayRef(trace.events).drop_front(first))
    if (byName[event.name])
      tokens.push_back(*byName[event.name]);
  // Unknown names alone would fit some model by chance.
  if (unknown.empty() ||
      llvm::all_of(tokens, [](Token token) { return token.role == undecided; }))
    tokens.clear();
}

/// Takes one token. False if the walk ends there.
bool Guesser::advance(Walk &walk, const LaunchOrder &order) {
  Token token = tokens[walk.token];
  bool isGuess = token.role == undecided;
  uint8_t role = isGuess ? walk.choices[token.unknown] : token.role;
  StringRef due = order.landmarks[walk.landmark].op;
  if (role == undecided) {
    for (auto [index, other] : llvm::enumerate(roles))
      if (!other.ops.empty() && other.ops.front() == due)
        forks.emplace_back(walk).choices[token.unknown] = index;
    role = walk.choices[token.unknown] = small;
  }
  ++walk.token;
  if (!isGuess && walk.landmark == 0 && walk.steps &&
      walk.strays < mostStrays && roles[role].ops.front() == "rlx.linear")
    ++forks.emplace_back(walk).strays;

  for (StringRef op : roles[role].ops) {
    const LaunchOrder::Landmark &landmark = order.landmarks[walk.landmark];
    if (op != landmark.op)
      return false;
    if (isGuess) {
      uint16_t bit = 1 << token.unknown;
      bool isRepeated = plan.ops[landmark.ops.front()].row->count > 1;
      walk.lone =
          isRepeated && !(walk.used & bit) ? walk.lone | bit : walk.lone & ~bit;
      walk.used |= bit;
    }
    if (++walk.landmark < order.landmarks.size())
      continue;
    // What an engine runs once a step could pass for one more layer.
    if (walk.lone)
      return false;
    walk.landmark = walk.strays = walk.used = 0;
    ++walk.steps;
  }
  return true;
}

void Guesser::search(const LaunchOrder &order) {
  // This keeps the search linear in the trace.
  int64_t budget = 4'000'000 + 32 * std::ssize(tokens);
  // A whole step starts within the length of two.
  size_t leading = 0;
  for (size_t start = 0;
       start < tokens.size() && leading <= 2 * order.landmarks.size() &&
       budget > 0 && found.size() < mostGuesses;
       ++start) {
    leading += tokens[start].role != undecided;
    forks = {Walk{start}};
    while (!forks.empty() && found.size() < mostGuesses) {
      Walk walk = forks.back();
      forks.pop_back();
      bool isAlive = true;
      while (isAlive && walk.token < tokens.size())
        // A walk that skips its first token is that of a later start.
        isAlive = --budget > 0 && advance(walk, order) &&
                  (walk.landmark || walk.steps);
      std::ranges::replace(walk.choices, small, undecided);
      if (isAlive && walk.steps && walk.choices != Choices{})
        found.insert(walk.choices);
    }
  }
}

std::vector<std::vector<const NameRule *>> Guesser::takeGuesses() const {
  std::vector<std::vector<const NameRule *>> guesses;
  for (const Choices &choices : found) {
    guesses.push_back(rules.vec());
    for (auto [name, role] : llvm::zip_first(unknown, choices))
      guesses.back()[name] = roles[role].rule;
  }
  return guesses;
}

std::vector<std::vector<const NameRule *>>
rlx::guessLandmarks(const Trace &trace, RulesByName rules, size_t first,
                    const StepPlan &plan, ArrayRef<LaunchOrder> orders) {
  Guesser guesser(trace, rules, first, plan, getLandmarkKinds(orders.front()));
  for (const LaunchOrder &order : orders)
    if (!order.landmarks.empty())
      guesser.search(order);
  return guesser.takeGuesses();
}
