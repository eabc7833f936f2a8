"""Limits at their real sizes, where those are quick to reach."""


def test_work_that_no_workspace_is_left_for_is_refused_before_it_runs(start):
    with start().client() as api:
        for number in range(api.get("/v1/status").json()["limits"]["workspaces"]):
            api.put("/v1/tensors/x", "1", {"Tensord-Workspace": f"w{number}"}).ok()
        failing = {"program": "take(x, i, axis=0)", "inputs": {"x": [1, 2], "i": [2]}}
        api.post("/v1/run", failing).fails(422, "index_out_of_range")
        storing = failing | {"store": {"outputs/out": "y"}}
        api.post("/v1/run", storing).fails(413, "too_large", "1024 workspaces")
        api.post("/v1/run", storing, {"Tensord-Workspace": "w0"}).fails(422, "index_out_of_range")
