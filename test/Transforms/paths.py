# RUN: %pytest %s
"""Paths mean what the user's shell and Python would take them to mean, and no output destroys an input."""

import json
import os
import shutil
import stat

import pytest
from harness import EXAMPLES, ROOT, TINY, checkpoint, refusal, run, save_header, venn

PROJECTION = EXAMPLES / "linalg/projection.mlir"


def succeed(model, *arguments, **options):
    done = run(model, "-o", os.devnull, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def compile_into(folder, options="dims=16", **more):
    succeed(PROJECTION, f"--rlx-compile=output={folder} cache=/dev/null {options}", **more)


def list_files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


@pytest.mark.parametrize("name", ["a%20b/r%.md", "plain/" + "r" * 252 + ".md"], ids=["percent", "longest"])
def test_any_name_can_be_written(tmp_path, name):
    report = tmp_path / name
    report.parent.mkdir()
    succeed(checkpoint(TINY), f"--rlx-model-report=output={report}")
    assert list(report.parent.iterdir()) == [report] and report.read_text().startswith("# ")


def test_the_linker_runs_in_a_temporary_folder_with_a_percent_sign(tmp_path):
    (scratch := tmp_path / "100%").mkdir()
    compile_into(tmp_path / "bundle", "dims=16 device=mi300x", env=os.environ | {"TMPDIR": str(scratch)})
    assert list((tmp_path / "bundle").glob("*.hsaco")) and not list(scratch.iterdir())


@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o755), (0o077, 0o700), (0o002, 0o775)])
def test_folders_follow_the_umask(tmp_path, umask, mode):
    compile_into(tmp_path / "a/b", umask=umask)
    assert [stat.S_IMODE((tmp_path / name).stat().st_mode) & 0o777 for name in ("a", "a/b")] == [mode, mode]


def test_a_tilde_is_the_home_folder(tmp_path):
    home, work = tmp_path / "home", tmp_path / "work"
    shutil.copytree(checkpoint(TINY), home / "model")
    shutil.copy(ROOT / "test/Inputs/toy.toml", home)
    work.mkdir()
    place = {"cwd": work, "env": os.environ | {"HOME": str(home)}}
    compile_into("~/bundle", **place)
    library = EXAMPLES / "libraries/in-house.toml"
    succeed(
        checkpoint(TINY), f"--venn-report=against=~/model device=~/toy.toml library={library} output=~/r.md", **place
    )
    assert not list(work.iterdir()) and (home / "bundle/bundle.json").exists() and (home / "r.md").exists()


@pytest.mark.parametrize(
    "variables",
    [{"HF_HOME": "~/hf"}, {"HF_HOME": "$HOME/hf"}, {"HF_HUB_CACHE": "${HOME}/hf/hub"}, {"HF_HUB_CACHE": "~/hf/hub"}],
    ids=str,
)
def test_the_hub_cache_is_expanded_as_by_huggingface_hub(tmp_path, variables):
    """Its constants.py applies expandvars(expanduser(...)) to both variables."""
    repository = tmp_path / "hf/hub/models--acme--tiny"
    shutil.copytree(checkpoint(TINY), repository / "snapshots/abc")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("abc")
    others = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    done = succeed("acme/tiny", "--rlx-model-report=output=-", env=others | variables | {"HOME": str(tmp_path)})
    assert "acme/tiny" in done.stdout


def test_a_path_in_a_list_may_have_commas(tmp_path):
    for name in ("a,b", "c", "d"):
        shutil.copytree(checkpoint(TINY), tmp_path / name)

    def compared(paths):
        return [model["name"] for model in venn(checkpoint(TINY), f"against={paths}")["against"]]

    assert compared(f'"{tmp_path}/a,b"') == ["a,b"]
    assert compared(f'"{tmp_path}/a,b",{tmp_path}/c') == ["a,b", "c"]
    assert compared(f'"{tmp_path}/c,{tmp_path}/d"') == ["c", "d"]


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "link", "toy.toml"])
def test_the_ir_never_replaces_an_input(name):
    model = checkpoint(TINY)
    save_header(model / "model.safetensors", {"lm_head.weight": ("BF16", [1000, 256])})
    (model / "link").symlink_to("config.json")
    device = shutil.copy(ROOT / "test/Inputs/toy.toml", model.parent)
    victim = model.parent / name if name == "toy.toml" else model / name
    before = victim.read_bytes()
    done = run(model, "-o", victim, f"--rlx-model-report=device={device} output=- memory-gb=1")
    assert done.returncode == 1 and "this file is an input" in done.stderr and victim.read_bytes() == before


def test_ir_may_be_rewritten_in_place(tmp_path):
    path = shutil.copy(PROJECTION, tmp_path / "own.mlir")
    assert run(path, "-o", path, "--rlx-raise=dims=16", "--rlx-model-report=output=-").returncode == 0
    assert "rlx.linear" in path.read_text()


def test_a_second_bundle_replaces_the_first_and_spares_the_users_files(tmp_path):
    used, fresh = tmp_path / "used", tmp_path / "fresh"
    compile_into(used, "dims=1 candidates keep-ir")
    assert "tuning.json" in list_files(used)
    own = {"notes.mlir", "mine.ptx", "evidence.json", "candidates/times.csv"}
    for name in own:
        (used / name).write_text("mine")
    for folder in (used, fresh):
        compile_into(folder, "dims=32 device=m4-max")
    assert list_files(used) == list_files(fresh) | own | {"candidates"}


@pytest.mark.parametrize("name", ["../outside.ptx", "link/outside.ptx"])
def test_an_edited_listing_removes_nothing_outside_the_folder(tmp_path, name):
    folder = tmp_path / "bundle"
    compile_into(folder)
    (folder / "link").symlink_to(tmp_path)
    (tmp_path / "outside.ptx").write_text("mine")
    listing = json.loads((folder / "bundle.json").read_text())
    listing["kernels"][0] |= {"name": "outside", "file": name}
    (folder / "bundle.json").write_text(json.dumps(listing))
    compile_into(folder)
    assert (tmp_path / "outside.ptx").exists()


@pytest.mark.parametrize("name", ["bundle.json", "metadata.json"])
def test_a_bundle_does_not_replace_a_file_of_the_users(tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    assert "not part of a bundle" in refusal(PROJECTION, f"--rlx-compile=output={tmp_path} dims=16")
    assert list_files(tmp_path) == {name} and (tmp_path / name).read_text() == '{"mine": 1}'


@pytest.mark.parametrize("victim", ["device.toml", "tuning.tsv", "bundle/bundle.json"])
def test_the_ir_never_replaces_a_file_of_the_compiler(tmp_path, victim):
    shutil.copy(ROOT / "data/devices/h100-sxm.toml", tmp_path / "device.toml")
    (tmp_path / "tuning.tsv").touch()
    options = "dims=16 device=device.toml cache=tuning.tsv output=bundle"
    (tmp_path / "bundle").mkdir()
    done = run(PROJECTION, "-o", victim, f"--rlx-compile={options}", cwd=tmp_path)
    assert done.returncode == 1 and "func.func" not in (tmp_path / victim).read_text()


def test_a_kernel_that_the_user_put_in_a_bundle_stays(tmp_path):
    compile_into(tmp_path)
    listing = json.loads((tmp_path / "bundle.json").read_text())
    listing["kernels"][0]["file"] = "mine.ptx"
    (tmp_path / "bundle.json").write_text(json.dumps(listing))
    (tmp_path / "mine.ptx").write_text("mine")
    compile_into(tmp_path)
    assert (tmp_path / "mine.ptx").exists()
