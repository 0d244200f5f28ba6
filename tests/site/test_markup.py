import sys

from markupsafe import escape

from benchseal_site.html.markup import html, visible


def test_no_character_that_needs_escaping_is_taken_for_plain():
    characters = map(chr, [*range(0x10000), sys.maxunicode])
    assert [one for one in characters if html(one) != escape(visible(one))] == []
