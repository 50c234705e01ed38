"""Views of the posts that recommenders share."""

from tagreplay.indexes.base import Index
from tagreplay.indexes.histories import Histories, PublicHistories
from tagreplay.indexes.user_pages import UserPages

__all__ = ["Histories", "Index", "PublicHistories", "UserPages"]
