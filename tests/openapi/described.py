"""A client that holds every exchange against the OpenAPI document."""

import re
from urllib.parse import parse_qs, urlsplit

from harness import Client
from jsonschema import Draft202012Validator

JSON = "application/json"


class DescribedClient(Client):
    def __init__(self, port):
        super().__init__(port)
        self.document = super().request("GET", "/openapi.json").ok().json()
        self.operations = {
            (method.upper(), path): operation
            for path, item in self.document["paths"].items()
            for method, operation in item.items()
        }
        self.seen = set()  # of (method, path, the key of the response)

    def resolve(self, part):
        if "$ref" not in part:
            return part
        *_, kind, name = part["$ref"].split("/")
        return self.document["components"][kind][name]

    def validate(self, value, schema):
        Draft202012Validator(schema | {"components": self.document["components"]}).validate(value)

    def template_of(self, method, path):
        """A path without parameters goes before one with them."""
        if (method, path) in self.operations:
            return path
        (template,) = (
            t
            for m, t in self.operations
            if m == method and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", t), path)
        )
        return template

    def check_request(self, operation, query, body, headers):
        listed = {self.resolve(parameter)["name"] for parameter in operation["parameters"]}
        assert {*parse_qs(query), *headers} - {"Content-Type", "Authorization"} <= listed
        if isinstance(body, dict | list):
            self.validate(body, self.resolve(operation["requestBody"])["content"][JSON]["schema"])

    def check_reply(self, response, reply):
        for name, header in response.get("headers", {}).items():
            assert name in reply.headers or not self.resolve(header).get("required"), name
        if "content" not in response:
            assert not reply.body
            return
        media_type = reply.headers.get_content_type()
        assert media_type in response["content"]
        if media_type == JSON:
            self.validate(reply.json(), response["content"][JSON]["schema"])

    def request(self, method, path, body=None, headers=None):
        reply, url = super().request(method, path, body, headers), urlsplit(path)
        template = self.template_of(method, url.path)
        operation = self.operations[method, template]
        key = str(reply.status) if reply.status < 400 else f"{reply.status // 100}XX"
        self.check_reply(self.resolve(operation["responses"][key]), reply)
        if reply.status < 400:
            self.check_request(operation, url.query, body, headers or {})
        self.seen.add((method, template, key))
        return reply
