//===- Msl.cpp - Kernels in the Metal Shading Language --------------------===//
// SPDX-License-Identifier: Apache-2.0

// Each value becomes a local variable, and each op a statement.

#include "Msl.h"

#include "Rlx/Dialect/RlxGpu.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <charconv>

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;
using llvm::formatv;

static StringRef getSpace(Value pointer) {
  return isShared(pointer) ? "threadgroup" : "device";
}

static std::string spell(Type type) {
  if (auto fragment = dyn_cast<FragmentType>(type))
    return "simdgroup_" + spell(fragment.getElement()) + "8x8";
  if (auto vector = dyn_cast<VectorType>(type))
    return "uint" + std::to_string(vector.getNumElements());
  if (auto pointer = dyn_cast<LLVM::LLVMPointerType>(type))
    return pointer.getAddressSpace() == sharedSpace ? "threadgroup uchar *"
                                                    : "device uchar *";
  if (type.isFloat())
    return type.isF32() ? "float" : type.isF16() ? "half" : "bfloat";
  unsigned bits = type.getIntOrFloatBitWidth();
  return bits == 1    ? "bool"
         : bits == 8  ? "uchar"
         : bits == 16 ? "ushort"
                      : "uint";
}

static std::string spell(Attribute constant) {
  if (auto integer = dyn_cast<IntegerAttr>(constant))
    return std::to_string(integer.getValue().getZExtValue()) + "u";
  APFloat value = cast<FloatAttr>(constant).getValue();
  if (!value.isFinite())
    return formatv("as_type<float>({0}u)",
                   value.bitcastToAPInt().getZExtValue());
  std::array<char, 32> text;
  char *end = std::to_chars(text.begin(), text.end(), value.convertToFloat(),
                            std::chars_format::scientific)
                  .ptr;
  return std::string(text.data(), end) + "f";
}

static StringRef findComparison(StringRef predicate) {
  return llvm::StringSwitch<StringRef>(predicate)
      .Cases({"eq", "foeq"}, "{0} == {1}")
      .Cases({"ne", "fune"}, "{0} != {1}")
      .Case("slt", "int({0}) < int({1})")
      .Case("sgt", "int({0}) > int({1})")
      .Case("folt", "{0} < {1}")
      .Case("fogt", "{0} > {1}")
      .Case("foge", "{0} >= {1}")
      .Case("fult", "!({0} >= {1})")
      .Case("fule", "!({0} > {1})")
      .Case("fugt", "!({0} <= {1})")
      .Case("fuge", "!({0} < {1})")
      .Default("");
}

/// `{0}` and so on are the operands, and `{T}` the result's type.
static StringRef findPattern(Operation *op) {
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return findComparison(stringifyEnum(compare.getPredicate()));
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return findComparison("f" + stringifyEnum(compare.getPredicate()).str());
  return llvm::StringSwitch<StringRef>(op->getName().getStringRef())
      .Cases({"arith.addi", "arith.addf"}, "{0} + {1}")
      .Cases({"arith.subi", "arith.subf"}, "{0} - {1}")
      .Cases({"arith.muli", "arith.mulf"}, "{0} * {1}")
      .Cases({"arith.divui", "arith.divf"}, "{0} / {1}")
      .Case("arith.remui", "{0} % {1}")
      .Case("arith.andi", "{0} & {1}")
      .Case("arith.ori", "{0} | {1}")
      .Case("arith.xori", "{0} ^ {1}")
      .Case("arith.shli", "{0} << {1}")
      .Case("arith.shrui", "{0} >> {1}")
      .Case("arith.minsi", "uint(min(int({0}), int({1})))")
      .Case("arith.maxsi", "uint(max(int({0}), int({1})))")
      .Case("arith.select", "{0} ? {1} : {2}")
      .Cases({"arith.extui", "arith.trunci", "arith.extf", "arith.truncf"},
             "{T}({0})")
      .Case("arith.bitcast", "as_type<{T}>({0})")
      .Case("arith.sitofp", "float(int({0}))")
      .Case("arith.fptosi", "uint(int({0}))")
      .Case("arith.negf", "-({0})")
      // Unlike Metal's own, these keep a NaN.
      .Case("arith.maximumf", "{0} > {1} || {0} != {0} ? {0} : {1}")
      .Case("arith.minimumf", "{0} < {1} || {0} != {0} ? {0} : {1}")
      .Case("math.absf", "fabs({0})")
      .Case("math.exp2", "exp2({0})")
      .Case("math.floor", "floor({0})")
      .Case("math.roundeven", "rint({0})")
      .Case("math.sqrt", "sqrt({0})")
      .Case("math.fma", "fma({0}, {1}, {2})")
      .Case("rlx_gpu.thread", "index")
      .Case("rlx_gpu.zeros", "make_filled_simdgroup_matrix<float, 8, 8>(0.0f)")
      .Default("");
}

namespace {
class Printer {
public:
  void printFunction(func::FuncOp function, const Bundle::Kernel &kernel);

  std::string text;
  Operation *unknown = nullptr;

private:
  void line(const Twine &statement) {
    text += std::string(2 * depth, ' ') + statement.str() + "\n";
  }
  std::string name(Value value) {
    return names.try_emplace(value, "v" + std::to_string(names.size()))
        .first->second;
  }
  void declare(Value value, const std::string &initial = "") {
    std::string type = spell(value.getType());
    line(type + (type.back() == '*' ? "" : " ") + name(value) +
         (initial.empty() ? "" : " = " + initial) + ";");
  }
  std::string express(Operation *op);
  void print(Operation *op);
  void printBlock(Block &block, ValueRange targets);

  llvm::DenseMap<Value, std::string> names;
  size_t depth = 0;
};
} // namespace

std::string Printer::express(Operation *op) {
  SmallVector<std::string> in = llvm::map_to_vector(
      op->getOperands(), [&](Value value) { return name(value); });
  if (StringRef pattern = findPattern(op); !pattern.empty()) {
    in.resize(3);
    return formatv(/*Validate=*/false,
                   llvm::join(llvm::split(pattern, "{T}"),
                              spell(op->getResult(0).getType()))
                       .c_str(),
                   in[0], in[1], in[2]);
  }
  return TypeSwitch<Operation *, std::string>(op)
      .Case([&](vector::ExtractOp extract) {
        return in[0] + "." + "xyzw"[extract.getStaticPosition()[0]];
      })
      .Case([&](vector::FromElementsOp) {
        return "{" + llvm::join(in, ", ") + "}";
      })
      .Case([&](SharedOp shared) {
        return "shared + " + std::to_string(shared.getOffset()) + "u";
      })
      .Case([&](BlockOp block) {
        return std::string("block.") + "xyz"[block.getAxis()];
      })
      .Case([&](AdvanceOp advance) {
        return formatv("{0} + {1} * {2}{3}", in[0], in[1], advance.getStride(),
                       isShared(advance) ? "u" : "ul")
            .str();
      })
      .Case([&](LoadOp load) {
        return formatv("*(const {0} {1} *){2}", getSpace(load.getAddress()),
                       spell(load.getType()), in[0])
            .str();
      })
      .Case([&](ShuffleOp shuffle) {
        return formatv("simd_shuffle_xor({0}, ushort({1}))", in[0],
                       shuffle.getMask())
            .str();
      })
      .Default(std::string());
}

void Printer::printBlock(Block &block, ValueRange targets) {
  ++depth;
  for (Operation &op : block.without_terminator())
    print(&op);
  for (auto [target, value] : llvm::zip(targets, block.back().getOperands()))
    if (name(target) != name(value))
      line(name(target) + " = " + name(value) + ";");
  --depth;
}

void Printer::print(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case([&](arith::ConstantOp constant) {
        if (constant.getType().isIntOrFloat())
          names[constant] = spell(constant.getValue());
        else
          unknown = op;
      })
      .Case([&](scf::ForOp loop) {
        for (auto [result, initial] :
             llvm::zip(loop.getResults(), loop.getInitArgs()))
          declare(result, name(initial));
        line(formatv("for (uint {0} = {1}; {0} < {2}; {0} += {3}) {{",
                     name(loop.getInductionVar()), name(loop.getLowerBound()),
                     name(loop.getUpperBound()), name(loop.getStep())));
        // Copies, so that one carried value can be yielded as another.
        ++depth;
        for (auto [carried, result] :
             llvm::zip(loop.getRegionIterArgs(), loop.getResults()))
          declare(carried, name(result));
        --depth;
        printBlock(*loop.getBody(), loop.getResults());
        line("}");
      })
      .Case([&](scf::IfOp branch) {
        for (Value result : branch.getResults())
          declare(result);
        line("if (" + name(branch.getCondition()) + ") {");
        printBlock(*branch.thenBlock(), branch.getResults());
        if (branch.elseBlock()) {
          line("} else {");
          printBlock(*branch.elseBlock(), branch.getResults());
        }
        line("}");
      })
      .Case([&](StoreOp store) {
        line(formatv("*({0} {1} *){2} = {3};", getSpace(store.getAddress()),
                     spell(store.getValue().getType()),
                     name(store.getAddress()), name(store.getValue())));
      })
      .Case([&](PhaseOp phase) { line("// The " + phase.getName() + "."); })
      .Case([&](StepOp step) { line("// " + step.getLabel()); })
      .Case([&](BarrierOp) {
        line("threadgroup_barrier(mem_flags::mem_threadgroup);");
      })
      .Case([&](LoadFragmentOp load) {
        Type element = load.getType().getElement();
        declare(load);
        line(formatv("simdgroup_load({0}, (const threadgroup {1} *){2} + {3} * "
                     "{5}u + {4}, {5}ul, "
                     "ulong2(0), {6});",
                     name(load), spell(element), name(load.getTile()),
                     name(load.getRow()), name(load.getColumn()),
                     8 * load.getRowBytes() / element.getIntOrFloatBitWidth(),
                     load.getIsWeight() && !load.getIsByColumns()));
      })
      .Case([&](MultiplyOp product) {
        declare(product);
        line(formatv("simdgroup_multiply_accumulate({0}, {1}, {2}, {3});",
                     name(product), name(product.getInput()),
                     name(product.getWeight()), name(product.getSums())));
      })
      .Case([&](ScaleRowsOp scale) {
        declare(scale);
        line(formatv("simdgroup_float8x8 {0}_by;", name(scale)));
        line(formatv("simdgroup_load({0}_by, (const threadgroup float *){1}, "
                     "8ul, ulong2(0), false);",
                     name(scale), name(scale.getDiagonal())));
        line(formatv("simdgroup_multiply({0}, {0}_by, {1});", name(scale),
                     name(scale.getSums())));
      })
      .Case([&](StoreFragmentOp store) {
        line(formatv("simdgroup_store({0}, (threadgroup float *){1}, {2}ul);",
                     name(store.getSums()), name(store.getAddress()),
                     store.getRowBytes() / 4));
      })
      .Default([&](Operation *) {
        std::string expression = express(op);
        if (expression.empty())
          unknown = op;
        else
          declare(op->getResult(0), expression);
      });
}

void Printer::printFunction(func::FuncOp function,
                            const Bundle::Kernel &kernel) {
  line("#include <metal_stdlib>\nusing namespace metal;\n");
  line(formatv("[[max_total_threads_per_threadgroup({0})]]", kernel.threads));
  line("kernel void " + kernel.name + "(");
  for (BlockArgument argument : function.getArguments())
    line(formatv("    device uchar *{0} [[buffer({1})]],", name(argument),
                 argument.getArgNumber()));
  if (kernel.sharedBytes != 0)
    line("    threadgroup uchar *shared [[threadgroup(0)]],");
  line("    uint3 block [[threadgroup_position_in_grid]],");
  line("    uint index [[thread_index_in_threadgroup]]) {");
  printBlock(function.front(), {});
  line("}");
}

Expected<std::string> rlx::printMsl(ModuleOp module,
                                    const Bundle::Kernel &kernel) {
  Printer printer;
  printer.printFunction(cast<func::FuncOp>(module.front()), kernel);
  if (printer.unknown)
    return llvm::createStringError("cannot print " +
                                   printer.unknown->getName().getStringRef() +
                                   " for Metal");
  return printer.text;
}
