"""The rules of replace, rollback, restore, drop and forget, with no file, ledger or crash in them."""

from collections import defaultdict
from dataclasses import dataclass, field

TEXTS = "student-texts"
ROSTERS = {"a": "north", "b": "north", "c": "south"}


@dataclass(frozen=True)
class File:
    """A file's content. One with no pupils is a test's assessment.toml."""

    edition: int
    pupils: frozenset = frozenset()
    is_broken: bool = False


@dataclass(frozen=True)
class Version:
    name: str
    roster: str
    since: int


@dataclass
class Reference:
    inbox: dict = field(default_factory=lambda: defaultdict(dict))  # dataset -> name -> File
    published: dict = field(default_factory=dict)  # dataset -> File -> Version
    earlier: list = field(default_factory=list)  # what rollbacks go back to
    withdrawn: dict = field(default_factory=lambda: defaultdict(dict))
    returning: dict = field(default_factory=lambda: defaultdict(dict))
    dropped: set = field(default_factory=set)
    erased: set = field(default_factory=set)  # (roster, pupil)
    erased_texts: set = field(default_factory=set)  # (edition, pupil)
    nights: int = 0
    has_released: bool = False

    def rows(self):
        return sorted(
            (dataset, version.roster, pupil, file.edition)
            for dataset, files in self.published.items()
            for file, version in files.items()
            for pupil in self._left(file, version)
        )

    def run(self, accept_shrink):
        """Returns the datasets that fail."""
        self.nights += 1
        before, failed = dict(self.published), set()
        for dataset in {*self.inbox, *self.published, *self.returning} - self.dropped:
            if (files := self._load(dataset, accept_shrink)) is None:
                failed.add(dataset)
            elif files:
                self.published[dataset], self.returning[dataset] = files, {}
                self.withdrawn[dataset] = {f: v for f, v in self.withdrawn[dataset].items() if f not in files}
        if self.published != before and self.has_released:
            self.earlier.append(before)
        self.has_released |= bool(self.published)
        return failed

    def rollback(self):
        target = self.earlier.pop()
        for dataset, files in self.published.items():
            self.withdrawn[dataset] |= {f: v for f, v in files.items() if f not in target.get(dataset, {})}
        self.published = target

    def drop(self, dataset):
        if dataset in self.published:
            self.earlier.append(self.published)
        self.earlier = [{name: state[name] for name in state.keys() - {dataset}} for state in self.earlier]
        self.published = {name: files for name, files in self.published.items() if name != dataset}
        self.withdrawn[dataset], self.returning[dataset] = {}, {}
        self.dropped.add(dataset)

    def restore(self, dataset):
        self.dropped.discard(dataset)
        self.returning[dataset] |= self.withdrawn.pop(dataset, {})

    def forget(self, roster, pupil):
        self.erased.add((roster, pupil))
        exports = self.published.get(TEXTS, {})
        self.erased_texts |= {(file.edition, pupil) for file in exports if exports[file].roster == roster}

    def decided(self, rows):
        """Less those that the rules leave open: a pupil was forgotten while an export was not published, and
        it was later loaded under another roster. They stay out if the store had not yet pruned their text."""
        pupils = {pupil for _, pupil in self.erased}
        return [
            (dataset, roster, pupil, edition)
            for dataset, roster, pupil, edition in rows
            if roster in ROSTERS.values() or pupil not in pupils or (edition, pupil) in self.erased_texts
        ]

    def _load(self, dataset, accept_shrink):
        old, out, back = self.published.get(dataset, {}), self.withdrawn[dataset], self.returning[dataset]
        if not (old or back or set(self.inbox[dataset].values()) - set(out)):
            return {}
        if not old:  # A corrected file gets its test's description back.
            back = back | {file: version for file, version in out.items() if not file.pupils}
        known, here = back | old, {}
        for name, file in self.inbox[dataset].items():
            if file in known or file not in out:
                first = known.get(file) or Version(
                    name, ROSTERS.get(dataset) or name.partition("/")[0], self.nights
                )
                here[file] = Version(name, first.roster, first.since)
        if dataset == TEXTS:
            return known | here
        if any(file.is_broken for file in here):
            return None
        # A file in the inbox counts. One that has left counts until a later one takes its name.
        absent = {file: version for file, version in known.items() if file not in here}
        for file, version in list(absent.items()):
            rivals = [other for other in (known | here).values() if other.name == version.name]
            is_outdated = (
                version.name in [v.name for v in here.values()]
                or max(v.since for v in rivals) > version.since
            )
            if file not in old and is_outdated:
                del absent[file]
        incoming = {version.name: file for file, version in (absent | here).items() if file not in old}
        for file, version in list(absent.items()):
            if file in old and version.name in incoming:
                del absent[file]
                if self._left(file, version) - incoming[version.name].pupils and not accept_shrink:
                    return None
        files = absent | here
        return files if any(file.pupils for file in files) else None

    def _left(self, file, version):
        kept = {pupil for pupil in file.pupils if (version.roster, pupil) not in self.erased}
        return {pupil for pupil in kept if (file.edition, pupil) not in self.erased_texts}
