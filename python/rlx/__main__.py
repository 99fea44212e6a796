"""Lets `python -m rlx` stand for the `rlx` command."""

from ._cli import main

main(prog_name="rlx")
