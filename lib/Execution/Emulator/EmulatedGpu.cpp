//===- EmulatedGpu.cpp - The emulator as an accelerator -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Emulator.h"
#include "Rlx/Dispatch/TargetInfo.h"
#include "WrittenBytes.h"
#include "llvm/Support/MemoryBuffer.h"

#include <map>

using namespace rlx;

namespace {
class EmulatedGpu : public Accelerator {
public:
  explicit EmulatedGpu(TargetInfo target) : target(std::move(target)) {}

  std::string getArch() const override { return target.arch; }

  Expected<Span> allocate(int64_t bytes) override {
    auto buffer = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
        bytes, "", llvm::Align(256));
    if (!buffer)
      return llvm::createStringError("cannot allocate " + Twine(bytes) +
                                     " bytes");
    // As any float, it is a NaN.
    llvm::fill(buffer->getBuffer(), -1);
    Span span{reinterpret_cast<uintptr_t>(buffer->getBufferStart()), bytes};
    memory[span.address] = std::move(buffer);
    return span;
  }
  Error release(Span span) override {
    memory.erase(span.address);
    return Error::success();
  }
  Error upload(Span span, ArrayRef<char> bytes) override {
    llvm::copy(bytes, find(span).take_front(bytes.size()).begin());
    return Error::success();
  }
  Error download(Span span, MutableArrayRef<char> bytes) override {
    llvm::copy(find(span).take_front(bytes.size()), bytes.begin());
    return Error::success();
  }

  Expected<Function> load(StringRef name, StringRef code) override {
    functions.push_back({name.str(), code.str(), nullptr});
    return Function{functions.size() - 1};
  }
  Expected<Graph> record(ArrayRef<Call> calls) override {
    for (const Call &call : calls)
      if (Loaded &function = functions[static_cast<size_t>(call.function)];
          !function.kernel)
        if (Error error = EmulatedKernel::create(function.code, target.warpSize,
                                                 call.sharedBytes)
                              .moveInto(function.kernel))
          return error;
    graphs.push_back(calls.vec());
    return Graph{graphs.size() - 1};
  }
  Error release(Graph graph) override {
    graphs[static_cast<size_t>(graph)].clear();
    return Error::success();
  }
  Error replay(Graph graph) override {
    ArrayRef<Call> calls = graphs[static_cast<size_t>(graph)];
    WrittenBytes written;
    bool hasDependents = llvm::any_of(calls, [&](const Call &call) {
      return functions[static_cast<size_t>(call.function)]
          .kernel->isDependent();
    });
    for (const Call &call : calls) {
      const Loaded &function = functions[static_cast<size_t>(call.function)];
      EmulatedLaunch launch{.grid = call.grid,
                            .threads = call.threads,
                            .counts = false,
                            .followsKernel = &call != calls.begin(),
                            .written = hasDependents ? &written : nullptr};
      for (Span argument : call.arguments)
        launch.arguments.push_back(find(argument));
      if (Error error = function.kernel->launch(launch).takeError())
        return llvm::createStringError(function.name + ": " +
                                       toString(std::move(error)));
    }
    return Error::success();
  }
  Expected<double> time(Graph) override {
    return llvm::createStringError("the emulator measures no time");
  }

private:
  MutableArrayRef<char> find(Span span) const {
    const auto &[start, buffer] = *std::prev(memory.upper_bound(span.address));
    return buffer->getBuffer().slice(span.address - start, span.bytes);
  }

  struct Loaded {
    std::string name, code;
    std::unique_ptr<EmulatedKernel> kernel;
  };
  TargetInfo target;
  std::map<uint64_t, std::unique_ptr<llvm::WritableMemoryBuffer>> memory;
  std::vector<Loaded> functions;
  std::vector<std::vector<Call>> graphs;
};
} // namespace

std::unique_ptr<Accelerator> rlx::createEmulatedGpu(const TargetInfo &target) {
  return std::make_unique<EmulatedGpu>(target);
}
