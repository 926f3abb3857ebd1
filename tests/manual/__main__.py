"""Writes the list of commands anew."""

from tests.manual import reference

reference.PAGE.write_text(reference.page_as_it_should_be())
