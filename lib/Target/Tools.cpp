//===- Tools.cpp - Running the programs of LLVM ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Target/Tools.h"

#include "Rlx/Support/Files.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <dlfcn.h>

using namespace rlx;
namespace fs = llvm::sys::fs;

static Expected<std::string> findTool(StringRef name) {
  std::string versioned = (name + "-" + Twine(LLVM_VERSION_MAJOR)).str();
  // The wheel has a folder of them beside its library.
  Dl_info self{};
  dladdr(reinterpret_cast<void *>(&findTool), &self);
  std::string beside =
      (llvm::sys::path::parent_path(self.dli_fname) + "/rlx-tools").str();
  using llvm::sys::findProgramByName;
  for (const auto &path :
       {findProgramByName(name, {beside, RLX_LLVM_TOOLS}),
        findProgramByName(versioned), findProgramByName(name)})
    if (path)
      return *path;
  return llvm::createStringError("this target needs " + versioned + " or " +
                                 name + ", which is not installed");
}

Expected<std::string>
rlx::runTool(StringRef name, ArrayRef<StringRef> arguments, StringRef input,
             ArrayRef<std::pair<StringRef, StringRef>> companions) {
  Expected<std::string> program = findTool(name);
  if (!program)
    return program;
  llvm::SmallString<128> folder;
  // LLVM's tools replace each % in the path of their output.
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, folder);
  std::string prefix = folder.str().contains('%') ? "/tmp/rlx" : "rlx";
  if (std::error_code code = fs::createUniqueDirectory(prefix, folder))
    return llvm::createStringError("cannot make a temporary folder: " +
                                   code.message());
  llvm::scope_exit cleanUp([&] { (void)fs::remove_directories(folder); });
  auto locate = [&](StringRef file) { return (folder + "/" + file).str(); };
  std::string source = locate("input"), result = locate("output"),
              log = locate("log");
  if (Error error = writeAtomically(source, input))
    return error;
  for (auto [file, text] : companions)
    if (Error error = writeAtomically(locate(file), text))
      return error;

  SmallVector<StringRef> words{*program};
  for (StringRef argument : arguments)
    words.push_back(argument == "{}" ? folder.str() : argument);
  words.append({source, "-o", result});
  if (llvm::sys::ExecuteAndWait(
          *program, words, std::nullopt,
          {StringRef(), StringRef(log), StringRef(log)}) == 0)
    return readBytes(result, INT64_MAX);
  return llvm::createStringError(
      *program + " failed: " +
      llvm::expectedToOptional(readBytes(log, limits::fileBytes)).value_or(""));
}
