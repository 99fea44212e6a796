//===- ImportGguf.cpp - From a GGUF header to a module --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ImportGguf.h"

#include "BindTensors.h"
#include "GgufFiles.h"
#include "TranslateMetadata.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace rlx;

static Error requireDecoder(const GgufModel &model) {
  Field metadata = model.getDocument().root();
  if (Field type = metadata["general.type"]; type.textOr("model") != "model") {
    // It may have no architecture, which is not its fault.
    llvm::consumeError(model.getDocument().takeError());
    type.fail("this file holds " + type.spelling() +
              ", not a model; give the model that it belongs to");
  }
  if (model.mergeLists("refused").contains(model.getArchitecture()))
    metadata["general.architecture"].fail(
        model.getArchitecture() +
        " is an encoder or a part of a model; RLX imports decoders");
  if (model.getTensors().empty())
    metadata.fail("the file lists no tensors, so it is only a vocabulary");
  return model.getDocument().takeError();
}

/// An architecture that is not listed is read as the model type of its name.
static void addModelType(const GgufModel &model, StringRef path,
                         Translation &translation) {
  StringRef name = model.getArchitecture();
  translation.set("model_type", model.lookUp("model_type").textOr(name).str(),
                  "general.architecture");
  auto ask = [&](const Twine &detail) {
    translation.findings.ask({QuestionKind::ModelType,
                              abbreviate(name),
                              detail.str(),
                              "model type",
                              {"*"}});
  };
  if (Field question = model.lookUp("question"))
    ask(question.text());
  // Without a file of that name, the importer asks.
  ArchitectureFiles files(llvm::sys::path::parent_path(path));
  if (std::optional<std::string> type = files.findType(name);
      !model.isKnown() && type && !files.isUsers(*type))
    ask("The GGUF architecture '" + name + "' is unknown; it is read as the " +
        "model type of that name, whose keys its metadata may not all give.");
}

static void addElement(const GgufModel &model, Translation &translation) {
  double balance = 0;
  for (const GgufTensor &tensor : model.getTensors())
    if (tensor.dtype == "BF16" || tensor.dtype == "F16")
      balance += countElements(tensor.shape) * (tensor.dtype == "F16" ? -1 : 1);
  translation.set("dtype", balance > 0 ? "bfloat16" : "float16", "");
  translation.findings.assume(
      Twine("A GGUF file names no type for activations and the KV cache; ") +
      (balance > 0 ? "bf16" : "f16") + " is assumed.");
}

Expected<OwningOpRef<ModuleOp>> rlx::importGguf(const ModelInput &input,
                                                MLIRContext *context) {
  Expected<GgufHeader> header = readGgufModel(*input.buffer);
  if (!header)
    return header.takeError();
  GgufModel model(std::move(*header));
  if (Error error = requireDecoder(model))
    return error;
  Translation translation = translateMetadata(model);
  if (Error error = model.getDocument().takeError())
    return error;
  addModelType(model, input.buffer->getBufferIdentifier(), translation);
  addElement(model, translation);
  translation.bindTensors = [&](auto &&...arguments) {
    bindGgufTensors(model, arguments...);
  };
  return importTranslation(input, std::move(translation), model.getDocument(),
                           context);
}
