//===- CostWording.cpp - What reports say of their times ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "CostWording.h"

#include "Support/Numbers.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;

static std::vector<ExpectedError> getErrors(Pricing pricing) {
  std::vector<ExpectedError> errors;
  if (pricing.calibration && !pricing.isProvisional)
    llvm::copy_if(pricing.calibration->errors, std::back_inserter(errors),
                  [&](const ExpectedError &error) {
                    return pricing.coversStep || error.of != "step";
                  });
  return errors;
}

static std::string describeErrors(Pricing pricing, bool isBrief) {
  std::vector<ExpectedError> errors = getErrors(pricing);
  if (auto step = llvm::find_if(
          errors,
          [](const ExpectedError &error) { return error.of == "step"; });
      isBrief && step != errors.end())
    errors = {*step};
  if (errors.empty())
    return "Their error was not measured.";
  std::vector<std::string> parts;
  for (const ExpectedError &error : errors) {
    std::string subject = error.of == "step"   ? "a whole step"
                          : error.of == "gemm" ? "GEMM"
                                               : error.of;
    llvm::replace(subject, '_', ' ');
    parts.push_back(subject + " " + withDecimals(100 * error.median, 0) +
                    "% (" + withDecimals(100 * error.p90, 0) + "%)");
  }
  return "Expected error, as median (p90): " + llvm::join(parts, ", ") + "." +
         (pricing.coversStep ? ""
                             : " The error was not measured for other "
                               "dialects' ops, and so is unknown for a step.");
}

std::string rlx::describeTimes(Pricing pricing, bool isBrief) {
  const Calibration *calibration = pricing.calibration;
  std::string basis =
      !calibration ? "Times are roofline bounds, not measurements."
      : calibration->isCoarse()
          ? "Times are coarse estimates: no kernel was timed on this device."
          : "Times are estimates, calibrated on timed kernels.";
  if (pricing.isProvisional)
    return basis + " They cover only what RLX understood, and may be far off.";
  return calibration ? basis + " " + describeErrors(pricing, isBrief) : basis;
}

std::vector<std::string> rlx::describeMethod(Pricing pricing,
                                             const Device &device) {
  std::vector<std::string> peaks;
  for (auto [unit, peak] : device.peakTflops)
    peaks.push_back(stringify(unit).str() + " " + shortest(peak));
  std::string roofline =
      "the longer of its bytes at " + shortest(device.bandwidthGBps) +
      " GB/s and its FLOPs at the peak of its operands' format (TFLOPS: " +
      llvm::join(peaks, ", ") + ").";
  const Calibration *calibration = pricing.calibration;
  if (!calibration)
    return {"Each op takes " + roofline + " A step is the sum of its ops.",
            "The bound assumes no fusion, no reuse from L2, no overlap and no "
            "launch overhead. Real steps take longer, and small ops many times "
            "longer, so use a profile once the model runs."};

  std::vector<std::string> sentences{
      "An op's roofline bound is " + roofline,
      "The library's fusions are applied, and a step is the sum of its "
      "kernels, with no host overhead. A missing kernel is priced as a fast "
      "one, and so is a fallback unless an extra cost is listed for it.",
      "The calibration is that of " + calibration->device + ", from " +
          calibration->source + "."};
  std::map<TimedOp, std::vector<StringRef>> formats;
  for (const KernelFit &fit : calibration->fits)
    if (!llvm::is_contained(formats[fit.op], fit.operands.name))
      formats[fit.op].push_back(fit.operands.name);
  std::vector<std::string> fits;
  for (const auto &[op, names] : formats)
    fits.push_back(stringify(op).str() + " (" + llvm::join(names, ", ") + ")");
  if (!fits.empty() && !pricing.isProvisional)
    sentences.push_back(
        "It has fits of " + llvm::join(fits, ", ") +
        ", to which the expected errors of ops apply. Another format "
        "borrows the nearest fit, with an error that was not measured. " +
        describeErrors(pricing, /*isBrief=*/false));
  sentences.push_back(
      "A kernel without a fit takes " + shortest(calibration->launchUs) +
      " µs to launch, and then reaches " +
      percent(calibration->memoryEfficiency) + " of the bandwidth or " +
      percent(calibration->computeEfficiency) + " of the peak.");
  return sentences;
}

void rlx::writePricing(JsonWriter &json, Pricing pricing) {
  const Calibration *calibration = pricing.calibration;
  json.attributeObject("cost", [&] {
    json.field("basis", stringify(pricing.getBasis()));
    json.field("coarse", calibration && calibration->isCoarse());
    json.field("source",
               calibration ? std::optional(calibration->source) : std::nullopt);
    json.objects("expected_error", getErrors(pricing),
                 [](JsonWriter &json, const ExpectedError &error) {
                   json.field("of", error.of);
                   json.field("median", error.median);
                   json.field("p90", error.p90);
                 });
  });
}
