//===- TuningCache.cpp - The text of dispatch-tuning.tsv ------------------===//
// SPDX-License-Identifier: Apache-2.0

// The format is that of MIT-RLX/rlx.

#include "Rlx/Dispatch/TuningCache.h"

#include "Rlx/Support/Files.h"

#include <charconv>
#include <cmath>

using namespace rlx;

static constexpr StringRef versionPrefix = "# rlx gpu dispatch tuning cache v";
static constexpr unsigned version = 2;
static constexpr StringRef columnNames =
    "# arch\top\tbucket\tchoice\tspeedup\tholdouts";

bool TuningKey::operator<(const TuningKey &other) const {
  auto getRank = [](const std::string &token) {
    return token == "matmul" ? 0 : token == "attention" ? 1 : 2;
  };
  return std::forward_as_tuple(arch, getRank(op), op, bucket) <
         std::forward_as_tuple(other.arch, getRank(other.op), other.op,
                               other.bucket);
}

template <typename Integer>
static std::optional<Integer> parseInteger(StringRef text) {
  Integer number = 0;
  text.consume_front("+");
  return text.getAsInteger(10, number) ? std::nullopt : std::optional(number);
}

static std::optional<float> parseFloat(StringRef text) {
  if (!text.starts_with("+-"))
    text.consume_front("+");
  // Wider than a float, so that what is too large for one becomes infinity.
  double number = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    return std::nullopt;
  return static_cast<float>(number);
}

static std::optional<Bucket> parseBucket(StringRef text) {
  SmallVector<StringRef, 3> words;
  text.split(words, '.');
  Bucket bucket;
  if (words.size() != bucket.size())
    return std::nullopt;
  for (auto [band, word] : llvm::zip_equal(bucket, words)) {
    std::optional<uint8_t> number = parseInteger<uint8_t>(word);
    if (!number)
      return std::nullopt;
    band = *number;
  }
  return bucket;
}

static Error addRow(StringRef line, TuningCache &cache) {
  SmallVector<StringRef, 7> fields;
  line.split(fields, '\t', /*MaxSplit=*/6);
  if (fields.size() < 4)
    return llvm::createStringError("fewer than four tab-separated fields");
  fields.resize(7);
  std::optional<Workload::Kind> kind = parseOpToken(fields[1]);
  if (!kind)
    return llvm::createStringError("unknown op '" + abbreviate(fields[1]) +
                                   "'");
  std::optional<Bucket> bucket = parseBucket(fields[2]);
  if (!bucket)
    return llvm::createStringError("the bucket '" + abbreviate(fields[2]) +
                                   "' is not three numbers from 0 to 255");
  Expected<Choice> choice = Choice::parse(fields[3]);
  if (!choice)
    return choice.takeError();
  if (choice->getKind() != *kind)
    return llvm::createStringError(fields[3] + " is for another op");
  cache.rows.insert_or_assign(
      {fields[0].str(), fields[1].str(), *bucket},
      TuningRow{*choice, parseFloat(fields[4]),
                parseInteger<uint16_t>(fields[5]).value_or(0),
                fields[6].empty() ? "" : "\t" + fields[6].str()});
  ++cache.applied;
  return Error::success();
}

Expected<TuningCache> TuningCache::parse(StringRef text) {
  TuningCache cache;
  text.consume_front(utf8ByteOrderMark);
  for (unsigned number = 1; !text.empty(); ++number) {
    StringRef line = takeLine(text).trim();
    unsigned stated = 0;
    if (StringRef rest = line;
        rest.consume_front(versionPrefix) && !rest.consumeInteger(10, stated)) {
      if (stated > version)
        return llvm::createStringError("it has version " + Twine(stated) +
                                       ", and this build reads up to " +
                                       Twine(version));
    } else if (line.starts_with("#")) {
      if (line != columnNames)
        cache.otherLines.push_back(line.str());
    } else if (Error error =
                   line.empty() ? Error::success() : addRow(line, cache)) {
      cache.skips.push_back({number, toString(std::move(error))});
      cache.otherLines.push_back(line.str());
    }
  }
  return cache;
}

static std::string spellSpeedup(std::optional<float> speedup) {
  if (!speedup || std::isnan(*speedup))
    return speedup ? "NaN" : "-";
  std::array<char, 64> text;
  return {text.data(), std::to_chars(text.begin(), text.end(), *speedup,
                                     std::chars_format::fixed, 4)
                           .ptr};
}

std::string TuningCache::str() const {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << versionPrefix << version << '\n' << columnNames << '\n';
  for (const auto &[key, row] : rows)
    os << llvm::join_items('\t', key.arch, key.op, stringify(key.bucket),
                           row.choice.str(), spellSpeedup(row.speedup),
                           std::to_string(row.holdouts))
       << row.extra << '\n';
  for (const std::string &line : otherLines)
    os << line << '\n';
  return text;
}
