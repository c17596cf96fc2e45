import shlex

import pytest

from exporter.outputs.text import pastable, printable


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("ami-1 → ami-2, café 节点", "ami-1 → ami-2, café 节点"),
        ("\x1b[1;31mred\x1b[0m\x9b2J", "red"),
        ("\x1b]0;title\x07a\x1b]8;;link\x1b\\b", "ab"),
        ("a\r\nb\x08c\x7fd\x85e", "a  b c d e"),
        ("a\u202eb\u2066c\u2028d", "a b c d"),
        ("\x1b\x1b[0m[2J", " [2J"),
    ],
)
def test_only_text_is_left(text, shown):
    assert printable(text) == shown


def test_an_unfinished_sequence_takes_no_quote_from_a_command():
    assert shlex.split(pastable(shlex.join(["a\x1b[", "--flag=b; c"]))) == ["a?[", "--flag=b; c"]
