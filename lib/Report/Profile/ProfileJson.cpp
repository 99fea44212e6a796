//===- ProfileJson.cpp - A profile as JSON --------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Report/Cost/CostWording.h"
#include "Report/Cost/Provisional.h"
#include "Rlx/Report/ProfileReport.h"
#include "Support/JsonWriter.h"

using namespace rlx;

static double toUs(int64_t nanoseconds) {
  return static_cast<double>(nanoseconds) / 1e3;
}

/// As `<name>_cycles` or `<name>_us`.
static void writeTime(JsonWriter &json, const Profile &profile, StringRef name,
                      int64_t time) {
  if (profile.countsCycles())
    json.field((name + "_cycles").str(), time);
  else
    json.field((name + "_us").str(), toUs(time));
}

static void writeSite(JsonWriter &json, const Profile &profile,
                      const ProfiledSite &site) {
  json.field("site", site.name);
  json.field("parent", orNull(site.parent));
  json.field("location", orNull(site.location));
  json.field("calls", site.time.calls);
  double mean = static_cast<double>(site.time.total) /
                static_cast<double>(std::max<int64_t>(site.time.calls, 1));
  writeTime(json, profile, "min", site.time.min);
  writeTime(json, profile, "max", site.time.max);
  if (profile.countsCycles()) {
    json.field("mean_cycles", mean);
    json.field("cycles", site.time.total);
    return;
  }
  json.field("mean_us", mean / 1e3);
  json.field("kernels", site.kernels);
  json.field(profile.isEstimate() ? "estimated_us" : "measured_us",
             toUs(site.time.total));
  json.field("floor_us", site.floorUs);
  json.field("above_floor_us", site.getExcessUs());
}

static void writeKernelTotals(JsonWriter &json, const Profile &profile) {
  json.field("model", profile.model);
  json.field("device", profile.device);
  json.field("library", profile.library);
  writeRun(json, profile.step);
  json.field("kernels", profile.whole.calls);
  json.field("kernel_ns", profile.whole.total);
  json.field("step_kernels", profile.counted.calls);
  json.field("step_ns", profile.counted.total);
  json.objects("unattributed", profile.unattributedKernels,
               [&](JsonWriter &json, const auto &entry) {
                 json.field("kernel", profile.trace.names[entry.first]);
                 json.field("calls", entry.second.calls);
                 json.field("measured_us", toUs(entry.second.total));
               });
  json.objects("proposals", profile.proposals,
               [&](JsonWriter &json, const Profile::Proposal &proposal) {
                 json.field("kernel", profile.trace.names[proposal.name]);
                 json.list("sites", proposal.sites);
                 json.field("attributed", proposal.isAttributed);
                 json.field("rule", proposal.rule);
               });
}

void rlx::writeJson(const Profile &profile, llvm::raw_ostream &os) {
  static constexpr StringRef methods[] = {"nothing", "metadata", "names",
                                          "estimate"};
  writeDocument(os, "rlx.profile/1", [&](JsonWriter &json) {
    writeOpenQuestions(json, profile.open);
    json.field("format", profile.isEstimate()
                             ? std::nullopt
                             : std::optional(stringify(profile.trace.format)));
    json.field("attributed_by",
               methods[llvm::to_underlying(profile.attributedBy)]);
    if (profile.isEstimate())
      writePricing(json, profile.pricing);
    json.list("warnings", profile.warnings);
    json.list("notes", profile.notes);
    json.field("steps", profile.steps);
    if (!profile.countsCycles())
      writeKernelTotals(json, profile);
    writeTime(json, profile, "unattributed", profile.unattributed.total);
    json.objects("sites", profile.sites,
                 [&](JsonWriter &json, const ProfiledSite &site) {
                   writeSite(json, profile, site);
                 });
    if (profile.stepRanges.empty())
      return;
    writeTime(json, profile, "elapsed", profile.elapsed);
    writeTime(json, profile, "idle", profile.idle);
    writeTime(json, profile, "overlap", profile.overlap);
    json.field("gap_count", profile.gapCount);
    json.objects("gaps", profile.gaps,
                 [&](JsonWriter &json, const IdleGap &gap) {
                   writeTime(json, profile, "at",
                             gap.start - profile.stepRanges.front().start);
                   writeTime(json, profile, "idle", gap.duration);
                   json.field("after", orNull(gap.after));
                   json.field("before", orNull(gap.before));
                 });
  });
}
