import os
import socket
import subprocess
import sys

import pytest
import torch

from tests.training.test_long_runs import ROOT
from tests.training.test_training import EXAMPLES
from tests.training.two_processes import trained
from transformer_lab.translator import Translator


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="names a POSIX loopback interface")
def test_two_processes_make_the_update_of_one(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = (
        "-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 "
        f"--master-port {port} -m tests.training.two_processes"
    )
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    printed = subprocess.check_output(
        [sys.executable, *command.split(), tmp_path],
        cwd=ROOT,
        env={**os.environ, "GLOO_SOCKET_IFNAME": loopback},
        text=True,
        timeout=300,
    )
    expected = trained([EXAMPLES], 1)
    for rank in (0, 1):
        found = torch.load(tmp_path / f"{rank}.pt")
        torch.testing.assert_close(found, expected, atol=1e-6, rtol=1e-5)
    assert printed.count("Saved the model") == 1
    config = Translator.load(tmp_path / "model").config
    assert config["request"]["processes"] == 2
