//===- Remedies.cpp - Ways round a kernel that refuses --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Remedies.h"

#include "PointMatching.h"
#include "Takers.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace rlx;

static constexpr StringRef paddable[] = {"n", "k", "heads", "head_dim",
                                         "value_dim"};

namespace {
/// The sizes to which a point would have a site padded.
struct Padding {
  /// One for each of `paddable`; 0 where the size stays.
  std::array<int64_t, std::size(paddable)> sizes = {};
  double growth = 1;
  const Family *family;
  const Point *point;
};

class Search {
public:
  Search(SiteRow &row, Mode mode, const Matcher &matcher)
      : row(row), mode(mode), matcher(matcher) {}

  void trySwitches(ArrayRef<StringRef> switches);
  void tryCaches();
  void tryPadding();
  void trySharding(const Venn &venn, Resharder reshard);

private:
  std::vector<Padding> listPaddings() const;
  bool mayDependOnRanks() const;
  /// Whether the family would make the site native if it accepted it.
  bool isCandidate(const Family &family) const {
    return !family.fallback && matcher.isOn(family) &&
           isInScope(family, row, matcher.device, mode, row.rows);
  }
  /// The family that runs the site natively, if one does.
  const Family *findNative(const SiteKey &site) const {
    return Takers(matcher, site, mode, row.rows).getNative();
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

void Search::trySwitches(ArrayRef<StringRef> switches) {
  if (switches.empty())
    return;
  Takers takers(matcher, row, mode, row.rows);
  for (StringRef name : switches) {
    const Finding *running = takers.getRunning(name);
    // Where nothing runs, even a slow or padded kernel is a way to start.
    if (running && (takers.getNative(name) || !row.match.getRunning()))
      add(Remedy::Kind::Enable, "enable=" + name.str(), running->family);
  }
}

void Search::tryCaches() {
  if (!row.params.contains("kv"))
    return;
  std::string own = stringify(row.findParam("activation").value_or("bf16"));
  for (const std::string &format : {own, std::string("fp8")}) {
    SiteKey site = row;
    site.params["kv"] = format;
    add(Remedy::Kind::KvDtype, "kv-dtype=" + format, findNative(site));
  }
}

/// Up to twice each size, and only those that zeros can make up. Least first.
std::vector<Padding> Search::listPaddings() const {
  SmallVector<std::pair<size_t, int64_t>> sizes;
  for (auto [index, name] : llvm::enumerate(paddable))
    if (auto param = row.params.find(name); param != row.params.end())
      if (const auto *size = std::get_if<int64_t>(&param->second))
        sizes.emplace_back(index, *size);
  bool sharesKeys = row.params.contains("gqa_ratio");

  std::vector<Padding> paddings;
  for (const Family &family : matcher.library.families) {
    if (!isCandidate(family))
      continue;
    for (const Point &point : family.points) {
      Padding padding{.family = &family, .point = &point};
      bool regroups = false;
      for (auto [index, size] : sizes) {
        auto limit = point.where.find(paddable[index]);
        std::optional<int64_t> padded = limit != point.where.end()
                                            ? limit->second.findNext(size)
                                            : std::nullopt;
        if (!padded || *padded == size || *padded > 2 * size)
          continue;
        padding.growth *=
            static_cast<double>(*padded) / static_cast<double>(size);
        padding.sizes[index] = *padded;
        // More heads would change how they share their keys.
        regroups |= sharesKeys && paddable[index] == "heads";
      }
      if (padding.growth > 1 && !regroups)
        paddings.push_back(padding);
    }
  }
  llvm::stable_sort(paddings, [](const Padding &a, const Padding &b) {
    return a.growth < b.growth;
  });
  return paddings;
}

void Search::tryPadding() {
  // A try passes over the whole library, so a huge one gets only a few: some
  // for sizes that their own point takes, and as many for those that only
  // another could. With up to 256 points, all are tried.
  constexpr size_t mostComparisons = 1 << 16, fewestTries = 4;
  size_t points = 0;
  for (const Family &family : matcher.library.families)
    points += family.points.size();
  size_t likelyLeft = std::max<size_t>(
      fewestTries, llvm::divideCeil(mostComparisons, points + 1));
  size_t unlikelyLeft = likelyLeft;

  std::set<decltype(Padding::sizes)> tried;
  SiteKey site = row;
  for (const Padding &padding : listPaddings()) {
    for (auto [name, size] : llvm::zip_equal(paddable, padding.sizes))
      if (auto param = site.params.find(name); param != site.params.end())
        param->second = size ? ParamValue(size) : row.params.find(name)->second;
    bool isLikely = acceptsExactly(*padding.family, *padding.point, site.params,
                                   matcher.device) &&
                    satisfies(site.params, padding.family->scope);
    size_t &left = isLikely ? likelyLeft : unlikelyLeft;
    if (left == 0 || !tried.insert(padding.sizes).second)
      continue;
    --left;
    if (const Family *native = findNative(site)) {
      std::vector<std::string> changes;
      for (auto [name, size] : llvm::zip_equal(paddable, padding.sizes))
        if (size)
          changes.push_back((name + "=" + Twine(size)).str());
      return add(Remedy::Kind::Pad, llvm::join(changes, " "), native);
    }
  }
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
                       limit.second.findValue(row.params, limit.first)
                           .value_or("none"));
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
          natives.push_back(findNative(site));
      if (natives.empty() || llvm::is_contained(natives, nullptr))
        continue;
      add(Remedy::Kind::Shard, name + std::to_string(size), natives[0]);
      break;
    }
  }
}

void rlx::findRemedies(Venn &venn, const Matcher &matcher, Resharder reshard) {
  std::vector<StringRef> switches = matcher.library.getSwitches();
  llvm::erase_if(switches, [&](StringRef name) {
    return matcher.enabled.contains(name.str());
  });
  for (Run &run : venn.runs) {
    for (SiteRow &row : run.sites) {
      if (row.match.outcome == Outcome::Native ||
          row.match.outcome == Outcome::Unknown)
        continue;
      Search search(row, run.step.mode, matcher);
      search.trySwitches(switches);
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
  auto [now, ep, dp] = model.parallelism;
  for (int64_t tp : sizes) {
    double part = static_cast<double>(now) / static_cast<double>(tp);
    // Sharding takes time, and can at best divide everything.
    const Model *sharded = tp > now && misfit.bytes * part <= capacity
                               ? reshard({tp, ep, dp})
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
