"""What a daemon with no GPU says of devices. tests/cuda has the rest."""

from harness import Daemon, run_to_end


def test_the_flag_needs_a_build_with_cuda_and_a_card():
    done = run_to_end("--port", "0", "--device", "cuda", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 1 and "--device cuda: " in done.stderr
    assert "make CUDA=1" in done.stderr or "the GPU failed to start" in done.stderr


def test_every_step_is_on_the_cpu():
    with Daemon("--device", "cpu", "--device-threshold", "0") as daemon, daemon.client() as api:
        steps = api.profile("run", "sum(x * x)", inputs={"x": [1, 2]})["steps"]
        assert [step["device"] for step in steps] == ["cpu"]
        assert "device" not in api.get("/v1/status").ok().json()
