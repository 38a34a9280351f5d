"""Invented texts, each marked as simulated. A model trained on them must not screen anyone."""

import csv
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

from models.concerns.examples import LANGUAGES, PERSONAL, examples

MARK = "[simulated]"
SHARES = {"Normal": 0.36, "Stress": 0.14, "Anxiety": 0.14, "Depression": 0.18, "Suicidal": 0.18}
STUDENT_SHARES = {"Normal": 0.8, "Stress": 0.08, "Anxiety": 0.06, "Depression": 0.04, "Suicidal": 0.02}
# The label whose phrases a text may borrow, so that the labels overlap as real ones do.
NEIGHBOUR = {
    "Normal": "Stress",
    "Stress": "Anxiety",
    "Anxiety": "Stress",
    "Depression": "Suicidal",
    "Suicidal": "Depression",
}
FEELINGS = {
    "Normal": "I had a great time | we laughed a lot | I feel rested and cheerful | I can't wait for the trip"
    " | I enjoyed the match | everything went fine | I am proud of my drawing | the film was fun",
    "Stress": "the deadlines keep piling up | I have too much homework | the pressure gives me headaches"
    " | there is never enough time | the workload wears me out | my schedule is too tight",
    "Anxiety": "my heart races | I worry all the time | I feel nervous and restless | I had a panic attack"
    " | my hands shake with fear | I keep expecting something bad",
    "Depression": "I feel empty and numb | nothing interests me any more | I can hardly get out of bed"
    " | I cry for no reason | I feel worthless and alone | the sadness never lifts",
    "Suicidal": "I do not want to be alive | I think about ending my life | I wish I could die"
    " | I have thoughts of suicide | I see no reason to keep living | I want to say goodbye for good",
}
TIMES = "today | yesterday | lately | on Monday | this week | at night | since March | most mornings"
PEOPLE = (
    "my sister | my cousin | our teacher | a neighbour | my grandfather | the coach | a classmate | my aunt"
)
DEEDS = (
    "talked about | asked about | brought | forgot | found | borrowed | showed me | bought | mended | lost"
)
THINGS = "a bicycle | the notebook | mangoes | a guitar | the clock | an umbrella | the map | a radio"
PLACES = (
    "at school | at home | on the bus | in the library | near the market | by the river | downtown | in class"
)
UNFAMILIAR = "Heute konnte ich nicht lernen, weil ich sehr müde war und mit niemandem reden wollte."


def invent_text(label: str, chance: random.Random) -> str:
    def pick(choices: str) -> str:
        return chance.choice(choices.split(" | "))

    borrowed = NEIGHBOUR[label] if chance.random() < 0.25 else label
    sentences = [f"{pick(TIMES)} {pick(FEELINGS[source])}" for source in (label, borrowed)]
    sentences += [" ".join(map(pick, (PEOPLE, DEEDS, THINGS, PLACES))) for _ in range(chance.randint(2, 3))]
    chance.shuffle(sentences)
    return " ".join([MARK, *(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)])


def labelled_texts(count: int = 600, seed: int = 0) -> list[tuple[str, str]]:
    """Pairs of text and label."""
    chance = random.Random(seed)
    return [(invent_text(label, chance), label) for label in _draw(SHARES, count, chance)]


def student_texts(student_ids: Sequence[str], seed: int = 0) -> list[tuple[str, str]]:
    """Pairs of student and text. The last three are at risk, in another language, and empty."""
    chance = random.Random(f"students {seed}")
    texts = [invent_text(label, chance) for label in _draw(STUDENT_SHARES, len(student_ids), chance)]
    texts += [invent_text("Suicidal", chance), f"{MARK} {UNFAMILIAR}", ""]
    return list(zip(student_ids, texts[len(texts) - len(student_ids) :], strict=True))


def simulate_texts(inbox: Path, student_ids: Sequence[str], roster: str | None = None, seed: int = 0) -> None:
    """Write a labelled corpus, and one text for each of these students."""
    write_rows(inbox / "texts/labelled/simulated.csv", ("text", "label"), labelled_texts(seed=seed))
    folder = inbox / "texts/students" / (roster or "")
    write_rows(folder / "simulated.csv", ("student_id", "text"), student_texts(student_ids, seed))


def simulate_diaries(path: Path, student_ids: Sequence[str], seed: int = 0) -> None:
    """Three dated notes in Portuguese for each student, drawn from the concern model's test texts."""
    notes = [each for each in examples("test") if (each.genre, each.language) == (PERSONAL, LANGUAGES["pt"])]
    drawn = iter(
        random.Random(seed).choices(
            notes, [1 if each.label.concern else 9 for each in notes], k=3 * len(student_ids)
        )
    )
    rows = (
        (who, f"{MARK} {next(drawn).text}", f"2026-03-{day}") for who in student_ids for day in (10, 17, 24)
    )
    write_rows(path, ("student_id", "text", "written_at"), rows)


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)


def _draw(shares: dict[str, float], count: int, chance: random.Random) -> list[str]:
    return chance.choices(list(shares), list(shares.values()), k=count)
