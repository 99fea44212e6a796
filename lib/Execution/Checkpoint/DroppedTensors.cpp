//===- DroppedTensors.cpp - Tensors that a run would pass over ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "DroppedTensors.h"

#include "Rlx/Dialect/RlxOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace rlx;

/// Whether a tensor that no `rlx.param` lists, and that has this name within
/// its module, is dealt with elsewhere or does not matter.
static bool isAccountedFor(StringRef leaf) {
  static constexpr StringRef names[] = {
      // These are applied wherever the graph rounds what they scale.
      "input_scale", "input_scale_2", "input_global_scale", "activation_scale",
      "k_scale", "v_scale", "kv_scale", "q_scale",
      // These are checked to change nothing.
      "g_idx", "weight_g_idx", "qzeros", "weight_zero_point",
      "_weight_zero_point",
      // These repeat what the config says.
      "weight_shape", "weight_format", "weight.quant_map"};
  return llvm::is_contained(names, leaf) ||
         leaf.starts_with("weight.quant_state.");
}

/// The name with `{expert}` for the number of an expert.
static std::string getPattern(StringRef name) {
  auto [block, rest] = name.split(".experts.");
  StringRef after = rest.drop_while(llvm::isDigit);
  return after.size() == rest.size()
             ? name.str()
             : (block + ".experts.{expert}" + after).str();
}

Error rlx::checkNothingIsDropped(func::FuncOp function,
                                 const Safetensors &files) {
  // Each module ends in the "." or, if it is stacked, the "_" before a leaf.
  llvm::StringSet<> listed, modules;
  for (ParamOp param : function.getOps<ParamOp>()) {
    if (!param.getStored())
      continue;
    for (auto tensor : param.getStoredAttr().getAsRange<TensorAttr>()) {
      StringRef name = tensor.getName();
      listed.insert(name);
      if (tensor.getRole() != TensorRole::Values ||
          !param.getType().getFormat().isQuantized())
        continue;
      auto [module, leaf] = name.rsplit('.');
      name.consume_back("_blocks");
      modules.insert(
          (leaf.contains("weight") ? module + "." : name + "_").str());
    }
  }
  if (modules.empty())
    return Error::success();

  for (StringRef name : files.getNames()) {
    std::string pattern = getPattern(name);
    if (listed.contains(pattern) || listed.contains(name))
      continue;
    for (size_t end = pattern.size(); end > 0; --end) {
      StringRef module = StringRef(pattern).take_front(end);
      StringRef leaf = StringRef(pattern).drop_front(end);
      if (!llvm::is_contained({'.', '_'}, module.back()) ||
          !modules.contains(module) || isAccountedFor(leaf))
        continue;
      if (leaf == "output_scale" &&
          (module.ends_with(".k_proj.") || module.ends_with(".v_proj.")))
        continue;
      Expected<MappedTensor> tensor = files.get(name);
      if (!tensor)
        return tensor.takeError();
      if (!leaf.ends_with("put_zero_point") && leaf != "bias")
        return tensor->fail("belongs to a quantized weight, but cannot be "
                            "applied; without it the results would be wrong");
      // AutoGPTQ saves a bias of zeros where the model has none.
      if (llvm::any_of(ArrayRef(tensor->data.get(), tensor->bytes),
                       [](char byte) { return byte != 0; }))
        return tensor->fail("is not zero, but cannot be applied; without it "
                            "the results would be wrong");
    }
  }
  return Error::success();
}

Error rlx::checkTiedHead(func::FuncOp function, const Safetensors &files) {
  constexpr StringRef head = "lm_head.weight";
  SmallVector<StringRef> names;
  for (ParamOp param : function.getOps<ParamOp>())
    if (ArrayAttr stored = param.getStoredAttr(); stored && !stored.empty())
      names.push_back(cast<TensorAttr>(stored[0]).getName());
  if (names.empty() || llvm::is_contained(names, head))
    return Error::success();
  auto own = llvm::expectedToOptional(files.get(head));
  auto table = llvm::expectedToOptional(files.get(names.front()));
  if (!own || !table || own->dtype != table->dtype ||
      StringRef(own->data.get(), own->bytes) ==
          StringRef(table->data.get(), table->bytes))
    return Error::success();
  return own->fail("differs from the embeddings, to which the config ties it; "
                   "set tie_word_embeddings to false");
}
