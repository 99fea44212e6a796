//===- ProfilePage.cpp - A profile, as a page -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ProfileWording.h"
#include "Report/Cost/CostWording.h"
#include "Report/Cost/Provisional.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;

namespace {
class ProfilePage {
public:
  explicit ProfilePage(const Profile &profile) : profile(profile) {}
  Page build();

private:
  std::string print(int64_t time) const {
    return printTime(profile, static_cast<double>(time));
  }
  std::string withUnit(int64_t time) const {
    return printWithUnit(profile, static_cast<double>(time));
  }
  static std::string share(int64_t part, int64_t whole) {
    return percent(static_cast<double>(part) /
                   static_cast<double>(std::max<int64_t>(whole, 1)));
  }
  Text describeSource() const;
  void addTotals();
  void addFigures();
  void addSites();
  void addUnattributed();
  void addProposals();
  void addGaps();

  const Profile &profile;
  Page page;
};
} // namespace

Text ProfilePage::describeSource() const {
  static constexpr StringRef sources[] = {
      "a PyTorch profiler trace", "an nsys trace",       "an nsys summary",
      "a rocprofv3 trace",        "a rocprofv3 summary", "a VCD file"};
  StringRef source = sources[llvm::to_underlying(profile.trace.format)];
  if (profile.countsCycles())
    return Text("Clock cycles, from ") + source +
           ". A site's cycles include those of the sites within it.";
  if (profile.attributedBy == AttributedBy::Nothing)
    return Text("Measured, from ") + source + ".";
  Text run = "On " + code(profile.device) + " with " + code(profile.library) +
             ", " + nameRunAtContext(profile.step) + ". ";
  if (profile.isEstimate())
    return run + "There is no trace. " +
           (profile.hasStepTime ? describeTimes(profile.pricing)
                                : noStepTime.str());
  return run + "Times are measured, from " + source + ", and attributed by " +
         (profile.attributedBy == AttributedBy::Metadata
              ? "the bundle's metadata"
              : "the kernels' names and order") +
         ". Each site is compared with its roofline bound.";
}

void ProfilePage::addTotals() {
  const Durations &counted = profile.counted;
  List list;
  auto describe = [&](const Durations &time) {
    return printCount(time.calls, "kernel") + ", " +
           withDecimals(static_cast<double>(time.total) / 1e3, 3) + " µs";
  };
  if (profile.countsCycles()) {
    list.items.push_back(strong(printCount(profile.steps, "run") + ":") + " " +
                         withUnit(profile.elapsed) + ", of which " +
                         print(profile.idle) + " have no site, and " +
                         print(profile.overlap) + " several at once.");
    page.emplace_back(std::move(list));
    return;
  }
  list.items.push_back(strong(profile.steps
                                  ? printCount(profile.steps, "step") + ":"
                                  : "Counted:") +
                       " " + describe(counted) + ".");
  if (profile.whole.calls != counted.calls)
    list.items.push_back(strong("Left out:") + " " +
                         describe({profile.whole.calls - counted.calls,
                                   profile.whole.total - counted.total}) +
                         ", of other steps or devices. The whole file has " +
                         describe(profile.whole) + ".");
  if (!profile.isEstimate() && !profile.sites.empty()) {
    int64_t attributed = counted.total - profile.unattributed.total;
    double floorUs = 0;
    for (const ProfiledSite &site : profile.sites)
      floorUs += site.floorUs.value_or(0);
    list.items.push_back(strong("Attributed:") + " " + withUnit(attributed) +
                         " (" + share(attributed, counted.total) +
                         "), against a roofline bound of " +
                         withDecimals(floorUs) + " µs.");
  }
  if (!profile.isEstimate() && !profile.stepRanges.empty())
    list.items.push_back(strong("Elapsed:") + " " + withUnit(profile.elapsed) +
                         ". No kernel runs for " + withUnit(profile.idle) +
                         " (" + share(profile.idle, profile.elapsed) +
                         "), in " + printCount(profile.gapCount, "gap") +
                         "; two or more overlap for " +
                         withUnit(profile.overlap) + ".");
  page.emplace_back(std::move(list));
}

void ProfilePage::addFigures() {
  const Profile &own = profile;
  Figure flames{
      "Flame graph",
      "Each frame sits on its parent, and its width is its time. The work view "
      "counts every kernel in full. The elapsed view divides overlapping time "
      "among the kernels that run in it.",
      {{"work", [&own] { return drawFlameGraph(own, Weighting::Flat); }}}};
  if (!own.isEstimate() && !own.stepRanges.empty())
    flames.views.push_back(
        {"elapsed", [&own] { return drawFlameGraph(own, Weighting::Scaled); }});
  page.emplace_back(std::move(flames));
  if (!own.isEstimate() && !own.countsCycles() && !own.sites.empty())
    page.emplace_back(Figure{"Furthest above the roofline bound",
                             "The roofline bound is a lower limit on time, "
                             "which no real kernel reaches.",
                             {{"sites", [&own] { return drawExcess(own); }}}});
}

void ProfilePage::addSites() {
  bool cycles = profile.countsCycles();
  Table table{{"site", numeric("calls"),
               numeric(cycles ? "cycles" : "total µs"), numeric("share"),
               numeric("min"), numeric("mean"), numeric("max")}};
  if (cycles)
    table.columns.insert(table.columns.end(), {"within", "location"});
  else
    table.columns.insert(table.columns.end(),
                         {numeric("bound µs"), numeric("above bound µs")});
  int64_t whole = cycles ? profile.elapsed : profile.counted.total;
  auto addRow = [&](Text name, const Durations &time, ArrayRef<Text> rest) {
    double mean = static_cast<double>(time.total) /
                  static_cast<double>(std::max<int64_t>(time.calls, 1));
    table.rows.push_back(
        {std::move(name), std::to_string(time.calls), print(time.total),
         share(time.total, whole), time.max ? print(time.min) : "",
         printTime(profile, mean), time.max ? print(time.max) : ""});
    llvm::append_range(table.rows.back(), rest);
  };
  for (const ProfiledSite &site : profile.sites) {
    // An estimate of a fused launch may be below the floors of its parts.
    double excessUs = profile.isEstimate() ? std::max(site.getExcessUs(), 0.0)
                                           : site.getExcessUs();
    if (cycles)
      addRow(code(site.name), site.time, {site.parent, site.location});
    else
      addRow(code(site.name), site.time,
             {withDecimals(*site.floorUs), withDecimals(excessUs)});
  }
  if (profile.unattributed.calls)
    addRow(TextSpan{TextSpan::Style::Caution, "unattributed"},
           profile.unattributed, {Text(), Text()});
  addTable(page, 2, "Sites", std::move(table));
}

void ProfilePage::addUnattributed() {
  constexpr size_t mostRows = 20;
  ArrayRef kernels = profile.unattributedKernels;
  if (kernels.empty())
    return;
  Table table{
      {"kernel", numeric("calls"), numeric("total µs"), numeric("share")}};
  for (const auto &[name, time] : kernels.take_front(mostRows))
    table.rows.push_back({code(shortenKernelName(profile.trace.names[name])),
                          std::to_string(time.calls), print(time.total),
                          share(time.total, profile.counted.total)});
  addTable(page, 2, "Unattributed kernels", std::move(table));
  if (kernels.size() > mostRows)
    page.emplace_back(Paragraph{"The JSON form lists all " +
                                std::to_string(kernels.size()) + "."});
}

void ProfilePage::addProposals() {
  if (profile.proposals.empty())
    return;
  Table table{{"kernel", "proposed sites", "attributed", "rule"}};
  for (const Profile::Proposal &proposal : profile.proposals) {
    // A cell has one line, so the entry becomes an inline table of TOML.
    StringRef keys = StringRef(proposal.rule).split('\n').second.rtrim();
    table.rows.push_back(
        {code(shortenKernelName(profile.trace.names[proposal.name])),
         code(llvm::join(proposal.sites, ", ")),
         proposal.isAttributed ? "yes" : "no",
         code("{ " + llvm::join(llvm::split(keys, '\n'), ", ") + " }")});
  }
  addTable(page, 2, "Kernels without a rule", std::move(table));
  page.emplace_back(Paragraph{
      "These sites are guesses. Check what each kernel does, and then add its "
      "rule to the list " +
      code("kernel = [...]") + " of a manifest that extends " +
      code(profile.library) + "."});
}

void ProfilePage::addGaps() {
  // Back-to-back kernels are a few nanoseconds apart.
  constexpr int64_t shortestNs = 100;
  bool cycles = profile.countsCycles();
  Table table{{numeric(cycles ? "cycles" : "idle µs"),
               numeric(cycles ? "at cycle" : "at µs"), "after", "before"}};
  auto name = [](StringRef neighbour, Text absent) {
    StringRef untemplated = neighbour.take_front(neighbour.find('<', 1));
    return neighbour.empty() ? std::move(absent) : code(untemplated);
  };
  for (const IdleGap &gap : profile.gaps)
    if (cycles || gap.duration >= shortestNs)
      table.rows.push_back({print(gap.duration),
                            print(gap.start - profile.stepRanges.front().start),
                            name(gap.after, "the start"),
                            name(gap.before, "the end")});
  if (!table.rows.empty())
    addTable(page, 2, "Longest gaps", std::move(table));
}

Page ProfilePage::build() {
  page.emplace_back(
      makeTitle("Profile: " + profile.model, !profile.open.empty()));
  page.emplace_back(Paragraph{describeSource()});
  addProvisionalNotice(page, profile.open);
  for (const std::string &warning : profile.warnings)
    page.emplace_back(Paragraph{strong("Warning:") + " " + warning});
  if (profile.hasStepTime)
    addTotals();
  addOpenQuestions(page, 2, profile.open);
  if (!profile.hasStepTime)
    return std::move(page);
  addFigures();
  addSites();
  addUnattributed();
  addProposals();
  addGaps();
  addList(page, "Notes", profile.notes);
  return std::move(page);
}

Page rlx::layOut(const Profile &profile) {
  return ProfilePage(profile).build();
}
