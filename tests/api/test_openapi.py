"""The OpenAPI document is whole. tests/openapi/ holds it against the daemon's behaviour."""

import re


def test_every_route_parameter_and_key_is_described(start):
    with start("--token", "secret").client() as stranger:
        reply = stranger.get("/openapi.json").ok()  # an error names a route that is not described
    components = reply.json()["components"]
    wanted = set(re.findall(r'"#/components/(\w+)/([^"]+)"', reply.body.decode()))
    assert wanted == {
        (kind, name)
        for kind in components.keys() - {"securitySchemes"}
        for name in components[kind]
    }
