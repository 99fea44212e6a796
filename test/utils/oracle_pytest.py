"""Runs pytest in the oracle, which lacks it. Usage: oracle_pytest.py SITE_PACKAGES ARGUMENT..."""

import sys

# Last, so that the oracle's own packages win.
sys.path.append(sys.argv[1])

import pytest  # noqa: E402

# Otherwise it would rewrite the assertions of every module of PyTorch.
sys.exit(pytest.main(["-o", "python_files=", *sys.argv[2:]]))
