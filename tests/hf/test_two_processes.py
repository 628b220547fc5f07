"""Two processes make the update of one, and score each row once."""

import json
import socket

import numpy as np
import pytest
from support.bridge import predict_and_update, predict_and_update_as_a_rank, script
from support.runs import finished, fork


def test_two_processes_agree_with_one(tiny, tmp_path):
    alone = predict_and_update(tiny, tmp_path, rows_at_once=2)
    model = script(tiny, "ctc").model.name_or_path
    with socket.create_server(("127.0.0.1", 0)) as spare:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(spare.getsockname()[1]), "WORLD_SIZE": "2"}
    # Started as torchrun would start them, without the seconds that torchrun itself takes.
    processes = [
        fork(predict_and_update_as_a_rank, model, tmp_path, RANK=rank, LOCAL_RANK=rank, **meeting)
        for rank in "01"
    ]
    try:
        assert [finished(process) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()

    for rank in range(2):
        shared = json.loads((tmp_path / f"{rank}.json").read_text())
        assert shared["predictions"] == alone["predictions"]
        assert shared["cer"] == pytest.approx(alone["cer"])
        np.testing.assert_allclose(shared["change"], alone["change"], atol=1e-4)
    assert np.abs(alone["change"]).max() > 0.1
