//===- Passes.td - The passes of RLX --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_TRANSFORMS_PASSES_TD
#define RLX_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

// Every option is a string that we parse ourselves: MLIR's parser reads 010 as
// eight, and reports a bad value without saying where.
class TextOption<string member, string flag, string help>
    : Option<member, flag, "std::string", "", help>;

class TextListOption<string member, string flag, string help>
    : ListOption<member, flag, "std::string", help>;

defvar ParallelismOptions = [
  TextOption<"tp", "tp", "Ranks that divide each layer (default: 1)">,
  TextOption<"ep", "ep", "Ranks that divide the experts (default: 1)">,
];

defvar FormatOptions = [
  TextOption<"kvDtype", "kv-dtype",
    "The format of the key-value caches (default: the checkpoint's)">,
  TextListOption<"precision", "precision",
    "Formats by site pattern, as SITES:WEIGHT or SITES:WEIGHT:ACTIVATION">,
];

defvar TargetOptions = [
  TextOption<"target", "target",
    "The function to work on (default: the only one, or @main)">,
  TextListOption<"dims", "dims",
    "Sizes for the dynamic dimensions of its arguments: one for all, one each, or shapes">,
];

defvar WorkloadOptions = [
  TextOption<"device", "device",
    "A built-in name, an arch key or a TOML file (default: h100-sxm)">,
  TextOption<"context", "context",
    "Tokens in each sequence's cache (default: 4096)">,
  TextListOption<"rows", "rows", "Sequences per step (default: 1,16,128)">,
];

defvar ModeOptions = [
  TextListOption<"modes", "modes",
    "Of decode, multi_seq, verify, draft, prefill (default: all it has)">,
  TextListOption<"verifyRows", "verify-rows",
    "Tokens of one sequence in a verify step (default: 2)">,
  TextListOption<"prefillRows", "prefill-rows",
    "Tokens of one prompt (default: 4096)">,
];

defvar CostOptions = [
  TextOption<"cost", "cost",
    "calibrated or bound (default: calibrated, if the device has a calibration)">,
  TextListOption<"calibration", "calibration",
    "Files that rlx-calibrate wrote, each for the device that it names">,
];

defvar DispatchOptions = [
  TextOption<"cache", "cache", "The tuning cache (default: the user's)">,
  TextListOption<"variant", "variant", "Variants to use wherever they are legal">,
  Option<"libraryCalls", "library-calls", "bool", "false",
    "Allow calls of a vendor's library">,
] # ModeOptions;

defvar OutputOptions = [
  TextOption<"output", "output",
    "A file, or - for standard output (default: standard error)">,
  TextOption<"format", "format",
    "md, json or html (default: by the extension of the output, else md)">,
  Option<"check", "check", "bool", "false",
    "Write nothing; fail unless the output is current">,
];

// Options that are added go last, since C++ may give the others by position.
class ReportPass<string flag, list<Option> ownOptions, list<Option> addedOptions = []>
    : Pass<flag, "::mlir::ModuleOp"> {
  let options = ownOptions # ParallelismOptions # WorkloadOptions # FormatOptions # [
    TextOption<"memoryGb", "memory-gb", "The memory of one rank (default: the device's)">,
    ] # TargetOptions # OutputOptions # addedOptions;
  let dependentDialects = ["::rlx::RlxDialect"];
}

def ImportPass : Pass<"rlx-import", "::mlir::ModuleOp"> {
  let summary = "Adds a model to the module";
  let description = [{
    Does for any MLIR tool what `rlx-opt` does with its input.
  }];
  let options = [
    TextOption<"path", "path",
      "A config.json, a checkpoint directory, a cached Hub id, a graph dump or MLIR">,
  ];
  let dependentDialects = ["::rlx::RlxDialect", "::mlir::func::FuncDialect"];
}

def BindDimsPass : Pass<"rlx-bind-dims", "::mlir::ModuleOp"> {
  let summary = "Makes the shapes of a function static";
  let description = [{
    Carries the sizes of the arguments through linalg, TOSA, tensor and
    element-wise ops, and canonicalizes the function on the way. A report with the
    option `dims` does the same to a copy.
  }];
  let options = TargetOptions;
  let dependentDialects = ["::rlx::RlxDialect", "::mlir::tensor::TensorDialect"];
}

def RaisePass : Pass<"rlx-raise", "::mlir::ModuleOp"> {
  let summary = "Finds linear layers, norms, attention and activations in linalg";
  let description = [{
    Replaces each with an rlx op, so that a manifest's kernels are matched against
    it. Casts between floats of 16 bits or more inside such an op are dropped, and
    dead ops are erased. With `dims`, the target's shapes are made static first.
  }];
  let options = TargetOptions;
  let dependentDialects = ["::rlx::RlxDialect", "::mlir::tensor::TensorDialect"];
}

def ShardPass : Pass<"rlx-shard", "::mlir::ModuleOp"> {
  let summary = "Rewrites a model to what one rank runs";
  let description = [{
    Divides each weight as its `split` attribute says, carries the new widths
    through the ops, caches and state, and adds the collectives. A size that breaks
    a head count or a quantization block is refused, with the sizes that work.
  }];
  let options = ParallelismOptions;
  let dependentDialects = ["::rlx::RlxDialect"];
}

def FusePass : Pass<"rlx-fuse", "::mlir::ModuleOp"> {
  let summary = "Groups ops into regions that each run as one kernel";
  let description = [{
    Of the fusions that `rlx-cone-report` would find, takes those that save most
    and do not overlap, until none is left. Savings are those of the first run
    that the options describe.
  }];
  let options = [
    TextOption<"minCount", "min-count",
      "Fuse only what occurs this often (default: 1)">,
  ] # WorkloadOptions # ModeOptions;
  let dependentDialects = ["::rlx::RlxDialect"];
}

def ToLinalgPass : Pass<"convert-rlx-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Lowers every rlx op to linalg, tensor, arith, math and scf";
  let description = [{
    Arithmetic is in f32, and weights are decoded exactly. Each rlx type becomes
    one or more tensors, and each `rlx.param` further arguments of its function.
  }];
}

def DispatchPass : Pass<"rlx-dispatch", "::mlir::ModuleOp"> {
  let summary = "Records on each matmul and attention the variant that runs it";
  let description = [{
    Each gets an `rlx.route` for the first run that the options describe.
  }];
  let options = DispatchOptions # WorkloadOptions;
  let dependentDialects = ["::rlx::RlxDialect"];
}

def DispatchReportPass : ReportPass<"rlx-dispatch-report", DispatchOptions> {
  let summary = "Reports which variant runs each shape, and why";
  let description = [{
    Covers the whole module unless there is a `target`. The IR is left as it is.
  }];
}

def CompilePass : Pass<"rlx-compile", "::mlir::ModuleOp"> {
  let summary = "Writes the kernels of one run as a bundle";
  let description = [{
    The run is the first that the options describe. A copy of the function is
    sharded, fused and dispatched as needed; the IR is left as it is.
  }];
  let options = [
    TextOption<"output", "output", "The folder of the bundle">,
    Option<"keepIr", "keep-ir", "bool", "false",
      "Also write each kernel's MLIR and optimised LLVM IR">,
    Option<"candidates", "candidates", "bool", "false",
      "Also write the variants and shapes that rlx-tune tries">,
  ] # TargetOptions # DispatchOptions # WorkloadOptions # ParallelismOptions # FormatOptions;
  let dependentDialects = ["::rlx::RlxDialect", "::mlir::func::FuncDialect"];
}

def DiagramPass : Pass<"rlx-kernel-diagram", "::mlir::ModuleOp"> {
  let summary = "Draws who does what when in each kernel";
  let description = [{
    Writes a validated spec and an SVG of each kernel that `rlx-compile` would
    make with these options, or else of each `spec`. The IR is left as it is.
  }];
  let options = [
    TextOption<"output", "output", "The folder of the diagrams">,
    TextListOption<"spec", "spec", "Specs of your own kernels, in JSON">,
    ] # TargetOptions # DispatchOptions # WorkloadOptions # ParallelismOptions # FormatOptions;
  let dependentDialects = ["::rlx::RlxDialect"];
}

def ConeReportPass : ReportPass<"rlx-cone-report", [
    TextOption<"minDepth", "min-depth", "The least depth of a cone (default: 2)">,
    TextOption<"maxDepth", "max-depth", "The greatest depth of a cone (default: 6)">,
    TextOption<"minCount", "min-count", "How often a row must occur (default: 2)">,
    TextOption<"top", "top", "Rows of each table; 0 is all (default: 20)">,
    TextListOption<"mine", "mine", "Of patterns, motifs, fusions (default: all)">,
  ] # ModeOptions> {
  let summary = "Reports repeated dataflow, and what fusing it would save";
  let description = [{
    Mines ops of any dialect, in the whole module unless there is a `target`.
    Savings are those of the first run that the options describe, and each is
    also a remark. The IR is left as it is.
  }];
}

def ModelReportPass : ReportPass<"rlx-model-report", []> {
  let summary = "Reports a model's sizes, and whether it fits a device";
  let description = [{
    Counts parameters and the bytes of weights, caches and state, per site and in
    total. The IR is left as it is.
  }];
}

def ProfileReportPass : ReportPass<"rlx-profile-report", [
    TextOption<"trace", "trace",
      "PyTorch profiler JSON, nsys or rocprofv3 CSV, or VCD (default: the estimate)">,
    TextOption<"metadata", "metadata", "The metadata.json of a bundle or a circuit">,
    TextOption<"library", "library",
      "A built-in name or a TOML file (default: the device's, or rlx with metadata)">,
    TextListOption<"enable", "enable", "Library switches to turn on">,
    TextOption<"flame", "flame", "Write a flame graph of the work, as SVG">,
    TextOption<"folded", "folded", "Write its folded stacks">,
    TextOption<"scaledFlame", "scaled-flame", "Write a flame graph of elapsed time">,
    TextOption<"scaledFolded", "scaled-folded", "Write its folded stacks">,
    TextOption<"perfetto", "perfetto", "Write a timeline that Perfetto opens">,
    TextOption<"evidence", "evidence", "Write measurements for venn-report">,
  ] # CostOptions # ModeOptions> {
  let summary = "Reports where the time of a trace went, site by site";
  let description = [{
    Attributes the kernels of a trace to the model's sites, and compares each
    with its floor in the first run that the options describe. The IR is left
    as it is.
  }];
}

def MatrixReportPass : Pass<"rlx-matrix-report", "::mlir::ModuleOp"> {
  let summary = "Reports on many models and devices at once";
  let description = [{
    For each pair, gives the fit, speed, native share and worst gap of the first
    run that the options describe; then ranks the missing kernels over all of
    them. The IR is left as it is.
  }];
  let options = [
    TextListOption<"models", "models",
      "Models, or folders of checkpoints (default: the input)">,
    TextListOption<"devices", "devices", "Devices (default: all that are built in)">,
    TextOption<"library", "library", "One library for all (default: each device's)">,
    TextListOption<"enable", "enable", "Switches to turn on in the libraries that have them">,
    TextOption<"memoryGb", "memory-gb", "The memory of one rank (default: each device's)">,
    TextOption<"context", "context", "Tokens in each sequence's cache (default: 4096)">,
    TextListOption<"rows", "rows", "Sequences per step (default: 1)">,
  ] # CostOptions # ModeOptions # ParallelismOptions # FormatOptions # OutputOptions;
  let dependentDialects = ["::rlx::RlxDialect"];
}

def VennReportPass : ReportPass<"venn-report", [
    TextListOption<"against", "against", "Models that already run, to compare with">,
    TextListOption<"evidence", "evidence", "Files of measurements, as rlx-tune writes">,
    TextOption<"library", "library",
      "A built-in name or a TOML file (default: the device's)">,
    TextListOption<"enable", "enable", "Library switches to turn on">,
    TextOption<"sourceRoot", "source-root",
      "A checkout in which the manifest's sources must still be as it cites them">,
    TextOption<"baseline", "baseline",
      "An earlier JSON report: show what changed, and fail only on that">,
    TextListOption<"failOn", "fail-on",
      "Classes and outcomes that fail the pass; unknown also fails a provisional report">,
    TextOption<"remarks", "remarks",
      "true or false: a remark at each op that is not native (default: unless imported)">,
  ] # CostOptions # ModeOptions, [
    TextOption<"detailLevel", "detail",
      "gaps, or all to list also the sites that need nothing (default: gaps)">,
  ]> {
  let summary = "Reports which kernels a model has, lacks, and should get first";
  let description = [{
    Matches each op against a kernel library, prices it on a device, and ranks
    the missing work. The IR is left as it is.
  }];
}

#endif // RLX_TRANSFORMS_PASSES_TD
