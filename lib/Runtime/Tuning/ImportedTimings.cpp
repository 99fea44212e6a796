//===- ImportedTimings.cpp - Samples from a CSV ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Runtime/Timings.h"

#include "Support/Csv/CsvCells.h"
#include "Support/Numbers.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Path.h"

#include <cmath>

using namespace rlx;

namespace {
class ImportedTimings final : public Timings {
public:
  Error read(const TextFile &file, const TuningPlan &plan);

  std::string getSource() const override { return "imported from " + name; }
  std::string findMismatch() const override { return ""; }
  Expected<std::optional<double>> measureError(const Shape &shape,
                                               StringRef variant) override {
    const Samples &samples = find(shape, variant);
    return samples.times.empty() ? std::nullopt : std::optional(samples.error);
  }
  Expected<std::vector<Pair>> compare(const Shape &shape,
                                      StringRef variant) override;

private:
  struct Samples {
    double floorUs;
    std::vector<double> times;
    /// The worst.
    double error = 0;
  };

  const Samples &find(const Shape &shape, StringRef variant) const {
    return byFolder.at(shape.folders.find(variant)->second);
  }

  std::string name;
  llvm::StringMap<Samples> byFolder;
};
} // namespace

Error ImportedTimings::read(const TextFile &file, const TuningPlan &plan) {
  name = llvm::sys::path::filename(file.path);
  for (const TuningPlan::Case &tuned : plan.cases)
    for (const Shape &shape : tuned.shapes)
      for (const std::string &folder : llvm::make_second_range(shape.folders))
        byFolder[folder].floorUs = shape.floorUs;
  auto rows = readCsv(file, {"bundle", "time_us", "error"});
  if (!rows)
    return rows.takeError();
  if (rows->empty())
    return inputError(file.path, "there are no samples");

  auto expected = [&](const CsvCell &cell, const Twine &what) {
    return file.errorAt(cell.offset, "expected " + what + ", found '" +
                                         abbreviate(cell.text) + "'");
  };
  CsvNumbers numbers(file, /*prefersPoint=*/true);
  for (ArrayRef<CsvCell> row : *rows)
    for (const CsvCell &cell : row.drop_front())
      numbers.observe(cell);
  for (const std::vector<CsvCell> &row : *rows) {
    auto found = byFolder.find(row[0].text);
    if (found == byFolder.end())
      return expected(row[0], "the folder of a candidate in tuning.json");
    Samples &samples = found->second;
    std::optional<double> time, error;
    if (Error fault = numbers.read(row[1]).moveInto(time))
      return fault;
    if (Error fault = numbers.read(row[2]).moveInto(error))
      return fault;
    if (!time)
      return expected(row[1], "a number such as 1234.5");
    if (!isPlausible(*time, samples.floorUs))
      return expected(row[1], "microseconds, not far below the roofline bound "
                              "of " +
                                  rounded(samples.floorUs));
    if (!error || *error < 0)
      return expected(row[2], "a relative error such as 0.001, or nan");
    samples.times.push_back(*time);
    samples.error =
        std::isnan(*error) ? *error : std::max(samples.error, *error);
  }

  constexpr size_t fewestSamples = 5;
  for (const std::vector<CsvCell> &row : *rows)
    if (size_t count = byFolder.at(row[0].text).times.size();
        count < fewestSamples)
      return file.errorAt(
          row[0].offset,
          "noise cannot be judged from fewer than " + Twine(fewestSamples) +
              " samples, and this candidate has " + Twine(count));
  return Error::success();
}

Expected<std::vector<Timings::Pair>>
ImportedTimings::compare(const Shape &shape, StringRef variant) {
  // The default is paired with its own next sample.
  ArrayRef<double> times = find(shape, variant).times;
  std::vector<Pair> pairs;
  for (auto [defaultUs, candidateUs] :
       llvm::zip(find(shape, shape.defaultVariant).times,
                 times.drop_front(variant == shape.defaultVariant)))
    pairs.push_back({defaultUs, candidateUs});
  return pairs;
}

Expected<std::unique_ptr<Timings>> rlx::importTimings(StringRef csvPath,
                                                      const TuningPlan &plan) {
  Expected<TextFile> file = readTextFile(csvPath);
  if (!file)
    return file.takeError();
  auto timings = std::make_unique<ImportedTimings>();
  if (Error error = timings->read(*file, plan))
    return error;
  return timings;
}
