//===- rlx-test-bundle.cpp - Runs a bundle through the driver -------------===//
// SPDX-License-Identifier: Apache-2.0

// Usage: rlx-test-bundle FOLDER [NAME=FILE]...
// Each FILE holds a buffer that the caller owns. The first result goes to
// stdout.

#include "Rlx/Runtime/BundleReader.h"
#include "Rlx/Runtime/Cuda.h"
#include "Rlx/Runtime/LoadedBundle.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace rlx;

static Error give(Accelerator &gpu, StringRef path, Span &span) {
  auto file = std::move(*llvm::MemoryBuffer::getFile(path));
  if (Error error = gpu.allocate(file->getBufferSize()).moveInto(span))
    return error;
  return gpu.upload(span, {file->getBufferStart(), file->getBufferEnd()});
}

static Error run(StringRef folder, ArrayRef<char *> arguments) {
  Expected<Bundle> bundle = readBundle(folder);
  if (!bundle)
    return bundle.takeError();
  std::unique_ptr<Accelerator> gpu;
  if (Error error = openCuda().moveInto(gpu))
    return error;
  llvm::StringMap<Span> given;
  for (StringRef argument : arguments)
    if (auto [name, path] = argument.split('=');
        Error error = give(*gpu, path, given[name]))
      return error;
  auto functions = loadKernels(*gpu, *bundle, folder);
  if (!functions)
    return functions.takeError();
  auto loaded = LoadedBundle::create(*gpu, *bundle, *functions, given);
  if (!loaded)
    return loaded.takeError();
  if (Error error = (*loaded)->run())
    return error;
  Span result = (*loaded)->getBuffer(bundle->results.front());
  std::vector<char> bytes(result.bytes);
  if (Error error = gpu->download(result, bytes))
    return error;
  llvm::outs().write(bytes.data(), bytes.size());
  return Error::success();
}

int main(int argc, char **argv) {
  llvm::ExitOnError("error: ")(run(argv[1], {argv + 2, argv + argc}));
}
