//===- LoadedBundle.cpp - A bundle that is ready to run -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Runtime/LoadedBundle.h"

#include "llvm/ADT/StringExtras.h"

using namespace rlx;

Error rlx::checkRunnable(const Bundle &bundle) {
  for (const Bundle::Launch &launch : bundle.launches)
    if (const Bundle::Kernel &kernel = bundle.kernels[launch.kernel];
        kernel.file.empty())
      return llvm::createStringError(
          llvm::join(launch.sites, "+") + ": cannot run " + kernel.name +
          (launch.ranks ? ", a collective over several GPUs; compile without "
                          "tp and ep"
                        : ", a call of a library; compile without "
                          "library-calls"));
  return Error::success();
}

std::vector<Accelerator::Call>
rlx::bindLaunches(const Bundle &bundle,
                  ArrayRef<Accelerator::Function> functions,
                  ArrayRef<Span> buffers) {
  std::vector<Accelerator::Call> calls;
  for (const Bundle::Launch &launch : bundle.launches) {
    const Bundle::Kernel &kernel = bundle.kernels[launch.kernel];
    calls.push_back({functions[launch.kernel],
                     launch.grid,
                     kernel.threads,
                     kernel.sharedBytes,
                     {},
                     kernel.dynamicSharedBytes,
                     kernel.tensorMaps,
                     launch.isDependent});
    for (size_t buffer : launch.arguments)
      calls.back().arguments.push_back(buffers[buffer]);
  }
  return calls;
}

Expected<Span> LoadedBundle::place(const Bundle::Buffer &buffer, Span arena,
                                   const llvm::StringMap<Span> &given) {
  if (buffer.kind == Bundle::Kind::Scratch)
    return arena.slice(buffer.offset, buffer.bytes);
  if (auto found = given.find(buffer.name); found != given.end()) {
    // A pool may have more pages or slots than this step can name.
    int64_t bytes = found->second.bytes;
    if (buffer.isPool() ? bytes >= buffer.bytes : bytes == buffer.bytes)
      return found->second;
    return llvm::createStringError(buffer.name + " takes " +
                                   Twine(buffer.bytes) + " bytes, but " +
                                   Twine(bytes) + " were given");
  }
  Expected<Span> memory = owned.allocate(buffer.bytes);
  if (!memory || buffer.kind != Bundle::Kind::Constant)
    return memory;
  if (Error error = accelerator.upload(
          *memory, {reinterpret_cast<const char *>(buffer.values.data()),
                    buffer.values.size() * sizeof(float)}))
    return error;
  return memory;
}

Expected<std::unique_ptr<LoadedBundle>>
LoadedBundle::create(Accelerator &accelerator, const Bundle &bundle,
                     ArrayRef<Accelerator::Function> functions,
                     const llvm::StringMap<Span> &given) {
  if (Error error = checkRunnable(bundle))
    return error;
  assert(functions.size() == bundle.kernels.size());
  std::unique_ptr<LoadedBundle> loaded(new LoadedBundle(accelerator));
  Span arena;
  if (bundle.scratchBytes)
    if (Error error =
            loaded->owned.allocate(bundle.scratchBytes).moveInto(arena))
      return error;
  for (const Bundle::Buffer &buffer : bundle.buffers) {
    Expected<Span> memory = loaded->place(buffer, arena, given);
    if (!memory)
      return memory.takeError();
    loaded->buffers.push_back(*memory);
  }
  if (Error error =
          loaded->owned.record(bindLaunches(bundle, functions, loaded->buffers))
              .moveInto(loaded->graph))
    return error;
  return loaded;
}
