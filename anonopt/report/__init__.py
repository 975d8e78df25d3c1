"""`report.html`: one offline page for the data's owner and whoever must approve the release."""

from anonopt.report.page import Context, front_page, release_page

__all__ = ["Context", "front_page", "release_page"]
