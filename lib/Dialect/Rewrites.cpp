//===- Rewrites.cpp - Plain rewrites of a model ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Rewrites.h"

#include "Rlx/Dialect/RlxTypes.h"
#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;
using namespace rlx;

void rlx::setCacheFormat(FunctionOpInterface function, NumberFormat format) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](KVCacheType cache) {
    return KVCacheType::get(cache.getContext(), cache.getHeads(),
                            cache.getDim(), cache.getValueDim(), format);
  });
  replacer.recursivelyReplaceElementsIn(function, /*replaceAttrs=*/false,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  function.setType(replacer.replace(function.getFunctionType()));
}
