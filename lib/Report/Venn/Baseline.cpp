//===- Baseline.cpp - What changed since an earlier report ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Baseline.h"

#include "Rlx/Support/Document.h"

using namespace rlx;

namespace {
struct OldSite {
  std::string name;
  std::map<std::string, std::string> params;
  SiteState state;
};
} // namespace

static OldSite readSite(const Field &field) {
  OldSite site{
      field["site"].text().str(),
      {},
      {static_cast<SiteClass>(field["class"].choice(getClassNames())),
       static_cast<Outcome>(field["outcome"].choice(getOutcomeNames())),
       field["family"].textOr("").str(), field["time_us"].number()}};
  for (StringRef name : field["params"].keys()) {
    Field value = field["params"][name];
    site.params[name.str()] =
        value.isText() ? value.text().str() : value.spelling();
  }
  return site;
}

static bool hasParams(const SiteRow &row, const OldSite &old) {
  return llvm::all_of(row.params, [&](const auto &param) {
    // A later release may have more parameters.
    auto found = old.params.find(param.first);
    return found == old.params.end() ||
           found->second == stringify(param.second);
  });
}

/// By more than 1%.
static bool hasMoved(double beforeUs, double nowUs) {
  return std::abs(nowUs - beforeUs) > beforeUs / 100;
}

static void compareRun(Run &run, std::vector<OldSite> old,
                       std::vector<SiteChange> &changes) {
  // A site may have several rows. Those of the same shape are paired first.
  for (bool needsSameParams : {true, false}) {
    for (SiteRow &row : run.sites) {
      auto found = llvm::find_if(old, [&](const OldSite &site) {
        return site.name == row.name &&
               (!needsSameParams || hasParams(row, site));
      });
      if (row.before || found == old.end())
        continue;
      row.before = found->state;
      old.erase(found);
    }
  }
  for (const SiteRow &row : run.sites) {
    SiteState now{row.match.getClass(), row.match.outcome,
                  row.match.primary ? row.match.primary->family->id : "",
                  row.cost.timeUs};
    const std::optional<SiteState> &then = row.before;
    if (!then || then->siteClass != now.siteClass ||
        then->outcome != now.outcome || then->family != now.family ||
        hasMoved(then->timeUs, now.timeUs))
      changes.push_back({run.step, row.name, then, now});
  }
  for (const OldSite &site : old)
    changes.push_back({run.step, site.name, site.state, std::nullopt});
}

/// Says in which options that change times or kernels the two reports differ.
static void noteOtherSetUp(Venn &venn, const Field &root) {
  NameSet before, now;
  auto compare = [&](StringRef option, const std::string &old,
                     const std::string &current) {
    if (old == current)
      return;
    before.insert((option + "=" + abbreviate(old)).str());
    now.insert((option + "=" + current).str());
  };
  auto compareCounts = [&](StringRef option, const Field &old, int64_t count) {
    if (old)
      compare(option, old.spelling(), std::to_string(count));
  };
  auto compareSteps = [&](const Field &earlier, const Step &step) {
    if (step.mode != Mode::Prefill)
      return compareCounts("context", earlier["context"], step.context);
    // A report has this key only if it departs from the defaults.
    auto comparePrompts = [&](StringRef key, int64_t absent, int64_t count) {
      Field old = earlier["prefill"][key];
      compare(("prefill-" + key).str(),
              old ? old.spelling() : std::to_string(absent),
              std::to_string(count));
    };
    comparePrompts("sequences", 1, step.sequences - step.decodes);
    comparePrompts("cached", 0, step.getCachedTokens());
    comparePrompts("decodes", 0, step.decodes);
  };
  compareCounts("tp", root["target"]["tp"], venn.target.parallelism.tp);
  compareCounts("ep", root["target"]["ep"], venn.target.parallelism.ep);
  compareCounts("dp", root["target"]["dp"], venn.target.parallelism.dp);
  for (const Field &earlier : root["runs"].items())
    for (const Run &run : venn.runs)
      if (earlier["mode"].text() == stringify(run.step.mode) &&
          earlier["rows"].integer(0, INT64_MAX) == run.step.rows)
        compareSteps(earlier, run.step);
  NameSet oldCaches, caches;
  for (const Field &earlier : root["runs"].items())
    for (const Field &site : earlier["sites"].items())
      if (Field format = site["params"]["kv"]; format.isText())
        oldCaches.insert(format.text().str());
  for (const Run &run : venn.runs)
    for (const SiteRow &row : run.sites)
      if (auto format = row.params.find("kv"); format != row.params.end())
        caches.insert(stringify(format->second));
  if (!oldCaches.empty() && !caches.empty())
    compare("kv-dtype", llvm::join(oldCaches, ","), llvm::join(caches, ","));
  compare("enable",
          llvm::join(readTexts(root["library"]["enabled"].items()), ","),
          llvm::join(venn.enabled, ","));
  if (!before.empty())
    venn.assumptions.push_back(
        "The baseline has " + llvm::join(before, " ") +
        " where this report has " + llvm::join(now, " ") +
        ", so its times and kernels may differ for that alone.");
}

Error rlx::compareWithBaseline(Venn &venn, Document &baseline) {
  Field root = baseline.root();
  if (root["schema"].text() != "rlx.venn/1")
    root["schema"].expected("\"rlx.venn/1\", as in a Venn report");
  if (!root["runs"])
    root["runs"].expected("a list");
  Changes &changes = venn.changes.emplace();
  changes.model = root["target"]["name"].text();
  changes.device = root["device"]["name"].text();
  changes.library =
      (root["library"]["name"].text() + " " + root["library"]["version"].text())
          .str();
  if (StringRef basis = root["cost"]["basis"].textOr("bound");
      basis != stringify(venn.pricing.getBasis()))
    venn.assumptions.push_back("The baseline has cost=" + abbreviate(basis) +
                               ", so its times differ for that alone.");
  noteOtherSetUp(venn, root);

  for (Run &run : venn.runs) {
    std::vector<OldSite> old;
    for (const Field &earlier : root["runs"].items()) {
      if (earlier["mode"].text() != stringify(run.step.mode) ||
          earlier["rows"].integer(0, INT64_MAX) != run.step.rows ||
          run.beforeUs)
        continue;
      run.beforeUs = earlier["total_us"].number();
      llvm::transform(earlier["sites"].items(), std::back_inserter(old),
                      readSite);
    }
    compareRun(run, std::move(old), changes.sites);
  }
  return baseline.takeError();
}
