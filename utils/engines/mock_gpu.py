"""Lets an engine's selection code run on a CPU: a made-up GPU, and stand-ins for the packages that need a real one."""

import importlib.abc
import importlib.machinery
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import MagicMock


class Gpu(NamedTuple):
    name: str
    major: int
    minor: int
    processors: int
    gib: int
    shared_kib: int
    is_amd: bool = False


# By the names of RLX's devices.
GPUS = {
    "a100-sxm": Gpu("NVIDIA A100-SXM4-80GB", 8, 0, 108, 80, 163),
    "h100-sxm": Gpu("NVIDIA H100 80GB HBM3", 9, 0, 132, 80, 227),
    "b200": Gpu("NVIDIA B200", 10, 0, 148, 180, 227),
    "mi300x": Gpu("AMD_Instinct_MI300X", 9, 4, 304, 192, 64, is_amd=True),
}

# Ways in which the mock may have steered a choice. Any of them voids the answer.
doubts: set[str] = set()


class StandIn(MagicMock):
    """Any function, class or value of an absent package. Notes each place that branches on its answer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        type(self).__bool__ = StandIn.note

    def note(self) -> bool:
        if "()" in self._extract_mock_name():
            doubts.add(f"{sys._getframe(1).f_code.co_qualname} asked {self._extract_mock_name()}")
        return True


class Absent(ModuleType):
    """A module, or a namespace of torch.ops, in which every name exists."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(self, name, StandIn(name=f"{self.__name__}.{name}"))
        return getattr(self, name)


class AbsentFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, packages: Iterable[str]) -> None:
        self.prefixes = tuple(package + "." for package in packages)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        is_absent = (name + ".").startswith(self.prefixes)
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_absent else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return Absent(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(__version__="99.0.0", __file__="/absent/__init__.py")


def watch_imports(*prefixes: str) -> None:
    """An engine passes over a back end whose module fails to import. Under a mock that would be a wrong answer."""
    loader: Any = importlib.machinery.SourceFileLoader
    execute = loader.exec_module

    def execute_and_note(self: object, module: ModuleType) -> None:
        try:
            execute(self, module)
        except Exception as error:
            if module.__name__.startswith(prefixes):
                doubts.add(f"{module.__name__} failed to import: {error!r}")
            raise

    loader.exec_module = execute_and_note


def isolate(scratch: str) -> None:
    """No network, no GPU, and no writes outside `scratch`."""

    def refuse(event: str, _: object) -> None:
        if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
            raise OSError(f"this script opens no connection ({event})")

    sys.addaudithook(refuse)
    os.environ.update(CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="", OMP_NUM_THREADS="1", HF_HUB_OFFLINE="1")
    os.environ.update(HF_HOME=scratch, TRITON_HOME=scratch, TORCHINDUCTOR_CACHE_DIR=scratch)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


def answering(answer: object) -> Callable[..., Any]:
    return lambda *_, **__: answer


def mock_torch(gpu: Gpu, absent: Iterable[str]) -> None:
    """The `absent` packages then count as installed."""
    # These three must see the real torch, which has no GPU.
    for name in ("torch._dynamo", "torch._inductor.pattern_matcher", "transformers"):
        importlib.import_module(name)
    import torch

    sys.meta_path.insert(0, AbsentFinder(absent))
    properties = SimpleNamespace(
        name=gpu.name,
        major=gpu.major,
        minor=gpu.minor,
        multi_processor_count=gpu.processors,
        total_memory=gpu.gib << 30,
        shared_memory_per_block_optin=gpu.shared_kib << 10,
        is_integrated=False,
        gcnArchName="gfx942" if gpu.is_amd else gpu.name,
    )
    torch.cuda.get_device_properties = answering(properties)
    torch.cuda.get_device_capability = answering((gpu.major, gpu.minor))
    torch.cuda.get_device_name = answering(gpu.name)
    torch.cuda.current_device = torch.accelerator.current_device_index = answering(0)
    for name in ("Stream", "Event", "current_stream", "set_stream"):
        setattr(torch.cuda, name, MagicMock())
    torch.accelerator.empty_cache = answering(None)
    torch.Event = MagicMock()
    torch.Stream = type("Stream", (), {"__init__": answering(None)})
    if not gpu.is_amd:
        torch.version.cuda = "13.0"

    register_fake = torch.library.register_fake

    def register_unless_compiled(op: object, *args: Any, **kwargs: Any) -> Any:
        if isinstance(op, str) and op.startswith("_"):
            return lambda function: function
        return register_fake(op, *args, **kwargs)

    torch.library.register_fake = register_unless_compiled
