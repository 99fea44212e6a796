//===- CostOptions.cpp - The options `cost` and `calibration` -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "CostOptions.h"

#include "Options.h"
#include "Rlx/Catalog/Builtin.h"
#include "Rlx/Support/Error.h"

using namespace rlx;

static Expected<Calibration> loadProtected(StringRef name, ReportOutput &out) {
  out.protect(name);
  Expected<Calibration> calibration = loadCalibration(name);
  if (!calibration)
    return inOption("calibration", calibration.takeError());
  return calibration;
}

Expected<CostModels> CostModels::load(StringRef cost,
                                      ArrayRef<std::string> paths,
                                      ArrayRef<Device> devices,
                                      ReportOutput &out) {
  if (!cost.empty())
    if (Error error = checkChoices("cost", cost.str(), {"bound", "calibrated"}))
      return error;
  CostModels models;
  models.calibrations.resize(devices.size());
  models.areBuiltIn.resize(devices.size());
  for (const Device &device : devices)
    models.names.push_back(device.calibration);
  models.isBoundOnly = cost == "bound";
  models.wantsCalibration = cost == "calibrated";
  if (models.isBoundOnly && !paths.empty())
    return optionError("calibration", "it has no effect with cost=bound");
  if (models.isBoundOnly)
    return models;

  for (const std::string &path : paths) {
    Expected<Calibration> given = loadProtected(path, out);
    if (!given)
      return given.takeError();
    bool isUsed = false;
    for (auto [device, chosen] :
         llvm::zip_equal(devices, models.calibrations)) {
      if (device.name != given->device)
        continue;
      if (chosen)
        return inputError(path,
                          "an earlier file calibrates " + device.name + " too");
      chosen = *given;
      isUsed = true;
    }
    if (!isUsed)
      return inputError(path, "it calibrates " + given->device +
                                  ", which is not a device of this report");
  }
  for (auto [index, device, chosen] :
       llvm::enumerate(devices, models.calibrations)) {
    StringRef name = device.calibration;
    if (name.empty() && cost == "calibrated")
      name = genericCalibration;
    models.areBuiltIn[index] = !chosen && !namesFile(name);
    if (!chosen && !name.empty())
      if (Error error = loadProtected(name, out).moveInto(chosen))
        return error;
  }
  return models;
}

Pricing CostModels::getPricing(size_t index, const Library &library) const {
  const std::optional<Calibration> &calibration = calibrations[index];
  bool applies = calibration && (library.isCalibrated || !areBuiltIn[index]);
  std::optional<std::string> own =
      applies && areBuiltIn[index]
          ? findEngineCalibration(names[index], library.calibratedAs)
          : std::nullopt;
  if (!own)
    return {applies ? &*calibration : nullptr, !isBoundOnly};
  std::scoped_lock lock(ofEngines->mutex);
  auto [entry, isNew] = ofEngines->byName.try_emplace(*own);
  if (isNew)
    entry->second = llvm::cantFail(loadCalibration(*own));
  return {&entry->second, !isBoundOnly};
}

void CostModels::warnOfBounds(size_t index, const Library &library,
                              mlir::Location loc) const {
  if (wantsCalibration && !getPricing(index, library).calibration)
    mlir::emitWarning(loc)
        << "no built-in calibration describes the kernels of " << library.name
        << ", so times are roofline bounds; give your own with 'calibration'";
}
