"""The package's page, which uses both adapters."""

from pages import check_python


def test_the_examples_print_what_it_shows():
    assert check_python("docs/python.md") > 20
