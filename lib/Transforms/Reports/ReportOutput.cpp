//===- ReportOutput.cpp - Where and how a report is written ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ReportOutput.h"

#include "Rlx/Support/Files.h"
#include "Rlx/Transforms/Passes.h"
#include "Support/Invocation.h"
#include "Transforms/Options/Options.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace rlx;
namespace fs = llvm::sys::fs;

static constexpr StringRef formats[] = {"md", "json", "html"};

Expected<ReportOutput> ReportOutput::get(StringRef output, StringRef format,
                                         bool check) {
  std::string chosen = format.str();
  if (chosen.empty()) {
    std::string extension = llvm::sys::path::extension(output).lower();
    chosen = extension == ".json" || extension == ".html" ? extension.substr(1)
                                                          : "md";
  }
  if (Error error = checkChoices("format", chosen, formats))
    return error;
  if (check && (output.empty() || output == "-"))
    return optionError("check", "needs a file as the output");

  ReportOutput result;
  result.path = output;
  result.format = chosen;
  result.check = check;
  return result;
}

void ReportOutput::setCommand(ModuleOp input, StringRef pass,
                              ArrayRef<std::string> options) {
  name = pass;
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
  Invocation &invocation = Invocation::getCurrent();
  std::scoped_lock lock(invocation.mutex);
  invocation.otherFiles.insert(path.str());
}

bool rlx::isUsedByPass(StringRef path) {
  Invocation &invocation = Invocation::getCurrent();
  std::scoped_lock lock(invocation.mutex);
  return isAmong(path, invocation.otherFiles);
}

Error rlx::checkHoldsNoReport(StringRef path) {
  Invocation &invocation = Invocation::getCurrent();
  std::scoped_lock lock(invocation.mutex);
  if (!isAmong(path, invocation.reportFiles))
    return Error::success();
  return inputError(path, "cannot write: this process has already written a "
                          "report here; give each its own output");
}

bool ReportOutput::showsFigures() const {
  return format == "html" || Invocation::getCurrent().wantsAllFormats;
}

Error ReportOutput::render(function_ref<Page()> layOut,
                           function_ref<void(raw_ostream &)> writeJson) const {
  std::optional<Page> page;
  auto renderAs = [&](StringRef chosen) {
    std::string text;
    llvm::raw_string_ostream os(text);
    // The writers put a character at a time.
    os.SetBuffered();
    if (chosen != "json" && !page)
      page = layOut();
    if (chosen == "json")
      writeJson(os);
    else if (chosen == "html")
      writeHtml(*page, os);
    else
      writeMarkdown(*page, os);
    os.flush();
    return text;
  };

  std::string text = renderAs(format);
  if (Invocation &invocation = Invocation::getCurrent();
      invocation.wantsAllFormats) {
    for (StringRef each : formats)
      invocation.outputs.push_back(
          {name, each.str(), each == format ? text : renderAs(each)});
    if (isPrinted())
      return Error::success();
  }
  return check ? compare(text) : write(text);
}

Error ReportOutput::write(StringRef text) const {
  Invocation &invocation = Invocation::getCurrent();
  if (isPrinted() && invocation.isEmbedded) {
    invocation.outputs.push_back({name, format, text.str()});
    return Error::success();
  }
  if (path.empty()) {
    llvm::errs() << text;
    return takeWriteError(llvm::errs(), "standard error");
  }
  if (path == "-" || (fs::exists(path) && !fs::is_regular_file(path)))
    return writeAtomically(path, text);
  // By name too, since a pass may have stripped the input's location.
  if (isAmong(path, inputs) || llvm::sys::path::filename(path) == "config.json")
    return inputError(path, "cannot write: reports are made from this file");

  std::scoped_lock lock(invocation.mutex);
  if (Error error = checkHoldsNoReport(path))
    return error;
  if (Error error = writeAtomically(path, text))
    return error;
  invocation.reportFiles.insert(path);
  return Error::success();
}
