"""What `trilha review explain` prints."""

from pathlib import Path

from trilha.terminal import say
from warehouse.database import Row
from warehouse.schema.conditions import NOTICE, STUDENTS, UNREAD
from warehouse.store.casework import NO_TEXT
from warehouse.store.queue import Flag
from warehouse.store.workspace import Workspace

WORDS_SHOWN, TEXTS_SHOWN, LETTERS_SHOWN = 8, 10, 30_000


def print_texts(place: Workspace, flags: dict[str, Flag], texts: dict[str, Row], read: bool) -> list[int]:
    """Both are by text_key. Returns the ids of the flags that were printed."""
    keys = list(dict.fromkeys([*flags, *sorted(texts, key=lambda key: -(texts[key]["risk"] or 0))]))
    for key in keys[:TEXTS_SHOWN]:
        if row := texts.get(key):
            _print_text(place, row, read)
        elif flags[key].text_id == NO_TEXT:
            say(f"Text {NO_TEXT}: a flag that was raised about no text.", "bold")
        else:
            say(f"Text {flags[key].text_id}: it is not in the release. Read it in its file.", "bold")
            say(
                "  Unless it was erased by age, the next run publishes it. "
                f"After a rollback or a drop, type `trilha restore {STUDENTS}` first."
            )
        if flag := flags.get(key):
            why = ": ".join(filter(None, [flag.flagged_by, flag.concern]))
            must = " A person must read it." if flag.priority == UNREAD else ""
            say(f"  Its flag is open, since {flag.day}, with priority {flag.priority} ({why}).{must}")
            if flag.passage:
                say(f"  The passage: {flag.passage}")
        say("")
    if len(keys) > TEXTS_SHOWN:
        waiting = len(flags.keys() - keys[:TEXTS_SHOWN])
        more = f"{len(keys) - TEXTS_SHOWN:,} more texts, {waiting:,} of them with an open flag"
        say(f"The student has {more}. Name one with --text, or close these one at a time to see the next.")
    if any(texts[key]["predicted_label"] for key in texts.keys() & keys[:TEXTS_SHOWN]):
        say(
            "The numbers are what each word adds to the log odds."
            if place.is_ours
            else "Only the workspace's owner can see the words that drove a prediction."
        )
    say(NOTICE if read else f"--read prints the texts. {NOTICE}")
    return [flags[key].flag_id for key in keys[:TEXTS_SHOWN] if key in flags]


def _print_text(place: Workspace, row: Row, read: bool) -> None:
    if row["abstain_reason"]:
        label = f"no label ({row['abstain_reason']})"
    else:
        label = "{predicted_label} ({probability:.0%}), risk {risk:.0%}, by {model_version}".format(**row)
    concern = f"a concern of {row['concern']}; " if row["concern"] else ""
    say(f"Text {row['text_id']}: {concern}{label}", "bold")
    if row["release"] != place.current.resolve():
        say(f"  A rollback or a drop took it out. Release {row['release'].name} still has it.")
    if read:
        rest = " […] `trilha query --restricted` has the rest." if len(row["text"]) > LETTERS_SHOWN else ""
        say(f"  {row['text'][:LETTERS_SHOWN]}{rest}")
    if row["predicted_label"] and place.is_ours:
        _print_driving_words(place, row["release"], row["text"], row["predicted_label"])


def _print_driving_words(place: Workspace, release: Path, text: str, label: str) -> None:
    from models.conditions.explanation import driving_words
    from models.conditions.screener import Screener
    from tasks.registry.pyfunc import MODEL, output_holding
    from warehouse.store.manifest import kept_manifests

    # The model that made the release, which a promotion since then has not replaced.
    used = next(m for m in kept_manifests(place) if m.release_id == release.name).datasets[STUDENTS].used
    screener = Screener.load(output_holding(used, f"{MODEL}/screener.json").path / MODEL)
    for labels in dict.fromkeys([tuple(screener.risk_labels), (label,)]):
        effects = driving_words(screener, text, list(labels))
        for way, sign, ordered in (("towards", 1, effects), ("away from", -1, effects[::-1])):
            shown = [
                f"{word} {effect:+.2f}" for word, effect in ordered[:WORDS_SHOWN] if sign * effect >= 0.05
            ]
            say(f"  {way} {' or '.join(labels)}: {', '.join(shown) or 'no one word'}")
