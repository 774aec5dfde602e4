"""The benchmarks give every contestant the same work. Nothing is timed here."""

from benchmarks import decoding, peers, replying
from benchmarks.workload import Workload


def test_ours_and_generate_write_the_lengths_that_are_asked_for(backbones, tmp_path, monkeypatch):
    monkeypatch.setattr(replying.hardware, "is_native", replying.hardware.is_native)  # restores it
    workload = Workload(
        backbone=backbones["gpt2"],
        task="cdg_parlai:sample",
        datapath=str(tmp_path),
        device="cpu",
        precisions=["fp32"],
        rounds=1,
        peers=None,
        scratch=str(tmp_path),
    )
    field = decoding._Field(workload, workload.untrained_model(), 2, "fp32")
    requests = [field._request(each) for each in workload.examples(4)]
    ours = replying.batches(**field.ours()["Ours"].settings)
    theirs = peers.generate(**field.generate()["`generate`"].settings)
    asked = sum(each["length"] for each in requests)
    assert ours(requests)["Tokens"] == theirs(requests)["Tokens"] == asked
