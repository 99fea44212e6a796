//===- PointMatching.cpp - How a site fares in one family -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "PointMatching.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace rlx;

std::string rlx::describeKernel(const Family &family,
                                const ParamValues &params) {
  std::vector<std::string> parts;
  for (const auto &[name, value] : params)
    if (auto kind = family.params.find(name);
        kind != family.params.end() && kind->second != ParamKind::Runtime)
      parts.push_back(name + "=" + stringify(value));
  return llvm::join(parts, " ");
}

bool rlx::usesFp8(const ParamValues &params) {
  return llvm::any_of(
      llvm::make_second_range(params), [](const ParamValue &value) {
        const auto *text = std::get_if<std::string>(&value);
        return text && StringRef(*text).split('/').first == "fp8";
      });
}

namespace {
/// How far a point is from a site. Less is nearer.
struct Distance {
  bool otherArch = false;
  size_t diffs = 0;
  bool needsMoreThanPolicy = false;
  double paddingFactor = 1;
  bool isCopy = false;

  auto operator<=>(const Distance &) const = default;
};

/// Compares the points of one family with one site.
class PointJudge {
public:
  PointJudge(const Family &family, const ParamValues &params,
             const Device &device)
      : family(family), params(params), device(device), arch(device.arch) {}

  /// Only with a `finding` to fill does it spell anything out.
  Distance measure(const Point &point, Finding *finding = nullptr) const;
  std::pair<const Point *, Distance> findNearest() const;
  Finding explain(const Point &point, int64_t rows) const;

private:
  void listOtherValues(Diff &diff) const;

  const Family &family;
  const ParamValues &params;
  const Device &device;
  ParamValue arch;
};
} // namespace

Distance PointJudge::measure(const Point &point, Finding *finding) const {
  Distance distance{.otherArch = !point.archs.accepts(arch),
                    .isCopy = point.how == Provision::Copy};
  auto differ = [&](ParamKind kind, auto describe) {
    ++distance.diffs;
    distance.needsMoreThanPolicy |= kind != ParamKind::Policy;
    if (finding)
      finding->diffs.push_back(describe(kind));
  };
  if (distance.otherArch)
    differ(ParamKind::Compile, [&](ParamKind kind) {
      return Diff{"arch", arch, point.archs.str(), kind};
    });
  if (point.fp8 && point.fp8 != device.fp8 && usesFp8(params))
    differ(ParamKind::Policy, [&](ParamKind kind) {
      return Diff{
          "fp8", fp8EncodingNames[static_cast<size_t>(device.fp8)].str(),
          fp8EncodingNames[static_cast<size_t>(*point.fp8)].str(), kind};
    });

  for (const auto &[name, constraint] : point.where) {
    ParamValue value = constraint.findValue(params, name).value_or("none");
    if (!constraint.accepts(value))
      differ(family.params.at(name), [&](ParamKind kind) {
        return Diff{name, value, constraint.str(), kind};
      });
  }
  for (const auto &[name, multiple] : point.pads) {
    auto found = params.find(name);
    const auto *size =
        found == params.end() ? nullptr : std::get_if<int64_t>(&found->second);
    if (!size || *size % multiple == 0)
      continue;
    int64_t padded = llvm::divideCeilSigned(*size, multiple) * multiple;
    distance.paddingFactor *=
        static_cast<double>(padded) / static_cast<double>(*size);
    if (finding)
      finding->padded[name] = padded;
  }
  return distance;
}

std::pair<const Point *, Distance> PointJudge::findNearest() const {
  std::pair nearest(&family.points.front(), measure(family.points.front()));
  for (const Point &point : llvm::drop_begin(family.points))
    if (Distance distance = measure(point); distance < nearest.second)
      nearest = {&point, distance};
  return nearest;
}

void PointJudge::listOtherValues(Diff &diff) const {
  llvm::StringSet<> seen;
  for (const Point &point : family.points)
    if (auto limit = point.where.find(diff.param);
        limit != point.where.end() && point.archs.accepts(arch))
      if (std::string values = limit->second.str();
          values != diff.accepted && seen.insert(values).second)
        diff.acceptedElsewhere.push_back(std::move(values));
}

Finding PointJudge::explain(const Point &point, int64_t rows) const {
  Finding finding{&family, &point};
  Distance distance = measure(point, &finding);
  finding.otherArch = distance.otherArch;
  finding.paddingFactor = distance.paddingFactor;
  for (Diff &diff : finding.diffs)
    listOtherValues(diff);
  for (const Evidence &record : family.evidence)
    if (finding.accepts() && record.device == device.name &&
        record.rows.accepts(rows) && satisfies(params, record.where))
      finding.evidence.push_back(&record);
  return finding;
}

Finding rlx::findNearestPoint(const Family &family, const ParamValues &params,
                              const Device &device, int64_t rows) {
  PointJudge judge(family, params, device);
  return judge.explain(*judge.findNearest().first, rows);
}

bool rlx::acceptsExactly(const Family &family, const Point &point,
                         const ParamValues &params, const Device &device) {
  Distance distance = PointJudge(family, params, device).measure(point);
  return distance.diffs == 0 && distance.paddingFactor == 1;
}

std::optional<Finding> rlx::findAcceptingPoint(const Family &family,
                                               const ParamValues &params,
                                               const Device &device,
                                               int64_t rows) {
  PointJudge judge(family, params, device);
  auto [point, distance] = judge.findNearest();
  if (distance.diffs != 0)
    return std::nullopt;
  return judge.explain(*point, rows);
}

bool rlx::isInScope(const Family &family, const SiteKey &site,
                    const Device &device, Mode mode, int64_t rows) {
  return site.isServedAs(family.op) && family.rows.accepts(rows) &&
         family.modes.accepts(stringify(mode).str()) &&
         family.sites.accepts(site.name) &&
         satisfies(site.params, family.scope) &&
         family.archs.accepts(device.arch) &&
         (site.facts ? family.condition.holds(*site.facts)
                     : family.condition.when.empty());
}
