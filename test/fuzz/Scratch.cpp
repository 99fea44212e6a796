//===- Scratch.cpp - The files of one input -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Scratch.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

using namespace rlx;
namespace fs = llvm::sys::fs;

static void require(std::error_code code) {
  if (code)
    llvm::reportFatalUsageError("no scratch space: " + Twine(code.message()));
}

namespace {
struct Folder {
  Folder() { require(fs::createUniqueDirectory("rlx-fuzz", path)); }
  ~Folder() { (void)fs::remove_directories(path); }

  llvm::SmallString<64> path;
};
} // namespace

StringRef fuzz::takeFile(StringRef &input) {
  auto [file, rest] = input.split('\f');
  input = rest;
  return file;
}

StringRef fuzz::getScratchFolder() {
  static Folder folder;
  return folder.path;
}

std::string fuzz::save(StringRef name, StringRef contents) {
  std::string path = (getScratchFolder() + "/" + name).str();
  require(fs::remove(path));
  if (contents.empty())
    return "";
  std::error_code code;
  llvm::raw_fd_ostream file(path, code);
  require(code);
  file << contents;
  return path;
}
