//===- WriteHeader.cpp - The C header of a bundle -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "WriteHeader.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using Kind = Bundle::Kind;
using llvm::formatv;

static constexpr StringRef runtime[] = {
#include "Driver.h.inc"
    ,
#include "Launcher.h.inc"
};

std::string rlx::makeIdentifier(StringRef text) {
  SmallVector<StringRef> words;
  for (text = text.drop_until(llvm::isAlpha); !text.empty();
       text = text.drop_while(llvm::isAlnum).drop_until(llvm::isAlnum))
    words.push_back(text.take_while(llvm::isAlnum));
  return llvm::join(words, "_");
}

/// A literal of C, which is also safe in a comment. Names come from the model.
static std::string quote(StringRef text) {
  std::string quoted;
  llvm::raw_string_ostream os(quoted);
  for (unsigned char c : text) {
    if (llvm::isPrint(c) && !StringRef("\"\\?").contains(c))
      os << c;
    else
      os << llvm::format("\\%03o", c);
  }
  return '"' + quoted + '"';
}

static std::string quoteAll(const auto &texts) {
  return llvm::join(llvm::map_range(texts, quote), ", ");
}

/// What a table of the batch holds; empty for any other input.
static StringRef describeTable(StringRef name) {
  static constexpr std::pair<StringRef, StringRef> tables[] = {
      {"counts", "The number of tokens, and of those that need logits."},
      {"positions", "Each token's position in its sequence."},
      {"pages", "For each sequence, its pages of the KV cache."},
      {"sequences", "Each token's sequence, as a row of the page table."},
      {"starts", "Each sequence's first token, and then the number of tokens."},
      {"wanted", "The tokens that need logits."},
      {"slots", "Each sequence's slot of the state."},
      {"tensor_rank", "The index of this rank's share of the vocabulary."},
      {"expert_rank", "The index of this rank's share of the experts."}};
  for (auto [table, meaning] : tables)
    if (name == table || name.ends_with(("." + table).str()))
      return meaning;
  return "";
}

namespace {
/// A field of an entry's arguments.
struct Argument {
  std::string field, meaning;
};

class HeaderWriter {
public:
  HeaderWriter(const Bundle &bundle, const BundleNotes &notes, Backend backend,
               StringRef prefix, llvm::raw_ostream &os);
  void write();

private:
  /// An entry, with what its declaration and its tables share.
  struct Function {
    BundleEntry entry;
    std::string name;
    /// All that its launches take, by their indices in the bundle.
    llvm::SetVector<size_t> buffers;
    llvm::MapVector<size_t, Argument> arguments;
    int64_t scratchBytes = 0;
    bool hasCache = false, hasState = false;
  };

  ArrayRef<Bundle::Launch> getLaunches(const BundleEntry &entry) const {
    return ArrayRef(bundle.launches)
        .slice(entry.firstLaunch, entry.endLaunch - entry.firstLaunch);
  }
  /// The pages or the slots that the buffer's size is given for; else 1.
  int64_t countUnits(const Bundle::Buffer &buffer) const;
  Argument describe(size_t index, const BundleEntry &entry) const;
  void addFunction(const BundleEntry &entry);

  void writeSummary();
  void writeArguments(const Function &function);
  void writeKernels();
  void writeConstants();
  void writeBuffer(size_t index, const Function &function);
  void writeLaunches(const Function &function);
  void writeEntry(const Function &function);

  const Bundle &bundle;
  const BundleNotes &notes;
  bool isHip;
  StringRef prefix;
  llvm::raw_ostream &os;
  std::vector<Function> functions;
  std::vector<float> constants;
  llvm::DenseMap<size_t, size_t> constantOffsets;
};
} // namespace

HeaderWriter::HeaderWriter(const Bundle &bundle, const BundleNotes &notes,
                           Backend backend, StringRef prefix,
                           llvm::raw_ostream &os)
    : bundle(bundle), notes(notes), isHip(backend == Backend::Rocm),
      prefix(prefix), os(os) {
  for (const BundleEntry &entry : notes.entries)
    addFunction(entry);
  if (notes.entries.empty())
    addFunction({.endLaunch = bundle.launches.size()});
  for (auto [index, buffer] : llvm::enumerate(bundle.buffers)) {
    if (buffer.kind != Kind::Constant)
      continue;
    constants.resize(llvm::alignTo(constants.size(), 16 / sizeof(float)));
    constantOffsets[index] = constants.size() * sizeof(float);
    llvm::append_range(constants, buffer.values);
  }
}

int64_t HeaderWriter::countUnits(const Bundle::Buffer &buffer) const {
  int64_t sequences = bundle.batch.isRagged ? 1 : bundle.step.sequences;
  if (buffer.kind == Kind::Cache)
    return sequences * bundle.batch.countPages(bundle.step.context);
  return buffer.kind == Kind::State ? sequences : 1;
}

Argument HeaderWriter::describe(size_t index, const BundleEntry &entry) const {
  const Bundle::Buffer &buffer = bundle.buffers[index];
  std::string name = buffer.name;
  // An entry serves several layers, so its fields name none of them.
  if (!entry.layers.empty()) {
    std::string layer = std::to_string(entry.layers.front().index);
    if (size_t at = name.find("@" + layer); at != std::string::npos)
      name.erase(at, layer.size() + 1);
    else if (at = name.find("." + layer + "."); at != std::string::npos)
      name.erase(0, at + layer.size() + 2);
    else if (buffer.isPool())
      name = StringRef(name).split('.').second.str();
  }
  if (buffer.kind != Kind::Input) {
    Argument argument{
        makeIdentifier(name + "." + stringify(buffer.kind).str())};
    if (buffer.isPool()) {
      const Bundle::Launch *first =
          llvm::find_if(getLaunches(entry), [&](const Bundle::Launch &launch) {
            return llvm::is_contained(launch.arguments, index);
          });
      argument.meaning =
          "Keep it between steps, for " + quoteAll(first->sites) + ".";
    }
    return argument;
  }
  for (const BundleEntry::Input &input : entry.inputs)
    if (input.buffer == index && !input.source.empty())
      return {makeIdentifier(name),
              "In the model, it comes from " + quote(input.source) + "."};
  StringRef meaning = describeTable(name);
  if (!meaning.empty() && StringRef(name).contains('.'))
    name = StringRef(name).rsplit('.').second.str();
  return {makeIdentifier(name), meaning.str()};
}

void HeaderWriter::addFunction(const BundleEntry &entry) {
  Function &function = functions.emplace_back(entry, prefix.str());
  if (notes.entries.size() > 1)
    function.name += "_" + makeIdentifier(entry.name);
  std::vector<size_t> indices;
  for (const Bundle::Launch &launch : getLaunches(entry))
    llvm::append_range(indices, launch.arguments);
  llvm::sort(indices, [&](size_t a, size_t b) {
    return std::pair(bundle.buffers[a].kind, a) <
           std::pair(bundle.buffers[b].kind, b);
  });
  function.buffers.insert_range(indices);

  llvm::StringSet<> fields{"scratch", "cache_pages", "state_slots"};
  for (size_t index : function.buffers) {
    const Bundle::Buffer &buffer = bundle.buffers[index];
    function.hasCache |= buffer.kind == Kind::Cache;
    function.hasState |= buffer.kind == Kind::State;
    if (buffer.kind == Kind::Scratch)
      function.scratchBytes =
          std::max(function.scratchBytes, buffer.offset + buffer.bytes);
    if (buffer.kind == Kind::Scratch || buffer.kind == Kind::Constant)
      continue;
    Argument argument = describe(index, entry);
    std::string stem = argument.field.empty() ? "input" : argument.field;
    argument.field = stem;
    for (int count = 2; !fields.insert(argument.field).second; ++count)
      argument.field = stem + std::to_string(count);
    function.arguments[index] = argument;
  }
}

void HeaderWriter::writeSummary() {
  const Step &step = bundle.step;
  os << "// Generated by RLX for " << bundle.arch << ", with its kernels beside"
     << " it. It is C99, and also C++.\n// Link with -ldl.\n//\n";
  if (bundle.batch.isRagged)
    os << "// A step has up to " << step.rows << " tokens. Each buffer must "
       << "have its full size, but fill only its start.\n";
  else
    os << formatv("// A step has {0} token(s) of {1} sequence(s).\n", step.rows,
                  step.sequences);
  os << formatv("// A sequence has up to {0} tokens, in pages of {1}.\n",
                step.context, bundle.batch.tokensPerPage);
  if (notes.tp * notes.ep > 1)
    os << formatv("// This is the work of one rank, at tp={0} and ep={1}.\n",
                  notes.tp, notes.ep);
  os << formatv(R"(//
//   RlxModule module;
//   {1}_arguments arguments = {{...};
//   if ({0}_load(&module, FOLDER) || {1}_launch(&module, &arguments, stream))
//     puts(rlxGetError(&module));
//   ...
//   rlxUnload(&module);
//
// Buffers are row-major, in the GPU's memory, and aligned to 16 bytes.
)",
                prefix, functions.front().name);
}

void HeaderWriter::writeArguments(const Function &function) {
  const BundleEntry &entry = function.entry;
  if (!notes.entries.empty()) {
    llvm::SetVector<StringRef> sites;
    for (const Bundle::Launch &launch : getLaunches(entry))
      sites.insert_range(launch.sites);
    os << "/// Sites: " << quoteAll(sites) << ".\n";
  }
  if (!entry.layers.empty()) {
    os << "/// Layers, each with its own weights: ";
    llvm::interleaveComma(entry.layers, os, [&](const BundleEntry::Layer &own) {
      os << own.index;
    });
    os << ".\n";
  }
  os << "typedef struct " << function.name << "_arguments {\n";
  for (const auto &[index, argument] : function.arguments) {
    const Bundle::Buffer &buffer = bundle.buffers[index];
    os << "  /// " << quote(buffer.name) << ": " << quote(buffer.type) << ", ";
    if (buffer.isPool())
      os << buffer.bytes / countUnits(buffer) << " bytes for each "
         << (buffer.kind == Kind::State ? "slot" : "page") << '.';
    else
      os << formatv("{0:$[ x ]}, {1} bytes.",
                    llvm::iterator_range(buffer.shape), buffer.bytes);
    bool isRead = buffer.kind == Kind::Input || buffer.kind == Kind::Weight;
    os << (argument.meaning.empty() ? "" : " ") << argument.meaning << "\n  "
       << (isRead ? "const " : "") << "void *" << argument.field << ";\n";
  }
  if (function.hasCache)
    os << "  /// The pages that each cache has room for.\n"
          "  size_t cache_pages;\n";
  if (function.hasState)
    os << "  /// The slots that each state has room for.\n"
          "  size_t state_slots;\n";
  os << formatv(
      R"(  /// Room for {0}_scratch_bytes. It may be null if that is 0.
  void *scratch;
} {0}_arguments;
static const size_t {0}_scratch_bytes = {1};

)",
      function.name, function.scratchBytes);
}

void HeaderWriter::writeKernels() {
  for (auto [index, kernel] : llvm::enumerate(bundle.kernels)) {
    if (kernel.tensorMaps.empty())
      continue;
    os << formatv("static const RlxTensorMap {0}_maps{1}[] = {{\n", prefix,
                  index);
    for (const TensorMap &map : kernel.tensorMaps)
      os << formatv("  {{{0}, {1}, {2}, {3}, {4}, {5}},\n", map.argument,
                    map.elementBytes, map.columns, map.boxRows, map.boxColumns,
                    map.getSwizzleBytes());
    os << "};\n";
  }
  os << "static const RlxKernel " << prefix << "_kernels[] = {\n";
  for (auto [index, kernel] : llvm::enumerate(bundle.kernels))
    os << formatv("  {{{0}, {1}, {2}, {3}, {4}, {5}},\n",
                  quote(kernel.file.empty() ? kernel.family : kernel.name),
                  kernel.file.empty() ? "NULL" : quote(kernel.file),
                  kernel.threads, kernel.dynamicSharedBytes,
                  kernel.tensorMaps.size(),
                  kernel.tensorMaps.empty()
                      ? "NULL"
                      : formatv("{0}_maps{1}", prefix, index).str());
  os << "};\n";
}

void HeaderWriter::writeConstants() {
  os << "static const float " << prefix << "_constants[] = {";
  for (auto [index, value] : llvm::enumerate(constants))
    os << (index % 6 == 0 ? "\n  " : " ") << llvm::format("%.8ef,", value);
  // C has no empty arrays.
  os << (constants.empty() ? "0" : "\n") << "};\n";
}

void HeaderWriter::writeBuffer(size_t index, const Function &function) {
  const Bundle::Buffer &buffer = bundle.buffers[index];
  std::string place;
  if (buffer.kind == Kind::Scratch)
    place = formatv("RlxInScratch, {0}", buffer.offset);
  else if (buffer.kind == Kind::Constant)
    place = formatv("RlxInConstants, {0}", constantOffsets.at(index));
  else
    place = formatv("{0}, offsetof({1}_arguments, {2})",
                    buffer.kind == Kind::Cache   ? "RlxPerPage"
                    : buffer.kind == Kind::State ? "RlxPerSlot"
                                                 : "RlxWhole",
                    function.name, function.arguments.lookup(index).field);
  ArrayRef<int64_t> shape = buffer.shape;
  int64_t columns = shape.empty() ? 1 : shape.consume_back();
  int64_t units = countUnits(buffer);
  os << formatv("  {{{0}, \"{1}\", {2}, {3}, {4}, {5}, {6}},\n",
                quote(buffer.name), stringify(buffer.kind), quote(buffer.type),
                llvm::product_of(shape) / units, columns, buffer.bytes / units,
                place);
}

void HeaderWriter::writeLaunches(const Function &function) {
  llvm::DenseMap<size_t, size_t> places;
  for (auto [place, index] : llvm::enumerate(function.buffers))
    places[index] = place;
  ArrayRef<Bundle::Launch> launches = getLaunches(function.entry);
  os << "static const unsigned " << function.name << "_indices[] = {\n";
  for (const Bundle::Launch &launch : launches) {
    os << ' ';
    for (size_t index : launch.arguments)
      os << ' ' << places[index] << ',';
    os << '\n';
  }
  os << "};\nstatic const RlxLaunch " << function.name << "_launches[] = {\n";
  size_t first = 0;
  for (const Bundle::Launch &launch : launches) {
    os << formatv("  {{{0}, {{{1}}, {2}, {3}, {4}, {5}},\n", launch.kernel,
                  llvm::iterator_range(launch.grid), first,
                  launch.arguments.size(), launch.isDependent,
                  launch.ranks.value_or(0));
    first += launch.arguments.size();
  }
  os << "};\n";
}

void HeaderWriter::writeEntry(const Function &function) {
  os << "\nstatic const RlxBuffer " << function.name << "_buffers[] = {\n";
  for (size_t index : function.buffers)
    writeBuffer(index, function);
  os << "};\n";
  writeLaunches(function);
  os << formatv(R"(
/// Lists the buffers, for a caller that fills the arguments in a loop.
static const RlxEntry {0}_entry = {{
  {0}_buffers, {1}, {0}_launches, {2}, {0}_indices};

/// Enqueues the launches, and returns 0. It neither allocates nor waits, so the
/// stream may be recording a graph.
static inline int {0}_launch(RlxModule *module, const {0}_arguments *arguments,
    struct {3} *stream) {{
  RlxMemory memory = {{arguments, arguments->scratch, {4}, {5}};
  return rlxRun(module, &{0}_entry, &memory, stream);
}
)",
                function.name, function.buffers.size(),
                getLaunches(function.entry).size(),
                isHip ? "ihipStream_t" : "CUstream_st",
                function.hasCache ? "arguments->cache_pages" : "0",
                function.hasState ? "arguments->state_slots" : "0");
}

void HeaderWriter::write() {
  writeSummary();
  os << formatv("\n#ifndef RLX_BUNDLE_{0}\n#define RLX_BUNDLE_{0}\n\n"
                "#include <stddef.h>\n\n",
                prefix);
  for (const Function &function : functions)
    writeArguments(function);
  for (StringRef text : runtime)
    os << text << '\n';
  os << "struct " << (isHip ? "ihipStream_t" : "CUstream_st") << ";\n\n";
  writeKernels();
  writeConstants();
  os << formatv(R"(
/// Loads the kernels in `folder` onto the current device, and returns 0.
static inline int {0}_load(RlxModule *module, const char *folder) {{
  return rlxLoad(module, folder, {1}, {0}_kernels, {2}, {0}_constants, {3});
}
)",
                prefix, isHip, bundle.kernels.size(),
                constants.size() * sizeof(float));
  for (const Function &function : functions)
    writeEntry(function);
  os << "\n#endif // RLX_BUNDLE_" << prefix << '\n';
}

void rlx::writeHeader(const Bundle &bundle, const BundleNotes &notes,
                      Backend backend, StringRef prefix,
                      llvm::raw_ostream &os) {
  HeaderWriter(bundle, notes, backend, prefix, os).write();
}
