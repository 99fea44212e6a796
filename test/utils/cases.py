"""Gives readable ids to the rows of a table for `pytest.mark.parametrize`."""

import pytest


def named(rows):
    """`rows` maps each id to a tuple of arguments, or to the only argument."""
    return [pytest.param(*(row if isinstance(row, tuple) else [row]), id=name) for name, row in rows.items()]
