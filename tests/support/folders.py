"""Reading files that a test writes."""

from tagreplay_producers.files.source import ReadOptions
from tagreplay_producers.intake import Intake
from tagreplay_producers.site import Site


class Folder:
    """Call it to write files and read the folder. It keeps the last traffic, rejects and notes."""

    def __init__(self, path):
        self.path = path

    def __call__(self, files, site="bibsonomy", **options):
        for name, content in files.items():
            (self.path / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        self.rejects, self.notes = [], []
        intake = Intake(
            ReadOptions(**options), Site.load(site), self.rejects.append, self.notes.append
        )
        self.traffic = intake.read([self.path])
        return [event for block in self.traffic.blocks() for event in block.events]
