//===- ReportOutput.cpp - Where and how a report is written ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ReportOutput.h"

#include "Rlx/Support/Files.h"
#include "Rlx/Transforms/Passes.h"
#include "Transforms/Options/Options.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <mutex>
#include <set>

using namespace mlir;
using namespace rlx;
namespace fs = llvm::sys::fs;

Expected<ReportOutput> ReportOutput::get(StringRef output, StringRef format,
                                         bool check) {
  std::string chosen = format.str();
  if (chosen.empty()) {
    std::string extension = llvm::sys::path::extension(output).lower();
    chosen = extension == ".json" || extension == ".html" ? extension.substr(1)
                                                          : "md";
  }
  if (Error error = checkChoices("format", chosen, {"md", "json", "html"}))
    return error;
  if (check && (output.empty() || output == "-"))
    return optionError("check", "needs a file as the output");

  ReportOutput result;
  result.path = output;
  result.format = chosen;
  result.check = check;
  return result;
}

static std::string quoteForShell(StringRef word) {
  if (llvm::all_of(word, [](char c) {
        return llvm::isAlnum(c) || StringRef("_-./").contains(c);
      }))
    return word.str();
  return "'" + llvm::join(llvm::split(word, '\''), "'\\''") + "'";
}

void ReportOutput::setCommand(ModuleOp input, StringRef pass,
                              ArrayRef<std::string> options) {
  auto file = input.getLoc()->findInstanceOf<FileLineColLoc>();
  StringRef inputPath = file && fs::exists(file.getFilename().getValue())
                            ? file.getFilename().getValue()
                            : "INPUT";
  protect(inputPath);
  command = ("rlx-opt " + quoteForShell(inputPath) + " -o /dev/null --" + pass +
             "=" + quoteForShell(llvm::join(options, " ")))
                .str();
}

Error ReportOutput::compare(StringRef text) const {
  std::string remedy = "; regenerate it with: " + command;
  auto stored = llvm::MemoryBuffer::getFile(path);
  if (!stored)
    return inputError(path, "cannot read the report: " +
                                stored.getError().message() + remedy);
  StringRef old = (*stored)->getBuffer();
  if (old == text)
    return Error::success();

  size_t offset = std::ranges::mismatch(text, old).in1 - text.begin();
  TextFile current{path, text.str()};
  Position position = current.positionOf(offset);
  std::string cause =
      "should read '" + abbreviate(current.lineFrom(position)) + "' from here";
  if (old.substr(offset).starts_with("\r\n"))
    cause = "ends in CRLF";
  else if (offset == text.size())
    cause = "should not be there";
  return inputError(path, position,
                    "the report is stale: line " + Twine(position.line) + " " +
                        cause + remedy);
}

namespace {
/// The one piece of process-wide state: under --split-input-file, passes that
/// write to one file share not even a context.
struct WrittenReports {
  std::recursive_mutex mutex;
  std::set<std::string> paths;
  /// The other files that passes have read or written.
  std::set<std::string> others;
};
} // namespace

static WrittenReports &getWrittenReports() {
  static WrittenReports reports;
  return reports;
}

static bool isAmong(StringRef path, const auto &others) {
  return llvm::any_of(others, [&](const std::string &other) {
    return fs::equivalent(path, other);
  });
}

void ReportOutput::protect(StringRef input) {
  inputs.push_back(input.str());
  noteUsedByPass(input);
}

void rlx::noteUsedByPass(StringRef path) {
  WrittenReports &written = getWrittenReports();
  std::scoped_lock lock(written.mutex);
  written.others.insert(path.str());
}

bool rlx::isUsedByPass(StringRef path) {
  WrittenReports &written = getWrittenReports();
  std::scoped_lock lock(written.mutex);
  return isAmong(path, written.others);
}

Error rlx::checkHoldsNoReport(StringRef path) {
  WrittenReports &written = getWrittenReports();
  std::scoped_lock lock(written.mutex);
  if (!isAmong(path, written.paths))
    return Error::success();
  return inputError(path, "cannot write: this process has already written a "
                          "report here; give each its own output");
}

Error ReportOutput::write(StringRef text) const {
  if (path.empty()) {
    llvm::errs() << text;
    return takeWriteError(llvm::errs(), "standard error");
  }
  if (path == "-" || (fs::exists(path) && !fs::is_regular_file(path)))
    return writeAtomically(path, text);
  // By name too, since a pass may have stripped the input's location.
  if (isAmong(path, inputs) || llvm::sys::path::filename(path) == "config.json")
    return inputError(path, "cannot write: reports are made from this file");

  WrittenReports &written = getWrittenReports();
  std::scoped_lock lock(written.mutex);
  if (Error error = checkHoldsNoReport(path))
    return error;
  if (Error error = writeAtomically(path, text))
    return error;
  written.paths.insert(path);
  return Error::success();
}
