//===- GraphDump.cpp - Reading graph dumps --------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphDump.h"

#include "Rlx/Catalog/Builtin.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Support/Document.h"
#include "Rlx/Support/PostOrder.h"
#include "mlir/IR/Builders.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

static StringRef takeWord(StringRef &line) {
  StringRef word = line.take_until(llvm::isSpace);
  line = line.drop_front(word.size()).drop_while(llvm::isSpace);
  return word;
}

static std::optional<uint32_t> parseIndex(StringRef word) {
  uint32_t index = 0;
  word.consume_front("+");
  return word.getAsInteger(10, index) ? std::nullopt : std::optional(index);
}

bool rlx::isGraphDump(StringRef bytes) {
  // What is left of UTF-16 without its zeros is ASCII enough to tell.
  std::string start = bytes.take_front(recognizedBytes).str();
  llvm::erase(start, '\0');
  StringRef text = StringRef(start).ltrim("\xEF\xBB\xBF\xFF\xFE");
  bool hasTitle = false;
  bool hasAlias = false;
  while (!text.empty()) {
    StringRef line = takeLine(text).trim();
    if (line.empty())
      continue;
    if (!line.consume_front("#")) {
      bool isNode = parseIndex(takeWord(line)).has_value();
      return hasAlias ? isNode && !line.empty() && llvm::isAlpha(line.front())
                      : isNode || hasTitle;
    }
    // MLIR may open with `#name = ...`.
    StringRef name =
        line.take_until([](char c) { return c == '=' || llvm::isSpace(c); });
    hasAlias |= !hasTitle && !name.empty() &&
                line.drop_front(name.size()).ltrim().starts_with("=");
    hasTitle = true;
  }
  return hasTitle && !hasAlias;
}

/// The properties of a node, by its label.
static llvm::StringMap<NodeOp::Properties> loadKnownLabels(Builder builder) {
  std::unique_ptr<Document> document =
      parseBuiltinFile("graphs", "labels", "rlx.labels/1");
  llvm::StringMap<NodeOp::Properties> labels;
  for (const Field &kind : document->root()["kind"].items()) {
    NodeOp::Properties properties;
    properties.role = builder.getAttr<RoleAttr>(
        symbolizeRole(kind["role"].textOr("")).value_or(Role::Other));
    properties.fusion = builder.getAttr<FusionKindAttr>(
        symbolizeFusionKind(kind["fusion"].textOr(""))
            .value_or(FusionKind::None));
    if (kind["commutative"].booleanOr(false))
      properties.commutative = builder.getUnitAttr();
    for (const Field &label : kind["labels"].items())
      labels[label.text()] = properties;
  }
  return labels;
}

namespace {
/// One graph of a stream, as text that is not yet checked as a whole.
struct ParsedGraph {
  struct Node {
    StringRef label;
    unsigned line;
    uint32_t firstOperand;
  };
  StringRef title;
  std::vector<Node> nodes;
  std::vector<uint32_t> operands;

  ArrayRef<uint32_t> getOperands(size_t index) const {
    size_t end = index + 1 < nodes.size() ? nodes[index + 1].firstOperand
                                          : operands.size();
    return ArrayRef(operands).take_front(end).drop_front(
        nodes[index].firstOperand);
  }
};
} // namespace

static Expected<std::vector<ParsedGraph>> parse(const TextFile &file) {
  std::vector<ParsedGraph> graphs;
  std::optional<StringRef> title;
  unsigned number = 0;
  for (StringRef text = file.text; !text.empty();) {
    StringRef whole = takeLine(text);
    ++number;
    auto fail = [&](StringRef word, const Twine &cause) {
      auto column = static_cast<unsigned>(word.data() - whole.data() + 1);
      return inputError(file.path, {number, column}, cause);
    };
    // Files that were joined may each have brought a byte-order mark.
    StringRef line = whole;
    line.consume_front(utf8ByteOrderMark);
    line = line.trim();
    if (line.starts_with("#"))
      title = line.drop_front().trim();
    if (line.starts_with("#") || line.empty())
      continue;

    StringRef word = takeWord(line);
    std::optional<uint32_t> index = parseIndex(word);
    if (!index)
      return fail(word,
                  "expected a node's index, found '" + abbreviate(word) + "'");
    if (line.empty())
      return fail(word, "the line is short; expected 'INDEX LABEL OPERAND...'");
    if (index == 0 || graphs.empty())
      graphs.emplace_back();
    ParsedGraph &graph = graphs.back();
    if (*index != graph.nodes.size())
      return fail(word, "expected node " + Twine(graph.nodes.size()) +
                            ", found " + Twine(*index) +
                            "; each graph counts up from 0");
    graph.title = std::exchange(title, std::nullopt).value_or(graph.title);
    graph.nodes.push_back(
        {takeWord(line), number, static_cast<uint32_t>(graph.operands.size())});
    while (!line.empty()) {
      word = takeWord(line);
      std::optional<uint32_t> operand = parseIndex(word);
      if (!operand)
        return fail(word, "expected an operand's index, found '" +
                              abbreviate(word) + "'");
      graph.operands.push_back(*operand);
    }
  }
  if (graphs.empty())
    return inputError(file.path, "the graph dump has no nodes");
  graphs.back().title = title.value_or(graphs.back().title);
  return graphs;
}

/// Fills `body`, which lists the nodes as the dump does.
static Error build(const ParsedGraph &graph, StringAttr path, Block *body,
                   llvm::StringMap<NodeOp::Properties> &labels) {
  auto fail = [&](size_t index, const Twine &cause) {
    return inputError(path, {graph.nodes[index].line, 1}, cause);
  };
  size_t size = graph.nodes.size();
  for (size_t index = 0; index < size; ++index)
    for (uint32_t operand : graph.getOperands(index))
      if (operand >= size)
        return fail(index,
                    llvm::formatv("operand {0} names no node; the last is {1}",
                                  operand, size - 1));

  Builder builder(path.getContext());
  OperationName name(NodeOp::getOperationName(), path.getContext());
  Type type = builder.getNoneType();
  DictionaryAttr noAttributes = builder.getDictionaryAttr({});
  std::vector<Operation *> ops(size);
  std::optional<uint32_t> cyclic;
  SmallVector<Value> inputs;
  // Operands first, so that a forward reference needs no placeholder.
  auto getOperands = [&](uint32_t index) { return graph.getOperands(index); };
  visitInPostOrder(size, getOperands, [&](uint32_t index) {
    inputs.clear();
    for (uint32_t operand : graph.getOperands(index)) {
      if (ops[operand])
        inputs.push_back(ops[operand]->getResult(0));
      else
        cyclic = cyclic.value_or(index);
    }
    const ParsedGraph::Node &node = graph.nodes[index];
    NodeOp::Properties &properties = labels[node.label];
    if (!properties.label)
      properties.label = builder.getStringAttr(node.label);
    ops[index] = Operation::create(FileLineColLoc::get(path, node.line, 1),
                                   name, type, inputs, noAttributes,
                                   &properties, BlockRange(), /*numRegions=*/0);
  });
  for (Operation *op : ops)
    body->push_back(op);
  if (cyclic)
    return fail(*cyclic, "node " + Twine(*cyclic) +
                             " is on a cycle: it depends on its own result");
  return Error::success();
}

Expected<OwningOpRef<ModuleOp>> rlx::importGraphDump(const ModelInput &input,
                                                     MLIRContext *context) {
  Expected<TextFile> file =
      decodeText(input.buffer->getBufferIdentifier(), input.buffer->getBuffer(),
                 limits::dumpBytes);
  if (!file)
    return file.takeError();
  Expected<std::vector<ParsedGraph>> graphs = parse(*file);
  if (!graphs)
    return graphs.takeError();

  OpBuilder builder(context);
  StringAttr path = builder.getStringAttr(file->path);
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(FileLineColLoc::get(path, 0, 0));
  context->getLoadedDialect<RlxDialect>()->getVersionAttrHelper().setAttr(
      *module, builder.getI64IntegerAttr(RlxDialect::currentVersion));
  builder.setInsertionPointToEnd(module->getBody());
  llvm::StringMap<NodeOp::Properties> labels = loadKnownLabels(builder);
  for (const ParsedGraph &graph : *graphs) {
    auto op = GraphOp::create(
        builder, FileLineColLoc::get(path, graph.nodes.front().line, 1),
        graph.title.empty() ? StringRef(input.name) : graph.title);
    if (Error error =
            build(graph, path, &op.getRegion().emplaceBlock(), labels))
      return error;
  }
  return module;
}
