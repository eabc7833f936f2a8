"""Schemathesis repeats its idempotency keys, which would end half of its requests as conflicts."""

import itertools

import schemathesis

numbers = itertools.count()


@schemathesis.hook
def before_call(context, case, kwargs):
    key = case.headers and case.headers.get("Idempotency-Key")
    if key:
        case.headers["Idempotency-Key"] = f"{key}{next(numbers)}"
