"""Runs rlx-calibrate."""

import csv
import io
import subprocess

from harness import saved

GEMM = "dtype,m,n,k"
DECODE = "batch,q_heads,kv_heads,head_dim,window,kv_dtype,kv_len"
PREFILL = "batch,seq_len,q_heads,kv_heads,head_dim,window,kv_dtype"
EXPERTS = "dtype,tokens,hidden,inter,top_k,experts,tp,ep,routing"
DELTA = "phase,batch,seq_len,k_heads,v_heads,head_dim"
LATENT = "phase,batch,seq_len,kv_len,q_heads,qk_dim,v_dim,kv_dtype"
SPARSE = "kernel,batch,seq_len,kv_len"
ALL_REDUCE = "engine,ranks,bytes"
COLLECTIVES = "op,ranks,bytes"
DEEPEP = "mode,op,tokens,hidden,top_k,experts"


def calibrate(*arguments):
    return subprocess.run(["rlx-calibrate", *map(str, arguments)], capture_output=True, text=True)


def output(*arguments):
    done = calibrate(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def fault(*arguments):
    done = calibrate(*arguments)
    assert done.returncode == 1 and not done.stdout and done.stderr.count("error: ") == 1, done.stderr
    return done.stderr


def table(header, rows):
    return saved("".join(",".join(map(str, row)) + "\n" for row in [[header], *rows]), "table.csv")


def predict(device, header, rows, *options):
    text = output("predict", f"--device={device}", table(header, rows), *options)
    return [float(row["predicted_us"]) for row in csv.DictReader(io.StringIO(text))]
