//===- PointMatching.cpp - How a site fares in one family -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "PointMatching.h"
#include "llvm/ADT/StringExtras.h"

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

static Finding compare(const Family &family, const Point &point,
                       const ParamValues &params, const Device &device) {
  const std::string &arch = device.arch;
  Finding finding{&family, &point, !point.archs.accepts(arch)};
  if (finding.otherArch)
    finding.diffs.push_back(
        {"arch", arch, point.archs.str(), ParamKind::Compile});

  if (point.fp8 && point.fp8 != device.fp8 && usesFp8(params))
    finding.diffs.push_back(
        {"fp8", fp8EncodingNames[static_cast<size_t>(device.fp8)].str(),
         fp8EncodingNames[static_cast<size_t>(*point.fp8)].str(),
         ParamKind::Policy});
  for (const auto &[name, constraint] : point.where) {
    auto found = params.find(name);
    ParamValue value =
        found == params.end() ? ParamValue("none") : found->second;
    if (!constraint.accepts(value))
      finding.diffs.push_back(
          {name, value, constraint.str(), family.params.at(name)});
  }
  for (const auto &[name, multiple] : point.pads) {
    auto found = params.find(name);
    const auto *size =
        found == params.end() ? nullptr : std::get_if<int64_t>(&found->second);
    if (!size || *size % multiple == 0)
      continue;
    int64_t padded = finding.padded[name] = llvm::alignTo(*size, multiple);
    finding.paddingFactor *=
        static_cast<double>(padded) / static_cast<double>(*size);
  }
  return finding;
}

Finding rlx::findNearestPoint(const Family &family, const ParamValues &params,
                              const Device &device, int64_t rows) {
  auto distance = [](const Finding &finding) {
    return std::tuple(finding.otherArch, finding.diffs.size(),
                      finding.getClass(), finding.paddingFactor,
                      finding.point->how == Provision::Copy);
  };
  Finding nearest = compare(family, family.points.front(), params, device);
  for (const Point &point : llvm::drop_begin(family.points))
    if (Finding other = compare(family, point, params, device);
        distance(other) < distance(nearest))
      nearest = std::move(other);

  for (Diff &diff : nearest.diffs)
    for (const Point &point : family.points)
      if (auto limit = point.where.find(diff.param);
          limit != point.where.end() && point.archs.accepts(device.arch))
        if (std::string values = limit->second.str();
            values != diff.accepted &&
            !llvm::is_contained(diff.acceptedElsewhere, values))
          diff.acceptedElsewhere.push_back(values);
  for (const Evidence &record : family.evidence)
    if (nearest.accepts() && record.device == device.name &&
        record.rows.accepts(rows) && satisfies(params, record.where))
      nearest.evidence.push_back(&record);
  return nearest;
}

bool rlx::isInScope(const Family &family, const SiteKey &site, Mode mode,
                    int64_t rows) {
  return site.isServedAs(family.op) && family.rows.accepts(rows) &&
         family.modes.accepts(stringify(mode).str()) &&
         family.sites.accepts(site.name) &&
         satisfies(site.params, family.scope);
}
