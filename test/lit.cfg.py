import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import lit.formats

root = Path(config.rlx_root)
build = Path(config.rlx_build)

# -Dcase=EXPRESSION selects cases of Python tests. -Dquick leaves out the slow tests, and those that need more tools.
case = lit_config.params.get("case")
is_quick = "quick" in lit_config.params

config.name = "RLX"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test", ".py"]
config.excludes = ["Inputs", "tools", "utils", "lit.cfg.py"]
config.test_source_root = str(root / "test")
config.test_exec_root = str(build / "test")

config.environment["PATH"] = os.pathsep.join([str(build / "bin"), config.llvm_tools, os.environ["PATH"]])
config.environment["PYTHONPATH"] = os.pathsep.join([str(root / "test/utils"), str(build / "python")])
config.environment["RLX_GPU_TUNING_CACHE"] = str(build / "test/no-tuning-cache")
config.environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
# Without this, pytest cuts the message of a tool short when an assertion about it fails.
config.environment["PYTEST_ADDOPTS"] = "-o verbosity_assertions=1"
config.environment["RLX_BUILD"] = str(build)
config.environment["RLX_CC"] = config.cc
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
for name in os.environ.keys() & {"RLX_SEED", "RLX_CASES"}:
    config.environment[name] = os.environ[name]

toy = root / "test/Inputs/toy.toml"
config.substitutions += [
    # A report's options follow in quotes: %venn"rows=1".
    ("%venn", f'-o /dev/null --venn-report="output=- format=json device={toy} "'),
    ("%cones", f'-o /dev/null --rlx-cone-report="output=- format=json top=0 device={toy} "'),
    ("%show", f"%python {root}/test/utils/show.py"),
    ("%pytest", shlex.join([sys.executable, "-m", "pytest", *(["-k", case] if case else [])])),
    ("%python", sys.executable),
    ("%llvm-libs", str(Path(config.llvm_tools).parent / "lib")),
    ("%plugin", str(build / "lib/RlxPlugin.so")),
    ("%configure", f"{config.cmake} -G Ninja --log-level=WARNING {config.host_options}"),
    ("%cc", config.cc),
    ("%cmake", config.cmake),
    ("%examples", str(root / "examples")),
    ("%root", str(root)),
    ("%build", str(build)),
]


def find_oracle():
    oracle = os.environ.get("RLX_ORACLE", "")
    if not os.path.exists(oracle):
        return
    config.available_features.add("oracle")
    config.environment["RLX_ORACLE"] = oracle
    runner = [oracle, str(root / "test/utils/oracle_pytest.py"), sysconfig.get_path("purelib")]
    config.substitutions.append(("%oracle-pytest", shlex.join([*runner, *(["-k", case] if case else [])])))

    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    probe = f"import huggingface_hub as hub; hub.hf_hub_download('{model}', 'config.json', etag_timeout=10)"
    if subprocess.run([oracle, "-c", probe], capture_output=True).returncode == 0:
        config.available_features.add("hub")
        config.environment["RLX_REAL_MODEL"] = model
    else:
        lit_config.note("the Hugging Face Hub cannot be reached, so the test on real weights is skipped")


def find_tools():
    config.available_features.add("slow")
    # What a download, or another build, needs.
    for name, value in os.environ.items():
        starts = ("HF_", "SSL_CERT", "XDG_CACHE", "PIP_", "CONDA_", "MAMBA_", "MLIR_DIR", "CC", "CXX")
        if name.startswith(starts) or name.upper().endswith(("HOME", "_PROXY", "CA_BUNDLE")):
            config.environment[name] = value
    find_oracle()
    for feature, program in {"browser": "chromium", "ptxas": "ptxas", "iverilog": "iverilog"}.items():
        if shutil.which(program):
            config.available_features.add(feature)
    if cute := os.environ.get("RLX_CUTE"):
        config.available_features.add("cute")
        config.environment["RLX_CUTE"] = cute


# Other people's data, which is not part of this repository.
shared = Path(os.environ.get("RLX_SHARED_DATA", root.parent / "shared/data"))
if shared.is_dir():
    config.available_features.add("shared-data")
    config.environment["RLX_SHARED_DATA"] = str(shared)
else:
    lit_config.note(f"{shared} is absent, so the tests on real checkpoints are skipped")

if not is_quick:
    find_tools()

# The tests also read what ptxas writes, so its feature stands for both tools.
if not shutil.which("nvdisasm"):
    config.available_features.discard("ptxas")

if config.sanitizers:
    config.available_features.add("sanitizers")
    config.environment["RLX_SANITIZED"] = "1"
    # MLIR's inline allocator poisons memory that the uninstrumented library then reuses.
    config.environment["ASAN_OPTIONS"] = "allow_user_poisoning=0"
