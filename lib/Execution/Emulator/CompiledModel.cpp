//===- CompiledModel.cpp - Running a model as bundles ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "CompiledModel.h"

#include "Layouts.h"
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

Error CompiledModel::uploadWeights(const Program &program,
                                   const Weights &weights) {
  for (ParamOp param : function.getOps<ParamOp>()) {
    const Program::Placement *placement = program.find(param);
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
    for (ArrayRef<char> part : parts)
      if (Error error =
              upload(part).moveInto(shared[{param, ""}].emplace_back()))
        return error;
  }
  return Error::success();
}

Expected<std::unique_ptr<CompiledModel>>
CompiledModel::create(func::FuncOp function, const Safetensors &files,
                      const Device &device, DispatchTable table,
                      std::unique_ptr<Accelerator> accelerator, Emitter emit) {
  Expected<Weights> weights = loadWeights(function, files);
  if (!weights)
    return weights.takeError();
  fuseAll(function, {device, Step()});
  Expected<Program> program = convertToKernels(function, Step(), table);
  if (!program)
    return program.takeError();
  if (Error error = checkRunnable(program->bundle))
    return error;

  std::unique_ptr<CompiledModel> model(new CompiledModel(function));
  model->table = std::move(table);
  model->accelerator = std::move(accelerator);
  model->emit = emit;
  if (Error error = model->uploadWeights(*program, *weights))
    return error;
  return model;
}

Error CompiledModel::reset(int64_t sequences, int64_t tokens) {
  start(sequences, tokens);
  bundles.clear();
  Extents extents(Step{Mode::MultiSeq, sequences, sequences, tokens});
  for (Value cache : function.getArguments().drop_front(2)) {
    if (std::string obstacle = findObstacle(cache, extents); !obstacle.empty())
      return inputError(cache.getLoc(), obstacle);
    for (const Operand &pool : getOperands(cache, extents)) {
      SmallVector<Span> &spans = shared[{cache, pool.role}];
      if (!spans.empty())
        if (Error error = accelerator->release(spans.pop_back_val()))
          return error;
      if (Error error =
              accelerator->allocate(pool.layout.getParts()[0].getBytes())
                  .moveInto(spans.emplace_back()))
        return error;
    }
  }
  return Error::success();
}

Expected<const CompiledModel::Compiled *> CompiledModel::compile(Step step) {
  std::tuple key(step.mode, step.rows, step.sequences);
  if (auto known = bundles.find(key); known != bundles.end())
    return &known->second;
  Expected<Program> program = convertToKernels(function, step, table);
  if (!program)
    return program.takeError();

  std::vector<Accelerator::Function> functions;
  for (auto [index, kernel] : llvm::enumerate(program->bundle.kernels)) {
    Expected<std::string> code = emit(*program, index);
    if (!code)
      return code.takeError();
    if (Error error = accelerator->load(kernel.name, *code)
                          .moveInto(functions.emplace_back()))
      return error;
  }
  llvm::StringMap<Span> given;
  for (const auto &[matrix, spans] : shared)
    if (const Program::Placement *placement =
            program->find(matrix.first, matrix.second))
      for (auto [part, span] : llvm::enumerate(spans))
        given[program->bundle.buffers[placement->buffer + part].name] = span;
  auto loaded =
      LoadedBundle::create(*accelerator, program->bundle, functions, given);
  if (!loaded)
    return loaded.takeError();
  return &bundles.try_emplace(key, std::move(*program), std::move(*loaded))
              .first->second;
}

Error CompiledModel::uploadRows(const Compiled &compiled, ArrayRef<Row> rows,
                                ArrayRef<int32_t> positions,
                                ArrayRef<size_t> order) {
  const auto &[program, loaded] = compiled;
  size_t queries = order.size() / program.bundle.step.sequences;
  std::vector<int32_t> tokens, ownPositions, pages;
  for (auto [index, row] : llvm::enumerate(order)) {
    tokens.push_back(rows[row].token);
    ownPositions.push_back(positions[row]);
    // The sequences take turns in the pool.
    for (int64_t page = 0; index % queries == 0 && page * pageTokens < capacity;
         ++page)
      pages.push_back(static_cast<int32_t>(page * std::ssize(lengths) +
                                           rows[row].sequence));
  }
  for (auto [argument, role, numbers] : {std::tuple(0, "", &tokens),
                                         {1, ".positions", &ownPositions},
                                         {1, ".pages", &pages}})
    if (const Program::Placement *placement =
            program.find(function.getArgument(argument), role))
      if (Error error = accelerator->upload(
              loaded->getBuffer(placement->buffer),
              {reinterpret_cast<const char *>(numbers->data()),
               4 * numbers->size()}))
        return error;
  return Error::success();
}

Error CompiledModel::downloadLogits(const Compiled &compiled,
                                    ArrayRef<size_t> order,
                                    ArrayRef<float *> logits) {
  const auto &[program, loaded] = compiled;
  const Step &step = program.bundle.step;
  auto [layout, buffer] =
      *program.find(function.front().getTerminator()->getOperand(0));
  if (Error error = checkLogitRows(layout.rows, step.getOutputRows()))
    return error;
  Bytes bytes(loaded->getBuffer(buffer).bytes);
  if (Error error = accelerator->download(loaded->getBuffer(buffer), bytes))
    return error;
  for (auto [index, row] : llvm::enumerate(order)) {
    int64_t first =
        static_cast<int64_t>(index) * layout.rows / step.rows * layout.columns;
    for (int64_t column = 0; logits[row] && column < layout.columns; ++column)
      logits[row][column] =
          readFloat(bytes.data(), layout.format.element, first + column);
  }
  return Error::success();
}

static Mode chooseMode(ArrayRef<Row> rows, ArrayRef<size_t> order,
                       int64_t sequences) {
  size_t queries = order.size() / sequences;
  if (queries == 1)
    return sequences == 1 ? Mode::Decode : Mode::MultiSeq;
  // A prefill gives the logits of each run's last row alone.
  for (auto [index, row] : llvm::enumerate(order))
    if ((index + 1) % queries != 0 && rows[row].wantsLogits)
      return Mode::Verify;
  return Mode::Prefill;
}

Error CompiledModel::runEqual(ArrayRef<Row> rows, ArrayRef<int32_t> positions,
                              ArrayRef<size_t> order, int64_t sequences,
                              ArrayRef<float *> logits) {
  Expected<const Compiled *> compiled =
      compile({chooseMode(rows, order, sequences), std::ssize(order), sequences,
               capacity});
  if (!compiled)
    return compiled.takeError();
  if (Error error = uploadRows(**compiled, rows, positions, order))
    return error;
  if (Error error = (*compiled)->loaded->run())
    return error;
  return downloadLogits(**compiled, order, logits);
}

Expected<Array> CompiledModel::step(ArrayRef<Row> rows) {
  Expected<std::vector<int32_t>> positions = append(rows);
  if (!positions)
    return positions.takeError();
  auto type = cast<RankedTensorType>(function.getResultTypes()[0]);
  Expected<Array> result = Array::getZeros(
      type.clone(Float32Type::get(type.getContext())), countWanted(rows));
  if (!result)
    return result;

  std::vector<float *> logits;
  std::map<int32_t, std::vector<size_t>> bySequence;
  float *next = result->as<float>().data();
  for (auto [index, row] : llvm::enumerate(rows)) {
    logits.push_back(row.wantsLogits
                         ? std::exchange(next, next + type.getDimSize(1))
                         : nullptr);
    bySequence[row.sequence].push_back(index);
  }
  // A bundle takes as many rows of each of its sequences.
  std::map<int64_t, std::vector<size_t>> byLength;
  for (const auto &[sequence, own] : bySequence)
    llvm::append_range(byLength[std::ssize(own)], own);
  for (const auto &[length, order] : byLength)
    if (Error error = runEqual(rows, *positions, order,
                               std::ssize(order) / length, logits))
      return error;
  return result;
}
