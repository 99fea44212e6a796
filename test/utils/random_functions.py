"""Draws small valid functions of rlx ops, for the tests of properties."""

from dataclasses import dataclass

FLOATS = ["f32", "bf16", "f16"]
WIDTHS = [1, 2, 3, 5, 6, 8, 8, 12, 16, 16, 24, 32, 32, 40, 64]
# In a format, {g} stands for a divisor of the width.
WEIGHTS = [
    *["fp8<tensor>", "fp8<channel>", "fp8e5m2<channel>", "fp8<block = 4x8>", "fp8<group = {g}, scale = bf16>"],
    *["int8<channel>", "int8<group = {g}, zero = packed>", "int4<group = {g}>", "int4<channel, zero = packed>"],
    *["int4<group = {g}, scale = bf16, zero = offset>", "int2<group = {g}>", "int8<block = 3x5>"],
    *["mxfp8<group = {g}>", "mxfp4<group = {g}>", "nvfp4<group = {g}>"],
]
ACTIVATIONS = [
    *["fp8<token>", "fp8<tensor>", "fp8<group = {g}>", "fp8e5m2<token>", "int8<token>", "int8<tensor>"],
    *["int4<group = {g}>", "mxfp8<group = {g}>", "mxfp4<group = {g}>", "nvfp4<group = {g}>"],
]
ELEMENTS = ["fp8", "fp8e5m2", "mxfp8", "nvfp4", "mxfp4", "fp4", "nf4", *(f"int{bits}" for bits in (2, 3, 4, 5, 6, 8))]
SCALES = ["f32", "f16", "bf16", "fp8", "e8m0", "int8"]
KINDS = ["silu", "gelu", "gelu_tanh", "relu", "relu2", "sigmoid"]


@dataclass
class Value:
    name: str
    type: str
    shape: tuple = ()
    element: str = ""
    # Of the last tokens, and so with fewer rows than the step in a prefill.
    is_last: bool = False
    # A kernel may round it otherwise than the reference does, so no choice or quantizer should depend on it.
    is_noisy: bool = False

    @property
    def width(self):
        return self.shape[-1]


def tensor(shape, element):
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


class Function:
    """Ops are added one at a time, and each takes earlier results where they fit."""

    def __init__(self, rng, rows, has_kernels):
        self.rng, self.step_rows = rng, rows
        self.element = rng.choice(["f32", *FLOATS])
        self.rows = rng.choices(["?", rows, rng.randint(1, 7)], [16, 3, 1])[0]
        self.arguments, self.lines, self.values, self.unused = [], [], [], []
        self.batch = self.argument("!rlx.batch")
        self.count = 0

        self.draws = dict(DRAWS) | ({} if has_kernels else WITHOUT_KERNELS)

    def chance(self, probability):
        return self.rng.random() < probability

    def divisor(self, number):
        return self.rng.choice([size for size in range(1, number + 1) if number % size == 0])

    def size(self):
        return self.rng.choice(WIDTHS)

    def float(self):
        return self.rng.choice(FLOATS) if self.chance(0.1) else self.element

    def options(self, **attributes):
        """Each is there half of the time, and True is a unit attribute."""
        chosen = [(name, value) for name, value in attributes.items() if self.chance(0.5)]
        return [name if value is True else f"{name} = {value}" for name, value in chosen]

    def argument(self, kind, shape=(), element=""):
        self.arguments.append(Value(f"%a{len(self.arguments)}", kind, shape, element))
        return self.arguments[-1]

    def fresh(self, shape, element=None):
        element = element or self.float()
        return self.argument(tensor(shape, element), tuple(shape), element)

    def pick(self, fits, shape, element=None):
        """An earlier value, most likely the latest, or else a new argument."""
        found = [value for value in self.values if fits(value)]
        if not found or self.chance(0.1):
            self.values.append(self.fresh(shape, element))
            return self.values[-1]
        return found[-1] if self.chance(0.7) else self.rng.choice(found)

    def input(self, ranks=(2,), is_exact=False, is_whole=False):
        is_whole = is_whole and self.chance(0.9)
        return self.pick(
            lambda x: (
                x.element in FLOATS
                and len(x.shape) in ranks
                and not (is_exact and x.is_noisy or is_whole and x.is_last)
            ),
            (self.rows, *[self.rng.randint(1, 3)] * (self.rng.choice(ranks) == 3), self.size()),
        )

    def like(self, x, shape=None, element=None, is_exact=False):
        shape = tuple(shape or x.shape)

        def fits(y):
            is_of_type = y.element in ([element] if element else FLOATS) and y.shape == shape
            return is_of_type and y.is_last == x.is_last and not (is_exact and y.is_noisy)

        return self.pick(fits, shape, element)

    def format(self, usual, width, scalings):
        """Mostly one that has kernels, and otherwise any that the types allow."""
        text = self.rng.choice(usual)
        if self.chance(0.15):
            element = self.rng.choice(ELEMENTS)
            details = self.options(scale=self.rng.choice(SCALES))
            if element.startswith("int"):
                details += self.options(zero=self.rng.choice(["packed", "offset"]))
            text = f"{element}<{', '.join([self.rng.choice(scalings), *details])}>"
        return text.format(g=self.divisor(width))

    def weight(self, *shape, quantized=0.05):
        # With static rows, an op's result can be another's weight.
        computed = [value for value in self.values if value.shape == shape and value.element in FLOATS]
        if computed and self.chance(0.7):
            return computed[-1]
        if self.chance(quantized):
            kind = self.format(WEIGHTS, shape[-1], ["tensor", "channel", "group = {g}", "block = 2x{g}"])
        elif self.chance(0.3):
            return self.fresh(shape)
        else:
            kind = "i32" if self.chance(0.02) else self.float()
        kind = f"!rlx.weight<{'x'.join(map(str, shape))}, {kind}>"
        if self.chance(0.2):
            return self.argument(kind)
        self.count += 1
        self.lines.append(f'%w{self.count} = rlx.param "w{self.count}" : {kind}')
        return Value(f"%w{self.count}", kind)

    def maybe_weight(self, *shape):
        return self.weight(*shape) if self.chance(0.5) else None

    def cache_format(self):
        others = ["i32", "fp8<tensor>", "fp8<token>", "int8", "int4<group = 1>", "mxfp8", "nf4", "fp8e5m2"]
        return self.rng.choices([self.float(), "fp8", self.rng.choice(others)], [14, 4, 2])[0]

    def emit(self, head, operands, results, attributes=(), signature=None):
        """`operands` are pairs of the text before one and its value, which may be absent. `results` are types,
        or pairs of a shape and an element."""
        operands = [(word, value) for word, value in operands if value]
        used = [value for _, value in operands]
        made = []
        for result in results:
            self.count += 1
            described = [result] if isinstance(result, str) else [tensor(*result), tuple(result[0]), result[1]]
            made.append(Value(f"%v{self.count}", *described))
            made[-1].is_last = any(value.is_last for value in used)
            made[-1].is_noisy = any(value.is_noisy for value in used)
        if head != "split" and head != "positions" and self.chance(0.7):
            attributes = [*attributes, f'site = #rlx.site<"{head.split()[0]}.{self.count}", layer = 0>']
        signature = signature or f"({', '.join(x.type for x in used)}) -> ({', '.join(x.type for x in made)})"
        text = "".join(f"{word} {value.name}" for word, value in operands)
        head, _, tail = head.partition("|")
        names = ", ".join(value.name for value in made)
        self.lines.append(f"{names} = rlx.{head}{text}{tail} {{{', '.join(attributes)}}} : {signature}")
        self.unused = [value for value in self.unused if value not in used] + made
        self.values += made
        return made

    def norm(self):
        x = self.input()
        group = self.divisor(x.width) if self.chance(0.4) else None
        width = self.rng.choice([group or x.width, x.width])
        weight = self.maybe_weight(width)
        bias = self.maybe_weight(width) if weight else None
        gate = self.like(x) if self.chance(0.2) else None
        head = f"norm {self.rng.choice(['rms', 'layer'])} |" + (f" {self.rng.choice(['before', 'after'])}" * bool(gate))
        attributes = ["epsilon = 1.0e-1", *self.options(unit_offset=True), *[f"group = {group}"] * bool(group)]
        self.emit(head, [("", x), (",", weight), (" bias", bias), (" gate", gate)], [(x.shape, x.element)], attributes)

    def activation(self):
        x, kind, up = self.input((2, 2, 3)), self.rng.choice(KINDS), None
        shape = x.shape
        if x.width % 2 == 0 and self.chance(0.3):
            shape = (*shape[:-1], x.width // 2)
        elif self.chance(0.4):
            shape = (*shape[:-1], self.size()) if x.width == 1 else shape
            up = self.like(x, shape)
        is_limited = (up or shape != x.shape) and self.chance(0.2)
        head = f"activation {'swiglu_oai' if is_limited else kind}"
        self.emit(head, [("", x), (" times", up)], [(shape, self.float())], ["limit = 0.5"] * bool(is_limited))

    def add(self):
        x = self.input()
        self.emit("add", [("", x), (",", self.like(x, element=x.element))], [(x.shape, x.element)], signature=x.type)

    def scale(self):
        x = self.input()
        weight = self.maybe_weight(self.rng.choice([1, x.width]))
        self.emit("scale", [("", x), (",", weight)], [(x.shape, x.element)], ["factor = -1.5"])

    def softcap(self):
        x = self.input()
        self.emit("softcap", [("", x)], [(x.shape, x.element)], ["cap = 0.7"], x.type)

    def position_scale(self):
        x = self.input(is_whole=True)
        attributes = ["beta = 0.5", f"period = {self.size()}", f"offset = {self.rng.randint(0, 2)}"]
        self.emit("position_scale", [("", x), (",", self.batch)], [(x.shape, x.element)], attributes, x.type)

    def split(self):
        x = self.input()
        groups = self.divisor(x.width)
        run = x.width // groups
        cuts = sorted({0, run, *(self.rng.randint(1, run) for _ in range(2))})
        pieces = [((x.shape[0], groups * (b - a)), self.float()) for a, b in zip(cuts, cuts[1:], strict=False)]
        self.emit("split", [("", x)], pieces, [f"groups = {groups}"])

    def concat(self):
        x = self.input()
        y = self.like(x, (x.shape[0], self.rng.choice([x.width, self.size()])))
        self.emit("concat", [("", x), (",", y)], [((x.shape[0], x.width + y.width), self.float())])

    def rope(self):
        x = self.input(is_whole=True)
        dim = self.divisor(x.width)
        if dim < 2:
            return self.scale()
        key = self.like(x, (x.shape[0], dim * self.rng.randint(1, 2))) if self.chance(0.5) else None
        attributes = [f"head_dim = {dim}", "theta = 100.0", *self.options(interleaved=True)]
        if dim % 2 or self.chance(0.3):
            attributes.append(f"rotary_dim = {2 * self.rng.randint(1, dim // 2)}")
        scaling = self.rng.choice(["", "", "linear", "dynamic", "yarn"])
        if scaling:
            lengths = "max_position_embeddings = 16.0, original_max_position_embeddings = 8.0"
            attributes.append(f"scaling_params = {{factor = 2.0, {lengths}}}")
        results = [(value.shape, value.element) for value in (x, key) if value]
        head = "rope |" + f" scaling {scaling}" * bool(scaling)
        self.emit(head, [("", x), (",", key), (" at", self.batch)], results, attributes)

    def last_token(self):
        x = self.input()
        rows = x.shape[0] if self.chance(0.8) else self.rng.choice(["?", 1, 2, self.step_rows, 7])
        result = ((rows, x.width), x.element)
        [y] = self.emit("last_token", [("", x), (",", self.batch)], [result], (), f"{x.type} -> {tensor(*result)}")
        y.is_last = True

    def ids(self, shape):
        return self.pick(
            lambda x: x.element == "i32" and len(x.shape) == len(shape) and x.shape[0] == shape[0], shape, "i32"
        )

    def positions(self):
        self.emit("positions", [("", self.batch)], [((self.rows,), "i32")], (), tensor([self.rows], "i32"))

    def argmax(self):
        x = self.input(is_exact=True)
        self.emit("argmax", [("", x)], [(x.shape[:1], "i32")])

    def embed(self):
        if self.chance(0.3):
            self.rng.choice([self.positions, self.argmax])()
        tokens, width = self.ids((self.rows,)), self.size()
        table = self.weight(self.size(), width, quantized=0.3)
        self.emit("embed", [("", tokens), (",", table)], [((tokens.shape[0], width), self.float())])

    def quantize(self, x=None):
        is_operand, x = bool(x), x or self.input((2, 2, 3), is_exact=True)
        kind = self.format(ACTIVATIONS, x.width, ["tensor", "token", "group = {g}"])
        kind = f"!rlx.quantized<{'x'.join(map(str, x.shape))}, {kind}>"
        if is_operand and self.chance(0.15):
            return self.argument(kind, x.shape)
        scale = self.weight(1) if self.chance(0.2) else None
        [y] = self.emit("quantize", [("", x), (" scale", scale)], [kind])
        y.shape = x.shape
        return y

    def maybe_quantized(self, x):
        return self.quantize(x) if not x.is_noisy and self.chance(0.2) else x

    def anchor(self, *arguments):
        [y] = self.emit(*arguments)
        y.is_noisy |= "f16" in self.lines[-1] or "quantized" in self.lines[-1]

    def linear(self):
        x = self.maybe_quantized(self.input())
        # Siblings share their input.
        for _ in range(self.rng.choice([1, 1, 1, 2, 3])):
            n = self.rows if self.rows != "?" and self.chance(0.3) else self.size()
            is_transposed = self.chance(0.1)
            weight = self.fresh((x.width, n)) if is_transposed else self.weight(n, x.width, quantized=0.35)
            operands = [("", x), (",", weight), (" bias", self.maybe_weight(n))]
            self.anchor("linear", operands, [((x.shape[0], n), self.float())], ["transposed"] * is_transposed)

    def top_k(self):
        x = self.input(is_exact=True)
        groups = self.divisor(x.width) if self.chance(0.3) else 1
        kept = self.rng.randint(1, groups)
        shape = (x.shape[0], self.rng.randint(1, min(3, x.width)))
        attributes = self.options(normalize=True, factor=2.5) + [f"groups = {groups}, top_groups = {kept}"] * (
            groups > 1
        )
        operands = [("", x), (" bias", self.maybe_weight(x.width)), (" scales", self.maybe_weight(x.width))]
        head = f"top_k {self.rng.choice(['softmax', 'sigmoid'])}"
        self.emit(head, operands, [(shape, self.float()), (shape, "i32")], attributes)
        return x.width

    def expert_linear(self):
        x = self.input((2, 2, 3))
        experts = self.top_k() if self.chance(0.3) else 0
        ids = self.like(x, x.shape[:2], "i32") if len(x.shape) == 3 else self.ids((x.shape[0], self.rng.randint(1, 3)))
        # The router may choose among more experts than there are.
        experts, n = max(ids.width, experts if 0 < experts <= 8 else self.rng.randint(1, 6)), self.size()
        if len(x.shape) == 3 and x.shape[0] != "?" and x.shape[0] >= ids.width and self.chance(0.3):
            experts, n = x.shape[:2]
        operands = [("", self.maybe_quantized(x)), (",", self.weight(experts, n, x.width, quantized=0.35)), (",", ids)]
        operands += [(" bias", self.maybe_weight(experts, n))]
        operands += [(" scales", self.like(x, ids.shape) if self.chance(0.3) else None)]
        self.anchor("expert_linear", operands, [((*ids.shape, n), self.float())], self.options(gated=True))

    def blend(self):
        x = self.input((3,))
        weights = self.like(x, x.shape[:2]) if self.chance(0.7) else None
        self.emit("blend", [("", x), (",", weights)], [((x.shape[0], x.width), self.float())])

    def attention(self):
        x = self.input(is_whole=True)
        heads = self.divisor(x.width) if self.chance(0.5) else 1
        heads = heads if heads <= 8 else 1
        dim, shared = x.width // heads, self.divisor(heads)
        value_dim = dim if self.chance(0.7) else self.size()
        kind = self.cache_format()
        cache = self.argument(f"!rlx.kv_cache<heads = {shared}, dim = {dim}, value_dim = {value_dim}, {kind}>")
        writes = self.rng.choice([0, 1, 1, 1, 2])
        for _ in range(writes):
            key, value = (
                self.like(x, (x.shape[0], shared * size), None, kind not in FLOATS) for size in (dim, value_dim)
            )
            operands = [("", cache), (",", key), (",", value), (",", self.batch)]
            [cache] = self.emit("cache_write", operands, [cache.type], (), f"{cache.type}, {key.type}, {value.type}")
        if writes and self.chance(0.3):
            return
        attributes = self.options(scale=0.4, softcap=2.0, **{self.rng.choice(["window", "chunk"]): self.size()})
        operands = [("", x), (",", cache), (",", self.batch), (" sinks", self.maybe_weight(heads))]
        self.anchor("attention", operands, [((x.shape[0], heads * value_dim), self.float())], attributes)
        if self.chance(0.5):
            self.unused.append(cache)

    def collective(self):
        x = self.input((2, 3))
        if self.chance(0.5):
            return self.emit("all_reduce", [("", x)], [(x.shape, x.element)], ["ranks = 2"], x.type)
        self.emit("all_gather", [("", x)], [((*x.shape[:-1], 2 * x.width), x.element)], ["ranks = 2"])

    def state(self, *shape):
        return self.argument(f"!rlx.state<{'x'.join(map(str, shape))}, {self.cache_format()}>")

    def conv(self):
        x, taps = self.input(), self.rng.randint(2, 4)
        state = self.state(x.width, taps - 1)
        operands = [("", x), (",", self.weight(x.width, taps)), (",", state), (",", self.batch)]
        self.emit("conv silu", operands, [(x.shape, x.element), state.type])

    def ssm(self):
        x, size = self.input(), self.size()
        heads = self.divisor(x.width)
        state, b = self.state(heads, x.width // heads, size), self.like(x, (x.shape[0], size))
        operands = [self.like(x, (x.shape[0], heads)), b, b, *(self.weight(heads) for _ in range(3)), state, self.batch]
        self.emit("ssm", [("", x), *((",", value) for value in operands)], [(x.shape, x.element), state.type])

    def latent_write(self):
        x = self.input()
        cache = self.argument(f"!rlx.latent_cache<dim = {x.width}, {self.cache_format()}>")
        self.emit("latent_write", [("", x), (" into", cache), (",", self.batch)], [cache.type])

    def text(self):
        # Some ops are dead, and some results are arguments, or are read by other ops too.
        results = [value for value in self.unused[:-1] if self.chance(0.9)] + self.unused[-1:]
        if self.chance(0.2):
            results += [value for value in [self.rng.choice(self.values)] if value.shape]
        types = ", ".join(value.type for value in results)
        # The batch is the first argument, and `dims` is only for a function without one.
        has_batch = any(self.batch.name in line for line in self.lines)
        header = ", ".join(f"{value.name}: {value.type}" for value in self.arguments[not has_batch :])
        body = [*self.lines, f"return {', '.join(value.name for value in results)} : {types}"]
        return f"({header}) -> ({types}) {{\n" + "".join(f"  {line}\n" for line in body) + "}\n"


DRAWS = {"linear": 5, "attention": 3, "expert_linear": 2.5, "norm": 2, "activation": 2, "last_token": 2, "add": 2}
DRAWS |= dict.fromkeys(["scale", "split", "concat", "rope", "embed", "quantize", "top_k", "blend"], 1)
DRAWS |= dict.fromkeys(["softcap", "position_scale", "positions", "argmax"], 0.5) | {"collective": 0.1}
WITHOUT_KERNELS = dict.fromkeys(["conv", "ssm", "latent_write", "collective"], 0.7)


def draw_function(rng, rows, most_ops=4, has_kernels=True):
    """What follows the name of a function. Static rows are mostly `rows`."""
    function = Function(rng, rows, has_kernels)
    for name in rng.choices(list(function.draws), function.draws.values(), k=rng.randint(1, most_ops)):
        getattr(function, name)()
    return function.text()
