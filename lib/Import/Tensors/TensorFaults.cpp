//===- TensorFaults.cpp - Where a graph and its tensors disagree ----------===//
// SPDX-License-Identifier: Apache-2.0

#include "TensorFaults.h"

#include "Import/Quantization/ModuleMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

std::string rlx::spellShape(ArrayRef<int64_t> shape) {
  return llvm::formatv("[{0}]", llvm::make_range(shape.begin(), shape.end()));
}

void TensorFaults::add(StringRef name, StringRef fault, ParamOp param) {
  Group &group = groups[{fault.str(), withoutDigits(name)}];
  group.names.push_back(name.str());
  if (param)
    group.params.push_back(param);
}

void TensorFaults::report(StringRef fault, const Group &found,
                          Findings &findings) {
  constexpr size_t mostListed = 16;
  const std::vector<std::string> &names = found.names;
  auto describeOne = [&](StringRef name) {
    return llvm::formatv("The tensor {0} {1}.", name, fault).str();
  };
  std::string summary =
      names.size() == 1
          ? describeOne(names.front())
          : llvm::formatv("Each of {0} tensors, from {1} to {2}, {3}.",
                          names.size(), names.front(), names.back(), fault);
  if (names.size() > mostListed)
    findings.warn(summary);
  else
    for (const std::string &name : names)
      findings.warn(describeOne(name));
  if (found.params.empty())
    return;

  llvm::SetVector<StringRef> sites;
  std::set<int64_t> layers;
  for (ParamOp param : found.params) {
    for (Operation *user : param->getUsers()) {
      sites.insert(getSite(user).getName());
      if (std::optional<int64_t> layer = getLayer(user))
        layers.insert(*layer);
    }
  }
  findings.note({QuestionKind::Tensor,
                 names.front(),
                 summary,
                 fault == missing ? "tensors that are missing"
                                  : "tensors of another shape or type",
                 {sites.begin(), sites.end()},
                 {layers.begin(), layers.end()}});
}

void TensorFaults::report(Findings &findings) const {
  for (const auto &[key, group] : groups)
    report(key.first, group, findings);
}
