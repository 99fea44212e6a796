//===- ReplaceBundle.cpp - A bundle in the place of another ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "BundleFiles.h"

#include "Rlx/Support/Document.h"
#include "Runtime/Header/WriteHeader.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <set>

using namespace rlx;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

namespace {
/// The files that the bundle in a folder lists, by their paths within it.
class EarlierBundle {
public:
  explicit EarlierBundle(StringRef folder);
  std::set<std::string> files;

private:
  /// Adds the file, and visits it, if it is one of our formats.
  void addListing(const std::string &name, StringRef format,
                  llvm::function_ref<void(const Field &)> visit);
  void addBundle(const std::string &prefix);

  StringRef folder;
};
} // namespace

void EarlierBundle::addListing(const std::string &name, StringRef format,
                               llvm::function_ref<void(const Field &)> visit) {
  // The listing of a large model may pass the limit on other JSON.
  auto document = llvm::expectedToOptional(
      Document::readJson((folder + "/" + name).str(), limits::pipedBytes));
  if (!document)
    return;
  Field root = (*document)->root();
  // The metadata of a circuit is written by hand.
  if (root["schema"].textOr("").starts_with(("rlx." + format + "/").str()) &&
      !root["circuit"] && files.insert(name).second)
    visit(root);
}

void EarlierBundle::addBundle(const std::string &prefix) {
  addListing(prefix + "bundle.json", "bundle", [&](const Field &root) {
    std::vector<Field> names = root["ir_files"].items();
    if (root["header"].textOr("") == headerFileName)
      names.push_back(root["header"]);
    // A file of another name is one that the user put in the kernel's place.
    for (const Field &kernel : root["kernels"].items())
      if (path::stem(kernel["file"].textOr("")) == kernel["name"].textOr(""))
        names.push_back(kernel["file"]);
    for (const Field &name : names)
      if (name.isText())
        files.insert(prefix + name.text().str());
  });
}

EarlierBundle::EarlierBundle(StringRef folder) : folder(folder) {
  addBundle("");
  addListing("metadata.json", "metadata", [](const Field &) {});
  addListing("tuning.json", "tuning", [&](const Field &root) {
    for (const Field &tuned : root["cases"].items())
      for (const Field &shape : tuned["shapes"].items())
        for (StringRef variant : shape["candidates"].keys())
          addBundle(shape["candidates"][variant].text().str() + "/");
  });
}

/// Removes the file, and the folders that this leaves empty, unless an edited
/// listing or a link leads out of `root`, which is a real path.
static void removeWithin(StringRef root, StringRef name) {
  std::string file = (root + "/" + name).str();
  llvm::SmallString<256> real;
  if (fs::real_path(file, real) || real != file || !fs::is_regular_file(file))
    return;
  for (StringRef entry = file;
       entry.size() > root.size() && !fs::remove(entry);)
    entry = path::parent_path(entry);
}

Error rlx::replaceBundle(StringRef folder, const Files &files) {
  std::set<std::string> stale = EarlierBundle(folder).files;
  for (const std::string &name : llvm::make_first_range(files)) {
    // Any other file has the name of a kernel, which no user's file has.
    std::string file = (folder + "/" + name).str();
    if (!stale.erase(name) && !name.starts_with("candidates/") &&
        (name.ends_with(".json") || name == headerFileName) &&
        fs::is_regular_file(file))
      return inputError(file, "cannot write: this file is not part of a "
                              "bundle; move it, or choose another folder");
  }
  if (Error error = writeFiles(folder, files))
    return error;
  if (llvm::SmallString<256> root; !fs::real_path(folder, root))
    for (const std::string &name : stale)
      removeWithin(root, name);
  return Error::success();
}
