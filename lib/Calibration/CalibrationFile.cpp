//===- CalibrationFile.cpp - Calibrations in TOML -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Calibration/Calibration.h"

#include "Catalog/DataFile.h"
#include "Rlx/Catalog/Builtin.h"
#include "Rlx/Support/Document.h"
#include "Rlx/Support/PortableMath.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <charconv>

using namespace rlx;

static constexpr StringRef schema = "rlx.calibration/1";

/// To five digits, in any locale.
static std::string spell(double number) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), number,
                              std::chars_format::general, 5)
                    .ptr};
}

static double readWithin(const Field &field, double min, double max) {
  double number = field.number();
  if (number >= min && number <= max)
    return number;
  field.expected("a number from " + spell(min) + " to " + spell(max));
  return max;
}

static std::vector<double> readConstants(const Field &table,
                                         ArrayRef<ConstantName> names) {
  auto terms = llvm::map_to_vector(
      names, [](const ConstantName &name) { return name.term; });
  terms.erase(llvm::unique(terms), terms.end());
  table.allowKeys(terms);

  constexpr double most = 2 << KernelFit::mostDoublings;
  std::vector<double> logConstants(names.size());
  for (StringRef term : terms) {
    Field factors = table[term];
    if (!factors["scale"])
      factors["scale"].expected("a number");
    for (StringRef factor : factors.keys()) {
      const auto *found = llvm::find_if(names, [&](const ConstantName &name) {
        return name.term == term && name.factor == factor;
      });
      if (found == names.end())
        factors[factor].fail("the term has no such factor");
      else
        logConstants[found - names.begin()] =
            portable::log2(readWithin(factors[factor], 1 / most, most));
    }
  }
  return logConstants;
}

static void readFits(const Field &list, std::vector<KernelFit> &fits) {
  auto formatNames = llvm::map_to_vector(
      getTableFormats(), [](const Operands &format) { return format.name; });
  std::map<TimedOp, std::vector<ConstantName>> names;
  for (const Field &entry : list.items()) {
    entry.allowKeys({"op", "kernel", "format", "replay_us", "terms"});
    KernelFit fit{static_cast<TimedOp>(entry["op"].choice(timedOpNames)),
                  getTableFormats()[entry["format"].choice(formatNames)],
                  readWithin(entry["replay_us"], 0, 1e9)};
    if (ArrayRef<TimedKernel> kernels = getTimedKernels(fit.op);
        !kernels.empty())
      fit.kernel = kernels[entry["kernel"].choice(getTimedKernelNames(fit.op))];
    else if (entry["kernel"])
      entry["kernel"].fail(stringify(fit.op) + " has only one kernel");
    if (!names.contains(fit.op))
      names[fit.op] = nameConstants(fit.op);
    fit.logConstants = readConstants(entry["terms"], names[fit.op]);
    if (llvm::any_of(fits, [&](const KernelFit &other) {
          return other.op == fit.op && other.kernel == fit.kernel &&
                 other.operands.name == fit.operands.name;
        }))
      entry["format"].fail("an earlier fit has this op and format");
    fits.push_back(std::move(fit));
  }
}

static Expected<Calibration> parseCalibration(TextFile file) {
  auto document = parseDataFile(std::move(file), schema);
  if (!document)
    return document.takeError();
  Field root = (*document)->root();
  root.allowKeys({"schema", "device", "source", "launch_us",
                  "memory_efficiency", "compute_efficiency", "error", "fit"});
  Calibration calibration{root["device"].text().str(),
                          root["source"].text().str(),
                          readWithin(root["launch_us"], 0, 1e9),
                          readWithin(root["memory_efficiency"], 0.001, 1),
                          readWithin(root["compute_efficiency"], 0.001, 1)};

  SmallVector<StringRef> subjects{"step"};
  llvm::append_range(subjects, timedOpNames);
  root["error"].allowKeys(subjects);
  for (StringRef subject : subjects) {
    if (Field error = root["error"][subject]) {
      error.allowKeys({"median", "p90"});
      double median = readWithin(error["median"], 0, 1e9);
      calibration.errors.push_back(
          {subject.str(), median, readWithin(error["p90"], median, 1e9)});
    }
  }
  readFits(root["fit"], calibration.fits);
  if (Error error = (*document)->takeError())
    return error;
  return calibration;
}

Expected<Calibration> rlx::loadCalibration(StringRef nameOrPath) {
  Expected<TextFile> file =
      readFileOrBuiltin(nameOrPath, "calibrations", "calibration");
  return file ? parseCalibration(std::move(*file)) : file.takeError();
}

std::optional<std::string> rlx::findEngineCalibration(StringRef name,
                                                      StringRef engine) {
  std::string own = (name + "-" + engine).str();
  if (!llvm::is_contained(getBuiltinNames("calibrations"), own))
    return std::nullopt;
  return own;
}

static void printFit(llvm::raw_ostream &os, const KernelFit &fit) {
  os << "\n[[fit]]\nop = \"" << stringify(fit.op);
  if (fit.kernel != TimedKernel::Only)
    os << "\"\nkernel = \"" << stringify(fit.kernel);
  os << "\"\nformat = \"" << fit.operands.name
     << "\"\nreplay_us = " << spell(fit.replayUs);
  StringRef term;
  std::vector<ConstantName> names = nameConstants(fit.op);
  for (auto [name, logConstant] : llvm::zip_equal(names, fit.logConstants)) {
    if (name.term != term)
      os << (term.empty() ? "" : " }") << "\nterms." << name.term << " = { ";
    else if (logConstant != 0)
      os << ", ";
    else
      continue;
    term = name.term;
    os << name.factor << " = " << spell(portable::exp2(logConstant));
  }
  os << " }\n";
}

std::string rlx::printCalibration(const Calibration &calibration) {
  // TOML takes the strings of JSON.
  auto quote = [](StringRef text) {
    return llvm::json::Value(
        llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text));
  };
  std::string text;
  llvm::raw_string_ostream os(text);
  os << "schema = " << quote(schema)
     << "\ndevice = " << quote(calibration.device)
     << "\nsource = " << quote(calibration.source)
     << "\nlaunch_us = " << spell(calibration.launchUs)
     << "\nmemory_efficiency = " << spell(calibration.memoryEfficiency)
     << "\ncompute_efficiency = " << spell(calibration.computeEfficiency)
     << '\n';
  for (const ExpectedError &error : calibration.errors)
    os << "error." << error.of << " = { median = " << spell(error.median)
       << ", p90 = " << spell(error.p90) << " }\n";
  for (const KernelFit &fit : calibration.fits)
    printFit(os, fit);
  return text;
}
