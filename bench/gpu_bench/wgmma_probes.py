"""Probes of wgmma: its descriptors of swizzled tiles, and its fragments of A and of the accumulators."""

from .pipeline_probes import PIECE, PROXY_FENCE, swizzle
from .probe import BARRIER, Probe, at, pack

THREADS, ROWS, ROW_BYTES = 128, 64, 128
B_START, IMAGE_BYTES = 8192, 12288
# The product takes the second 32 bytes of each row, as the second step through a tile does.
STEP_BYTES = 32
HALF_BYTES = 2048


def describe(name: str, start: int, leading_bytes: int = 16) -> str:
    """Groups of eight rows lie 1024 bytes apart, under the 128-byte swizzle."""
    return f"  {name} = add i64 %base, {1 << 62 | 1024 >> 4 << 32 | leading_bytes >> 4 << 16 | start >> 4}\n"


def fill_shared() -> str:
    """%in holds the image of shared memory, and then each thread's fragment of A."""
    body = ""
    for turn in range(IMAGE_BYTES // 16 // THREADS):
        body += f"  %n{turn} = add i32 %t, {turn * THREADS}\n" + at(f"%i{turn}", "%in", PIECE, f"%n{turn}")
        body += f"  %v{turn} = load {PIECE}, ptr addrspace(1) %i{turn}\n" + at(
            f"%s{turn}", "@shared", PIECE, f"%n{turn}"
        )
        body += f"  store {PIECE} %v{turn}, ptr addrspace(3) %s{turn}\n"
    body += at("%fragments", "%in", "i8", str(IMAGE_BYTES)) + at("%mine", "%fragments", PIECE)
    body += f"  %fragment = load {PIECE}, ptr addrspace(1) %mine\n{PROXY_FENCE}{BARRIER}"
    return (
        body
        + """  %address = ptrtoint ptr addrspace(3) @shared to i64
  %offset = and i64 %address, 262143
  %base = lshr i64 %offset, 4
"""
    )


def surround(issue: str, results: str, count: int) -> str:
    """`results` defines %r0 and so on, which each thread writes side by side."""
    body = f"""  call void @llvm.nvvm.wgmma.fence.sync.aligned()
{issue}
  call void @llvm.nvvm.wgmma.commit_group.sync.aligned()
  call void @llvm.nvvm.wgmma.wait_group.sync.aligned(i64 0)
{results}{at("%own", "%out", f"[{count} x float]")}"""
    for i in range(count):
        body += at(f"%o{i}", "%own", "float", str(i)) + f"  store float %r{i}, ptr addrspace(1) %o{i}\n"
    return body


def call_emulator(shape: str, kind: str, form: str, count: int) -> tuple[str, str]:
    """The code, and the declarations that it needs."""
    sums, a = f"<{count} x float>", "i64 %a" if form == "ss" else f"{PIECE} %fragment"
    name, settle = f"rlx.wgmma.{shape}.{kind}.{form}", f"rlx.wgmma.settle.{count}"
    results = f"  %settled = call {sums} @{settle}({sums} %d)\n"
    results += "".join(f"  %r{i} = extractelement {sums} %settled, i32 {i}\n" for i in range(count))
    body = surround(f"  %d = call {sums} @{name}({sums} poison, {a}, i64 %b, i1 0)", results, count)
    return body, f"declare {sums} @{name}({sums}, {a}, i64, i1)\ndeclare {sums} @{settle}({sums})"


def call_assembly(shape: str, kind: str, form: str, count: int) -> str:
    def names(first: int, length: int) -> str:
        return "{" + ", ".join(f"${first + i}" for i in range(length)) + "}"

    inputs = ["i64 %a", "i64 %b"] if form == "ss" else [*(f"i32 %w{i}" for i in range(4)), "i64 %b"]
    operands = f"${count}, ${count + 1}" if form == "ss" else f"{names(count, 4)}, ${count + 4}"
    # Only 16-bit operands in shared memory say whether they are transposed.
    transposes = "" if kind == "e4m3" else {"ss": ", 0, 0", "rs": ", 0", "rst": ", 1"}[form]
    text = f"wgmma.mma_async.sync.aligned.{shape}.f32.{kind}.{kind} {names(0, count)}, {operands}, 0, 1, 1{transposes};"
    constraints = ",".join(["=f"] * count + ["l" if own.startswith("i64") else "r" for own in inputs] + ["~{memory}"])
    sums = "{" + ", ".join(["float"] * count) + "}"
    words = "".join(f"  %w{i} = extractelement {PIECE} %fragment, i32 {i}\n" for i in range(4))
    issue = f'  %d = call {sums} asm sideeffect "{text}", "{constraints}"({", ".join(inputs)}) convergent'
    return words + surround(issue, "".join(f"  %r{i} = extractvalue {sums} %d, {i}\n" for i in range(count)), count)


def multiply(kind: str, form: str) -> Probe:
    """A is in shared memory for `ss`, and else in registers. For `rst`, B's rows run along n, in two halves."""
    size, width = 1 if kind == "e4m3" else 2, 128 if form == "rst" else 16
    length, depth = ROW_BYTES // size, STEP_BYTES // size
    steps = range(depth, 2 * depth)
    a = [[(5 * row + 3 * k + row * k) % 17 - 8 for k in range(length)] for row in range(ROWS)]
    b = [[(7 * k + 2 * column + k * column) % 19 - 9 for k in range(length)] for column in range(width)]
    turned = ([b[half + column][k] for column in range(64)] for half in (0, 64) for k in steps)
    b_rows = list(turned) if form == "rst" else b
    image = pack(kind, [value for row in a + b_rows for value in row]).ljust(IMAGE_BYTES, b"\0")
    given, expected = swizzle(image, ROW_BYTES), b""
    for thread in range(THREADS):
        top, quad, per_word = thread // 32 * 16 + thread % 32 // 4, thread % 4, 4 // size
        words = [steps[half + quad * per_word :][:per_word] for half in (0, depth // 2)]
        given += pack(kind, [a[top + down][k] for word in words for down in (0, 8) for k in word])
        places = [(top + down, left + 2 * quad + i) for left in range(0, width, 8) for down in (0, 8) for i in (0, 1)]
        expected += pack("f", [sum(a[row][k] * b[column][k] for k in steps) for row, column in places])

    start = fill_shared() + describe("%a", STEP_BYTES)
    start += describe("%b", B_START, HALF_BYTES) if form == "rst" else describe("%b", B_START + STEP_BYTES)
    call = (f"m64n{width}k{depth}", kind, form, width // 2)
    body, declarations = call_emulator(*call)
    return Probe(
        f"wgmma_{kind}_{form}",
        start + body,
        given,
        expected,
        THREADS,
        is_hopper_only=True,
        gpu_body=start + call_assembly(*call),
        declarations=declarations,
    )


PROBES = [multiply(*own) for own in [("bf16", "ss"), ("bf16", "rs"), ("bf16", "rst"), ("e4m3", "ss")]]
