"""Views of the posts that recommenders share."""

from tagreplay.indexes.base import Index
from tagreplay.indexes.clouds import ResourceClouds, UserClouds
from tagreplay.indexes.histories import Histories

__all__ = ["Histories", "Index", "ResourceClouds", "UserClouds"]
