"""What the machine code of a kernel must show. Each check returns its complaints."""

from .instructions import Instruction
from .kernels import Kernel, Role
from .main_loop import find_limit, find_main_loop

PREFETCHING_FAMILIES = ("stream", "wgmma")


def check_assembly(kernel: Kernel) -> list[str]:
    spills = kernel.code.spill_bytes
    return [f"it has {spills} bytes of spill stores and loads"] * bool(spills) + kernel.code.notes


def list_early_accesses(kernel: Kernel) -> dict[Instruction, frozenset[int]]:
    return {own: kernel.code.accesses[own] for own in kernel.code.graph.list_before_wait() if own.global_address}


def check_wait(kernel: Kernel) -> list[str]:
    """Before its wait, a dependent kernel may only read what the kernel before does not write.

    Which pages of the KV cache are old is known only at run time, so that part is left to the emulator.
    """
    if not kernel.is_dependent:
        return []
    if not any(own.is_dependency_wait for own in kernel.code.instructions):
        return ["it never waits for the kernel before"]
    allowed = {Role.MATRIX, Role.WEIGHT, Role.TABLE} | ({Role.CACHE} if kernel.is_attention else set())
    found = []
    for own, origins in list_early_accesses(kernel).items():
        arguments = [kernel.arguments[index] for index in sorted(origins)]
        wrong = [argument.name for argument in arguments if own.writes_global or argument.role not in allowed]
        if wrong or not origins:
            verb = "writes" if own.writes_global else "reads"
            found.append(f"it {verb} {' or '.join(wrong) or 'an unknown address'} before the wait, at {own}")
    return found


def check_prefetch(kernel: Kernel) -> list[str]:
    """Experts are exempt, since the kernel before chooses their weights."""
    if not kernel.is_dependent or kernel.family not in PREFETCHING_FAMILIES or kernel.is_for_experts:
        return []
    if any(origins and origins <= kernel.streamed for origins in list_early_accesses(kernel).values()):
        return []
    return ["it requests no weights before the wait"]


def check_overlap(kernel: Kernel) -> list[str]:
    if kernel.family != "attention_wgmma":
        return []
    loop = find_main_loop(kernel)
    overlapped, total = loop.count_exponentials() if loop else (0, 0)
    return [] if overlapped == total > 0 else [f"only {overlapped} of its {total} exponentials overlap a wgmma"]


def check_limit(kernel: Kernel) -> list[str]:
    if (limit := find_limit(kernel)) is None:
        return []
    loop = find_main_loop(kernel)
    if not loop or (count := loop.per_16_bytes) is None:
        return ["its instructions for 16 bytes cannot be counted, since no innermost loop both loads and multiplies"]
    return [f"it issues {count:.1f} instructions for 16 bytes, and the limit is {limit}"] * (count > limit)


CHECKS = [check_assembly, check_wait, check_prefetch, check_overlap, check_limit]
