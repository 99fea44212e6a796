//===- BundleFiles.cpp - The files of a bundle ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "BundleFiles.h"

#include "Rlx/Support/Files.h"
#include "Rlx/Target/Emit.h"
#include "Runtime/Bundle/BundleJson.h"
#include "Support/Paths.h"
#include "Transforms/Reports/ReportOutput.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/StringSaver.h"

using namespace rlx;

static Error addIr(const Program &program, size_t kernel, Files &files) {
  const std::string &name = program.bundle.kernels[kernel].name;
  llvm::raw_string_ostream(files.emplace_back(name + ".mlir", "").second)
      << program.modules[kernel].get();
  if (program.target.takesSource())
    return Error::success();
  llvm::LLVMContext context;
  Expected<std::unique_ptr<llvm::Module>> module =
      buildLlvmModule(program, kernel, context);
  if (module)
    llvm::raw_string_ostream(files.emplace_back(name + ".ll", "").second)
        << **module;
  return module.takeError();
}

Expected<Files> rlx::emitBundle(const Program &program, bool keepsIr) {
  Files files;
  for (auto [index, kernel] : llvm::enumerate(program.bundle.kernels)) {
    if (kernel.file.empty())
      continue;
    if (Error error = emitKernel(program, index)
                          .moveInto(files.emplace_back(kernel.file, "").second))
      return error;
    if (keepsIr)
      if (Error error = addIr(program, index, files))
        return error;
  }
  addListing(program.bundle, /*notes=*/{}, files);
  return files;
}

void rlx::addListing(const Bundle &bundle, const BundleNotes &notes,
                     Files &files) {
  std::vector<std::string> irFiles;
  for (const std::string &name : llvm::make_first_range(files))
    if (name.ends_with(".mlir") || name.ends_with(".ll"))
      irFiles.push_back(name);
  llvm::raw_string_ostream os(files.emplace_back("bundle.json", "").second);
  writeBundleJson(bundle, notes, irFiles, os);
}

Error rlx::writeFiles(StringRef folder, const Files &files) {
  llvm::BumpPtrAllocator arena;
  llvm::StringSaver paths(arena);
  std::vector<std::pair<StringRef, StringRef>> placed;
  for (const auto &[name, contents] : files) {
    placed.emplace_back(paths.save(folder + "/" + name), contents);
    noteUsedByPass(placed.back().first);
    StringRef parent = llvm::sys::path::parent_path(placed.back().first);
    if (std::error_code code = makeFolders(parent))
      return inputError(parent, "cannot write: " + code.message());
  }
  return writeTogether(placed);
}
