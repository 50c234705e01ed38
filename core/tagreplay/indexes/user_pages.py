"""What each user's page shows to others."""

from tagreplay.clouds import Cloud
from tagreplay.indexes.base import Index
from tagreplay.posts import StoredPost


class UserPages(Index):
    name = "user-pages"

    def open(self) -> None:
        self.clouds = self.table(Cloud, Cloud)

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        if post := new or old:
            self.clouds.edit(post.user).update(old, new)
