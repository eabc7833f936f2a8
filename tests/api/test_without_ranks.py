"""What the usual build says when it is asked for distributed training. tests/mpi has the rest."""

from harness import run_to_end


def test_the_flag_needs_a_build_with_mpi():
    done = run_to_end("--port", "0", "--mpi")
    assert done.returncode == 1 and "make MPI=1" in done.stderr


def test_distributed_needs_the_flag(api):
    api.put("/v1/tensors/w", [1.0]).ok()
    body = {"program": "sum(w ** 2)", "wrt": ["w"]}
    api.post("/v1/train", body | {"distributed": True}).fails(422, "unsupported", "--mpi")
    api.post("/v1/train", body | {"distributed": 3}).fails(400, "bad_request", "distributed")
    api.post("/v1/train", body | {"distributed": False}).ok()
