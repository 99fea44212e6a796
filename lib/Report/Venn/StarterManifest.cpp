//===- StarterManifest.cpp - A manifest of what one model uses ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "StarterManifest.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <set>

using namespace rlx;

/// Sizes that kernels are usually compiled for.
static constexpr StringRef compiledSizes[] = {
    "block",      "gqa_ratio", "head_dim", "kernel_size",
    "latent_dim", "ratio",     "rope_dim", "rotary_dim",
    "state_size", "streams",   "value_dim"};
/// Sizes that a kernel may take at any value, if it takes them at all.
static constexpr StringRef optionalSizes[] = {"chunk", "window"};
/// Sizes of which 1 stands for a simpler kernel.
static constexpr StringRef countedParts[] = {"groups", "ranks"};

/// JSON's strings are TOML's too.
static std::string quote(StringRef text) {
  return llvm::formatv("{0}", llvm::json::Value(llvm::json::fixUTF8(text)));
}

/// The kind of a parameter and the constraint on it; none for a plain size.
static std::optional<std::pair<StringRef, std::string>>
constrain(StringRef name, const ParamValue &value) {
  const auto *size = std::get_if<int64_t>(&value);
  if (const auto *text = std::get_if<std::string>(&value))
    return {{"policy", quote(*text)}};
  if (!size)
    return {{"policy", stringify(value)}};
  if (llvm::is_contained(compiledSizes, name))
    return {{"compile", stringify(value)}};
  int64_t none = llvm::is_contained(countedParts, name);
  if (!none && !llvm::is_contained(optionalSizes, name))
    return std::nullopt;
  return {{"policy", *size > none ? "{ min = " + std::to_string(none + 1) + " }"
                                  : stringify(value)}};
}

static void printFamily(StringRef op, ArrayRef<const Site *> sites,
                        const Vocabulary &vocabulary, llvm::raw_ostream &os) {
  std::set<std::string> kinds;
  std::map<std::string, std::set<StringRef>> points;
  for (const Site *site : sites) {
    std::vector<std::string> where;
    // The parameters of a foreign op only tell its uses apart.
    if (vocabulary.contains(op) || op.starts_with("declared."))
      for (const auto &[name, value] : site->params)
        if (auto constraint = constrain(name, value)) {
          kinds.insert(name + " = " + quote(constraint->first));
          where.push_back(name + " = " + constraint->second);
        }
    points[llvm::join(where, ", ")].insert(site->name);
  }
  StringRef id = op;
  id.consume_front("rlx.");
  os << "\n[[family]]\nid = " << quote(id) << "\nop = " << quote(op) << '\n';
  if (!kinds.empty())
    os << "params = { " << llvm::join(kinds, ", ") << " }\n";
  for (const auto &[where, names] : points) {
    os << "\n[[family.point]]\n";
    if (!where.empty())
      os << "where = { " << where << " }\n";
    os << "source = " << quote("what runs " + llvm::join(names, ", ")) << '\n';
  }
}

std::string rlx::printStarterManifest(const Model &model, const Device &device,
                                      const Vocabulary &vocabulary) {
  llvm::MapVector<StringRef, std::vector<const Site *>> sites;
  for (const Section *section : {&model.main, &model.getSection(Mode::Draft)})
    for (const Site &site : section->sites)
      if (site.op != "rlx.opaque" && site.op != "rlx.unexplained")
        sites[site.standardOp.empty() ? site.op : site.standardOp].push_back(
            &site);

  std::string text;
  llvm::raw_string_ostream os(text);
  os << "# The kernels that one model uses. Widen each point to what your "
        "kernel "
        "accepts, and give its file as the source.\n"
        "# Sizes that are not named, such as a GEMM's n and k, count as free.\n"
        "schema = \"rlx.library/1\"\nname = \"ours\"\nversion = \"1\"\n"
     << "description = " << quote("What runs " + model.info.name + ".")
     << "\narchs = [" << quote(device.arch) << "]\ncomplete = true\n";
  for (const auto &[op, users] : sites)
    printFamily(op, users, vocabulary, os);
  return text;
}
