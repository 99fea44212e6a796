//===- CompiledModel.cpp - Running a model as bundles ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "CompiledModel.h"

#include "Layouts.h"
#include "Rlx/Analysis/Cost.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Kernels/Region.h"
#include "Rlx/Transforms/Fuse.h"

using namespace mlir;
using namespace rlx;

Expected<Span> CompiledModel::upload(ArrayRef<char> bytes) {
  Expected<Span> memory = accelerator->allocate(std::ssize(bytes));
  if (memory)
    if (Error error = accelerator->upload(*memory, bytes))
      return error;
  return memory;
}

Expected<llvm::StringMap<Span>> CompiledModel::placeState() {
  const Bundle &bundle = program->bundle;
  llvm::StringMap<Span> given;
  for (ParamOp param : function.getOps<ParamOp>()) {
    const Program::Placement *placement = program->find(param);
    if (!placement)
      continue;
    const Arrays &arrays = weights.at(param);
    Expected<std::vector<Bytes>> scales =
        convertScalesForKernels(placement->layout, arrays);
    if (!scales)
      return inputError(param.getLoc(),
                        param.getName() + ": " + toString(scales.takeError()));
    SmallVector<ArrayRef<char>> parts{ArrayRef(
        arrays[0].data.get(), placement->layout.getParts()[0].getBytes())};
    llvm::append_range(parts, *scales);
    for (auto [index, part] : llvm::enumerate(parts))
      if (Error error = upload(part).moveInto(
              given[bundle.buffers[placement->buffer + index].name]))
        return error;
  }
  // The bundle gives the size of one sequence's pages, or of its slot.
  for (const Bundle::Buffer &buffer : bundle.buffers)
    if (buffer.isPool())
      if (Error error =
              accelerator->allocate(buffer.bytes * std::ssize(lengths))
                  .moveInto(given[buffer.name]))
        return error;
  return given;
}

Expected<std::unique_ptr<CompiledModel>>
CompiledModel::create(func::FuncOp function, const Safetensors &files,
                      const Device &device, DispatchTable table,
                      std::unique_ptr<Accelerator> accelerator, Emitter emit,
                      int64_t tokensPerPage) {
  std::unique_ptr<CompiledModel> model(new CompiledModel(function));
  if (Error error = loadWeights(function, files).moveInto(model->weights))
    return error;
  model->device = device;
  model->table = std::move(table);
  model->accelerator = std::move(accelerator);
  model->emit = emit;
  model->batch = {tokensPerPage, /*isRagged=*/true};
  return model;
}

Error CompiledModel::reset(int64_t sequences, int64_t tokens,
                           int64_t mostRows) {
  start(sequences, tokens);
  loaded.reset();
  // Variants are chosen for prompts, unless there is only a token of each.
  Step step = Step::get(mostRows > sequences ? Mode::Verify : Mode::MultiSeq,
                        mostRows, tokens);
  if (int64_t pool =
          sequences * batch.countPages(step.context) * batch.tokensPerPage;
      pool > INT32_MAX)
    return llvm::createStringError("a KV cache has " + Twine(pool) +
                                   " tokens; the limit is " + Twine(INT32_MAX));
  fuseAll(function, {device, step});
  Extents prompt = analyzeExtents(function, Step::get(Mode::Prefill, 2, 2));
  givesEveryRow =
      prompt.getRows(function.front().getTerminator()->getOperand(0)) != 1;
  program.reset();
  if (Error error =
          convertToKernels(function, step, table, batch).moveInto(program))
    return error;
  if (Error error = checkRunnable(program->bundle))
    return error;

  std::vector<Accelerator::Function> functions;
  for (auto [index, kernel] : llvm::enumerate(program->bundle.kernels)) {
    Expected<std::string> code = emit(*program, index);
    if (!code)
      return code.takeError();
    if (Error error = accelerator->load(kernel.name, *code)
                          .moveInto(functions.emplace_back()))
      return error;
  }
  Expected<llvm::StringMap<Span>> given = placeState();
  if (!given)
    return given.takeError();
  return LoadedBundle::create(*accelerator, program->bundle, functions, *given)
      .moveInto(loaded);
}

Error CompiledModel::uploadInputs(const BatchTables &tables,
                                  ArrayRef<int32_t> tokens) {
  for (auto [index, buffer] : llvm::enumerate(program->bundle.buffers)) {
    std::optional<std::vector<int32_t>> numbers =
        buffer.name == "arg0" ? tokens.vec() : tables.find(buffer);
    if (numbers && !numbers->empty())
      if (Error error = accelerator->upload(
              loaded->getBuffer(index),
              {reinterpret_cast<const char *>(numbers->data()),
               4 * numbers->size()}))
        return error;
  }
  return Error::success();
}

Expected<Array> CompiledModel::downloadLogits(ArrayRef<int64_t> places) {
  Value result = function.front().getTerminator()->getOperand(0);
  auto type = cast<RankedTensorType>(result.getType());
  Expected<Array> logits = Array::getZeros(
      type.clone(Float32Type::get(type.getContext())), std::ssize(places));
  if (!logits || places.empty())
    return logits;
  auto [layout, buffer] = *program->find(result);
  Bytes bytes(std::ssize(places) * layout.getParts()[0].getBytes() /
              layout.rows);
  if (Error error = accelerator->download(loaded->getBuffer(buffer), bytes))
    return error;
  for (auto [row, place] : llvm::enumerate(places))
    for (int64_t column = 0; column < layout.columns; ++column)
      logits->as<float>()[place * layout.columns + column] =
          readFloat(bytes.data(), layout.format.element,
                    static_cast<int64_t>(row) * layout.columns + column);
  return logits;
}

Expected<Array> CompiledModel::step(ArrayRef<Row> rows) {
  if (std::ssize(rows) > program->bundle.step.rows)
    return llvm::createStringError("the step has more rows than the bundle");
  Expected<std::vector<int32_t>> positions = append(rows);
  if (!positions)
    return positions.takeError();
  if (givesEveryRow)
    if (Error error = checkLogitRows(std::ssize(rows), countWanted(rows)))
      return error;

  // The rows of a sequence must be adjacent.
  std::map<int32_t, std::vector<size_t>> bySequence;
  std::vector<int64_t> wantedBefore{0};
  for (auto [index, row] : llvm::enumerate(rows)) {
    bySequence[row.sequence].push_back(index);
    wantedBefore.push_back(wantedBefore.back() + row.wantsLogits);
  }
  BatchTables tables;
  std::vector<int32_t> tokens;
  std::vector<int64_t> places;
  for (const auto &[sequence, own] : bySequence) {
    // The sequences take turns in the pool.
    std::vector<int32_t> pages(batch.countPages(program->bundle.step.context));
    for (auto [index, page] : llvm::enumerate(pages))
      page = static_cast<int32_t>(index * lengths.size()) + sequence;
    tables.addSequence((*positions)[own.front()], std::ssize(own), pages);
    tables.slots.push_back(sequence);
    for (size_t index : own) {
      if (rows[index].wantsLogits) {
        tables.wanted.push_back(static_cast<int32_t>(tokens.size()));
        places.push_back(wantedBefore[index]);
      }
      tokens.push_back(rows[index].token);
    }
  }
  if (Error error = uploadInputs(tables, tokens))
    return error;
  if (Error error = loaded->run())
    return error;
  return downloadLogits(places);
}
