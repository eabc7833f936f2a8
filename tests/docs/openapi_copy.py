"""Prints the OpenAPI document of the daemon given, with a line for each operation and component."""

import http.client
import json
import subprocess
import sys


def fetch(binary: str) -> object:
    command = [binary, "--port", "0", "--log-level", "error"]
    with subprocess.Popen(command, env={}, stdout=subprocess.PIPE, text=True) as daemon:
        try:
            assert daemon.stdout
            port = int(daemon.stdout.readline().rpartition(":")[2])
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/openapi.json")
            reply = connection.getresponse()
            document = json.load(reply)
            connection.close()
        finally:
            daemon.terminate()
    if reply.status != 200:
        sys.exit(document["error"]["message"])
    return document


def spell(value: object, depth: int = 0) -> str:
    if depth == 3 or not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    indent = "\n" + " " * depth
    members = (f"{indent} {json.dumps(key)}: {spell(v, depth + 1)}" for key, v in value.items())
    return "{" + ",".join(members) + indent + "}"


if __name__ == "__main__":
    print(spell(fetch(sys.argv[1])))
