"""Writes functions of recurrences, latent attention and indexers, for the tests of their kernels."""

from layers import cache, function, rows

BATCH = {"b": "!rlx.batch"}


def param(name, *shape, element="f32"):
    return f'%{name} = rlx.param "{name}" -> !rlx.weight<{"x".join(map(str, shape))}, {element}>'


def state(*shape, element="f32"):
    return f"!rlx.state<{'x'.join(map(str, shape))}, {element}>"


def latents(dim, element, more=""):
    return f"!rlx.latent_cache<dim = {dim}, {element}{more}>"


def conv(width, size, element="f32", kind="silu", bias=True):
    x, kept = rows(width, element), state(width, size - 1, element=element)
    return function(
        {"x": x, "s": kept} | BATCH,
        param("w", width, size, element=element),
        *[param("bias", width)] * bias,
        f"%out0, %out1 = rlx.conv {kind} %x, %w {'bias %bias' * bias}, %s, %b -> {x}; {kept}",
    )


def ssm(heads, dim, size, groups=1, element="f32", by_column=False, options="", kept="f32"):
    x, vectors, held = rows(heads * dim, element), rows(groups * size, element), state(heads, dim, size, element=kept)
    return function(
        {"x": x, "dt": rows(heads, element), "B": vectors, "C": vectors, "s": held} | BATCH,
        param("a", heads, *[size] * by_column),
        param("d", heads),
        param("bias", heads),
        f"%out0, %out1 = rlx.ssm %x, %dt, %B, %C, %a, %d, %bias, %s, %b {{{options}}} -> {x}; {held}",
    )


def gated_delta(heads, key_heads, dim, value_dim, element="f32", by_channel=False, options=""):
    keys, values, held = rows(key_heads * dim, element), rows(heads * value_dim, element), state(heads, dim, value_dim)
    gates = heads * (dim if by_channel else 1)
    return function(
        {"q": keys, "k": keys, "v": values, "a": rows(gates, element), "beta": rows(heads, element), "s": held} | BATCH,
        param("log", heads),
        param("bias", gates),
        f"%out0, %out1 = rlx.gated_delta %q, %k, %v, %a, %beta, %log, %bias, %s, %b {{{options}}} -> {values}; {held}",
    )


def lightning(heads, dim, element="f32"):
    x, held = rows(heads * dim, element), state(heads, dim, dim)
    return function(
        {"q": x, "k": x, "v": x, "s": held} | BATCH,
        f"%out0, %out1 = rlx.lightning_attention %q, %k, %v, %s, %b {{rate = 0.5, all_heads = {heads}}} -> {x}; {held}",
    )


def compress(width, ratio, runs):
    x, held = rows(runs * width), state(runs * ratio, 2 * runs * width)
    return function(
        {"x": x, "z": x, "s": held} | BATCH,
        param("bias", ratio, runs * width),
        f"%out0, %out1 = rlx.compress %x, %z, %bias, %s, %b -> {rows(width)}; {held}",
    )


def ngrams(longest, tables, boundary):
    ids, held = "tensor<?xi32>", state(longest - 1)
    results = ", ".join(f"%out{index}" for index in range(tables + 1))
    sizes = f"vocabulary = 131072, modulus = 10223617, boundary = {boundary}"
    return function(
        {"t": ids, "s": held} | BATCH,
        param("table", 5, 8),
        f"%outrows = rlx.embed %t, %table -> {rows(8)}",
        f"{results} = rlx.ngram_ids %t, %s, %b {{{sizes}}} -> {'; '.join([held, *[ids] * tables])}",
    )


def latent_write(dim, rope, element, kv=None, ratio=1):
    pool = latents(f"{dim + rope}{f' per {ratio}' * (ratio > 1)}", kv or element)
    return function(
        {"x": rows(dim, element), "k": rows(rope or 1, element), "c": pool} | BATCH,
        f"%out = rlx.latent_write %x{', %k' * bool(rope)} into %c, %b -> {pool}",
    )


def mla(heads, latent, rope, dim, value_dim, element="bf16", kv=None, weight=None, chosen=0, sinks=False):
    arguments = {"q": rows(heads * dim, element), "r": rows(heads * rope, element)}
    arguments |= {"c": latents(latent + rope, kv or element)} | BATCH | {"ids": rows(chosen or 1, "i32")}
    op = "latent_attention %q, %r, %c, %w, %b" + " at %ids" * bool(chosen)
    if sinks:
        op = "sink_latent_attention %q, %r, %c, %w, %sinks, %b" + ", %ids" * bool(chosen)
    return function(
        arguments,
        param("w", heads * (dim + value_dim), latent, element=weight or element),
        *[param("sinks", heads)] * sinks,
        f"%out = rlx.{op} {{scale = {1 / (dim * latent) ** 0.5:.4e}}} -> {rows(heads * value_dim, element)}",
    )


def compressed_attention(heads, dim, window, element="bf16", ratio=0, chosen=0):
    arguments = {"q": rows(heads * dim, element), "c": latents(dim, element)} | BATCH
    arguments |= {"old": latents(f"{dim} per {ratio or 2}", element), "ids": rows(chosen or 1, "i32")}
    more = " and %old" * bool(ratio) + " at %ids" * bool(chosen)
    return function(
        arguments,
        param("sinks", heads),
        f"%out = rlx.compressed_attention %q, %c, %sinks, %b{more} {{window = {window}}} -> {arguments['q']}",
    )


def sparse_attention(heads, kv_heads, dim, block, top_k, element="bf16", kv=None):
    q = rows(heads * dim, element)
    return function(
        {"q": q, "c": cache(kv_heads, dim, kv or element), "ids": rows(top_k, "i32")} | BATCH,
        f"%out = rlx.sparse_attention %q, %c, %ids, %b {{block = {block}, top_k = {top_k}}} -> {q}",
    )


def index_select(heads, dim, chosen, element="f32", kv=None, ratio=1):
    pool = latents(f"{dim}{f' per {ratio}' * (ratio > 1)}", kv or element, ", index = true")
    return function(
        {"q": rows(heads * dim, element), "w": rows(heads, element), "c": pool} | BATCH,
        f"%out = rlx.index_select %q, %w, %c, %b -> {rows(chosen, 'i32')}",
    )


def block_select(heads, dim, block, top_k, element="f32"):
    return function(
        {"q": rows(heads * dim, element), "c": latents(dim, element, ", index = true")} | BATCH,
        f"%out = rlx.block_select %q, %c, %b {{block = {block}, local_blocks = 1}} -> {rows(heads * top_k, 'i32')}",
    )


def grouped_linear(groups, k, n, element="bf16", weight=None):
    return function(
        {"x": rows(groups * k, element)},
        param("w", groups * n, k, element=weight or element),
        f"%out = rlx.grouped_linear %x, %w -> {rows(groups * n, element)}",
    )
