"""Making sweeps to report on, and reading a report's HTML."""

from html.parser import HTMLParser

import sweeps
from command import rap


class Page(HTMLParser):
    """Tables as lists of rows, by the heading before them; and all else that a test looks at."""

    def __init__(self, *inputs):
        super().__init__()
        self.tables, self.texts, self.images, self.tags = {}, [], [], set()
        self.tag = self.heading = None
        self.feed(rap("report", *inputs, "--format", "html"))

    def labels(self):
        return [row[0] for row in self.tables["Details"][1:]]

    def pairs(self):
        return [tuple(row[:2]) for row in self.tables.get("Paired differences", [])[1:]]

    def paragraph(self, opening):
        (text,) = (text for text in self.texts if text.startswith(opening))
        return text

    def handle_starttag(self, tag, attrs):
        self.tag = tag
        self.tags.add(tag)
        if tag == "tr":
            self.tables.setdefault(self.heading, []).append([])
        if tag == "img":
            self.images.append(dict(attrs)["src"])

    def handle_data(self, data):
        self.texts.append(data := data.strip())
        if data and self.tag in {"h2", "h3"}:
            self.heading = data
        if data and self.tag in {"td", "th"}:
            self.tables[self.heading][-1].append(data)


def numbers(cells):
    return [float(number) for cell in cells for number in cell.rstrip("*").split(" to ")]


def sweep(scene, *options, **settings):
    folder = scene.folder / "out"
    rap("sweep", sweeps.toy_sweep(scene, **settings), "-o", folder, *options)
    return folder
