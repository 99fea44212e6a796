//===- Remedies.cpp - Ways round a kernel that refuses --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Remedies.h"

#include "PointMatching.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace rlx;

namespace {
class Search {
public:
  Search(SiteRow &row, Mode mode, const Matcher &matcher)
      : row(row), mode(mode), matcher(matcher) {}

  void trySwitches();
  void tryCaches();
  void tryPadding();
  void trySharding(const Venn &venn, Resharder reshard);

private:
  bool mayDependOnRanks() const;
  /// Whether the family would make the site native if it accepted it.
  bool isCandidate(const Family &family) const {
    return !family.fallback && matcher.isOn(family) &&
           isInScope(family, row, mode, row.rows);
  }
  /// The family that runs the site natively, if one does.
  const Family *findNative(const SiteKey &site, const Matcher &by) const {
    Match match = by.match(site, mode, row.rows);
    return match.outcome == Outcome::Native ? match.getRunning()->family
                                            : nullptr;
  }
  void add(Remedy::Kind kind, std::string change, const Family *family) {
    if (family)
      row.remedies.push_back({kind, std::move(change), family});
  }

  SiteRow &row;
  Mode mode;
  const Matcher &matcher;
};
} // namespace

void Search::trySwitches() {
  for (StringRef name : matcher.library.getSwitches()) {
    Matcher other = matcher;
    if (!other.enabled.insert(name.str()).second)
      continue;
    Match match = other.match(row, mode, row.rows);
    // Where nothing runs, even a slow or padded kernel is a way to start.
    if (match.getRunning() &&
        (match.outcome == Outcome::Native || !row.match.getRunning()))
      add(Remedy::Kind::Enable, "enable=" + name.str(),
          match.getRunning()->family);
  }
}

void Search::tryCaches() {
  if (!row.params.contains("kv"))
    return;
  std::string own = stringify(row.findParam("activation").value_or("bf16"));
  for (const std::string &format : {own, std::string("fp8")}) {
    SiteKey site = row;
    site.params["kv"] = format;
    add(Remedy::Kind::KvDtype, "kv-dtype=" + format, findNative(site, matcher));
  }
}

/// Up to twice each size, and only those that zeros can make up.
void Search::tryPadding() {
  static constexpr StringRef paddable[] = {"n", "k", "heads", "head_dim",
                                           "value_dim"};
  std::optional<std::pair<double, Remedy>> best;
  for (const Family &family : matcher.library.families) {
    if (!isCandidate(family))
      continue;
    for (const Point &point : family.points) {
      SiteKey site = row;
      std::vector<std::string> changes;
      double growth = 1;
      for (StringRef name : paddable) {
        auto limit = point.where.find(name);
        auto param = site.params.find(name);
        auto *size = param == site.params.end()
                         ? nullptr
                         : std::get_if<int64_t>(&param->second);
        std::optional<int64_t> padded = size && limit != point.where.end()
                                            ? limit->second.findNext(*size)
                                            : std::nullopt;
        if (!padded || *padded == *size || *padded > 2 * *size)
          continue;
        growth *= static_cast<double>(*padded) / static_cast<double>(*size);
        changes.push_back((name + "=" + Twine(*size = *padded)).str());
      }
      // More heads would change how they share their keys.
      bool regroups = site.params.contains("gqa_ratio") &&
                      site.findParam("heads") != row.findParam("heads");
      if (changes.empty() || regroups || (best && best->first <= growth))
        continue;
      if (const Family *native = findNative(site, matcher))
        best = {growth, {Remedy::Kind::Pad, llvm::join(changes, " "), native}};
    }
  }
  if (best)
    row.remedies.push_back(best->second);
}

/// Whether some fast point refuses or pads nothing but sizes that ranks divide.
bool Search::mayDependOnRanks() const {
  static constexpr StringRef divided[] = {
      "n",       "k",     "heads",  "kv_heads",  "gqa_ratio",
      "experts", "width", "groups", "key_heads", "ranks"};
  for (const Family &family : matcher.library.families) {
    if (!isCandidate(family))
      continue;
    for (const Point &point : family.points)
      if (point.archs.accepts(matcher.device.arch) &&
          llvm::all_of(point.where, [&](const auto &limit) {
            return llvm::is_contained(divided, limit.first) ||
                   limit.second.accepts(
                       row.findParam(limit.first).value_or("none"));
          }))
        return true;
  }
  return false;
}

/// The nearest size of each kind, among those that one or two machines have.
void Search::trySharding(const Venn &venn, Resharder reshard) {
  constexpr int64_t mostRanks = 16;
  if (!mayDependOnRanks())
    return;

  Parallelism now = venn.target.parallelism;
  for (auto [name, varied, working] :
       {std::tuple("tp=", &Parallelism::tp, venn.workingSizes.tp),
        {"ep=", &Parallelism::ep, venn.workingSizes.ep}}) {
    auto distance = [&](int64_t size) {
      return std::abs(std::log2(static_cast<double>(size) /
                                static_cast<double>(now.*varied)));
    };
    llvm::erase_if(working, [&](int64_t size) {
      return size == now.*varied || size > std::max(mostRanks, now.*varied);
    });
    llvm::stable_sort(working, [&](int64_t a, int64_t b) {
      return distance(a) < distance(b);
    });
    for (int64_t size : working) {
      Parallelism tried = now;
      tried.*varied = size;
      const Model *model = reshard(tried);
      if (!model)
        continue;
      SmallVector<const Family *> natives;
      for (const Site &site : model->getSection(mode).sites)
        if (site.name == row.name && site.op == row.op)
          natives.push_back(findNative(site, matcher));
      if (natives.empty() || llvm::is_contained(natives, nullptr))
        continue;
      add(Remedy::Kind::Shard, name + std::to_string(size), natives[0]);
      break;
    }
  }
}

void rlx::findRemedies(Venn &venn, const Matcher &matcher, Resharder reshard) {
  for (Run &run : venn.runs) {
    for (SiteRow &row : run.sites) {
      if (row.match.outcome == Outcome::Native ||
          row.match.outcome == Outcome::Unknown)
        continue;
      Search search(row, run.step.mode, matcher);
      search.trySwitches();
      search.tryCaches();
      search.trySharding(venn, reshard);
      if (row.match.outcome != Outcome::Padded)
        search.tryPadding();
    }
  }
}

void rlx::findSmallestTp(Misfit &misfit, const ModelInfo &model,
                         const Device &device, ArrayRef<int64_t> sizes,
                         Resharder reshard) {
  misfit.wasResharded = device.linkGBps && !sizes.empty();
  if (!misfit.wasResharded)
    return;
  double capacity = device.memoryGB.value_or(0) * 1e9;
  auto [now, ep] = model.parallelism;
  for (int64_t tp : sizes) {
    double part = static_cast<double>(now) / static_cast<double>(tp);
    // Sharding takes time, and can at best divide everything.
    const Model *sharded = tp > now && misfit.bytes * part <= capacity
                               ? reshard({tp, ep})
                               : nullptr;
    if (sharded &&
        analyzeFootprint(*sharded).getBytes(misfit.sequences, misfit.context) +
                misfit.temporaryBytes * part <=
            capacity) {
      misfit.smallestTp = tp;
      return;
    }
  }
}
