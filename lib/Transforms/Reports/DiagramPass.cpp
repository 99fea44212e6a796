//===- DiagramPass.cpp - rlx-kernel-diagram -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/ExtractSpec.h"
#include "Rlx/Catalog/Targets.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Report/KernelDiagram.h"
#include "Rlx/Support/Document.h"
#include "Rlx/Target/Tools.h"
#include "Transforms/DispatchingPass.h"
#include "Transforms/Lowering/BundleFiles.h"

#include "Rlx/Transforms/Passes.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

namespace rlx {
#define GEN_PASS_DEF_DIAGRAMPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

static std::string describe(const SpecFault &fault) {
  return fault.cause + " [" + fault.rule.str() + "]";
}

/// Of each kernel that has code. Fails if one breaks a rule.
static Expected<std::vector<KernelSpec>> extractSpecs(const Program &program) {
  std::vector<KernelSpec> specs;
  for (auto [kernel, module] :
       llvm::zip_equal(program.bundle.kernels, program.modules)) {
    if (!module)
      continue;
    specs.push_back(extractSpec(module.get(), kernel, program.target));
    for (const SpecFault &fault :
         validate(specs.back(), {program.target.getSharedLimit(), 0}))
      return llvm::createStringError("internal error in RLX, in " +
                                     kernel.name + ": " + fault.path + ": " +
                                     describe(fault));
  }
  return specs;
}

/// `named` is the user's device, if they named one.
static Expected<KernelSpec> loadSpec(StringRef path, const Device *named) {
  Expected<std::unique_ptr<Document>> document = Document::readJson(path);
  if (!document)
    return document.takeError();
  KernelSpec spec = readKernelSpec(**document);
  if (Error error = (*document)->takeError())
    return error;

  Field arch = (*document)->root()["arch"];
  Expected<TargetInfo> target =
      getTargetInfo(named ? *named : Device{.arch = spec.arch});
  if (!target) {
    arch.fail(toString(target.takeError()));
    return (*document)->takeError();
  }
  std::optional<Device> device =
      named ? *named : llvm::expectedToOptional(loadDevice(spec.arch));
  int64_t sharedBytes = device && device->sharedKiB ? 1024 * *device->sharedKiB
                                                    : target->sharedBytes;

  Error errors = Error::success();
  for (const SpecFault &fault :
       validate(spec, {sharedBytes, target->tensorBytes}))
    errors = llvm::joinErrors(
        std::move(errors), (*document)->errorAt(fault.path, describe(fault)));
  if (errors)
    return errors;
  return spec;
}

static Error addFiles(const KernelSpec &spec, Files &files) {
  std::string svg;
  llvm::raw_string_ostream picture(svg);
  drawKernel(spec).write(picture);
  files.emplace_back(spec.id + ".svg", svg);
  llvm::raw_string_ostream json(
      files.emplace_back(spec.id + ".json", "").second);
  writeJson(spec, json);
  if (!llvm::sys::findProgramByName("rsvg-convert"))
    return Error::success();
  return runTool("rsvg-convert", {}, svg)
      .moveInto(files.emplace_back(spec.id + ".png", "").second);
}

namespace {
struct DiagramPass : DispatchingPass<rlx::impl::DiagramPassBase<DiagramPass>> {
  using DispatchingPass::DispatchingPass;

  Expected<std::vector<KernelSpec>> loadSpecs(const Device &gpu) {
    std::vector<KernelSpec> specs;
    for (const std::string &path : spec) {
      if (Error error = loadSpec(path, device.empty() ? nullptr : &gpu)
                            .moveInto(specs.emplace_back()))
        return error;
      if (KernelSpec::find(specs, specs.back().id) + 1 != specs.size())
        return inputError(path, "an earlier spec has the id '" +
                                    specs.back().id + "'");
    }
    return specs;
  }

  Expected<std::vector<KernelSpec>> compileSpecs(const Device &gpu,
                                                 Routes &routes, Step step) {
    Expected<Compiled> compiled = compileTarget(gpu, routes, step);
    return compiled ? extractSpecs(compiled->program) : compiled.takeError();
  }

  Error dispatch(const Device &gpu, Routes &routes, Step step) override {
    markAllAnalysesPreserved();
    if (output.empty())
      return optionError("output", "give the folder to write the diagrams to");
    Expected<std::vector<KernelSpec>> specs =
        spec.empty() ? compileSpecs(gpu, routes, step) : loadSpecs(gpu);
    if (!specs)
      return specs.takeError();
    Files files;
    for (const KernelSpec &own : *specs)
      if (Error error = addFiles(own, files))
        return error;
    // The user's own file stays as they wrote it.
    llvm::erase_if(files, [&](const auto &file) {
      return llvm::any_of(spec, [&](const std::string &path) {
        return llvm::sys::fs::equivalent(path, output + "/" + file.first);
      });
    });
    return writeFiles(output, files);
  }
};
} // namespace
