"""The registered model: answers in; traits, relevance and recommendations out."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from safetensors.numpy import load_file

from models.boltzmann.fitted import FittedMachine, predict_held_out
from models.boltzmann.layers import DeepMachine
from models.estimates import Estimate
from models.recommender.ranking import Policy, RankedLists
from models.recommender.recommender import ItemBank, Recommender, on_curves
from tasks.exams.measurement.abilities import score_shards, theta_of_tenths
from tasks.exams.measurement.model import AreaScale, params_of
from tasks.exams.teaching.model_files import ITEM_BANK, SUMMARY, WEIGHTS
from tasks.exams.teaching.responses import draw_sample
from tasks.exams.teaching.settings import TeachingSettings
from tasks.registry.pyfunc import output_holding
from warehouse.responses.assessment import MANIFEST, Assessment
from warehouse.store.outputs import Output


class ServedRecommender:
    def __init__(self, folder: Path, bank: Path | None = None) -> None:
        """An older version may hold items since reserved, mistrusted or rekeyed: `bank` is today's."""
        self.summary = json.loads((folder / SUMMARY).read_text())
        self.assessment_id, self.areas = self.summary["assessment_id"], self.summary["areas"]
        self.fitted = FittedMachine.from_arrays(load_file(folder / WEIGHTS), self.summary["names"])
        self.own = len(self.fitted.respondents)
        self.items: list[dict[str, Any]] = pq.ParquetFile(folder / ITEM_BANK).read().to_pylist()
        # A mock exam's item answers to its ENEM year as well as to the mock's own name.
        self.index = {
            (item[name], item["item_id"]): index
            for name in ("paper", "item_assessment_id")
            for index, item in enumerate(self.items)
            if item[name]
        }
        if bank:
            today = {_name(item): item for item in pq.ParquetFile(bank).read().to_pylist()}
            for item in self.items:
                now = today.get(_name(item), {})
                item |= {key: now[key] for key in ("answer_key", "repaired_key") if now}
                for flag in ("is_candidate", "is_reviewable"):
                    item[flag] &= now.get(flag, False)

    @cached_property
    def recommender(self) -> Recommender:
        items, settings = self.items, self.summary["settings"]
        # An item of no known skill is a skill of its own.
        skills = [(item["area"], item["skill"] or index) for index, item in enumerate(items)]
        codes = {skill: code for code, skill in enumerate(dict.fromkeys(skills))}
        known = ItemBank(
            area=np.array([self.areas.index(item["area"]) for item in items]),
            skill=np.array([codes[skill] for skill in skills]),
            params=params_of(items),
            **{
                name: np.array([item[name] for item in items])
                for name in ("language", "is_candidate", "is_reviewable")
            },
        )
        policy = Policy(settings["target_success"], settings["delta"], settings["list_length"])
        return Recommender(self.fitted, known, policy)

    @cached_property
    def described(self) -> list[dict[str, Any]]:
        """The bank's rows, with what the fit adds to them."""
        by_curve, rows = on_curves(self.fitted, self.recommender.bank.params), []
        respondents, misses = self.fitted.respondents, self.fitted.relevance.of_a_miss
        for index, item in enumerate(self.items):
            basis = "curve" if by_curve[index] else "neighbours" if respondents[index] else "machine"
            relevance = float(misses[index]) if index < self.own else None
            rows.append(item | {"item": index, "basis": basis, "miss_relevance": relevance})
        return rows

    def columns(self, assessment: Assessment) -> np.ndarray:
        """(items,): where each of the assessment's items is in this model, or -1."""
        return np.array([self.index.get((self.assessment_id, name), -1) for name in assessment.items.item_id])

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """One row in for each answer, oldest first, and one out for each student."""
        correct, later, students = self._sheets(frame)
        result = self.recommender.recommend(correct, np.arange(self.own), later, self._exam_theta(correct))
        relevance, bias_share = self.fitted.relevance.explain(correct, result.overall)
        rows = []
        for at, student_id in enumerate(students):
            sat, seen = np.flatnonzero(~np.isnan(result.theta[at])), np.flatnonzero(correct[at] >= 0)
            theta, shares = result.theta[at].tolist(), relevance[at].tolist()
            row = {
                "student_id": student_id,
                "overall": float(result.overall[at]),
                "traits": result.traits[at].tolist(),
                "abilities": [{"area": self.areas[area], "ability": theta[area]} for area in sat],
                "bias_share": bias_share[at],
                "relevance": [{"item_id": self.items[i]["item_id"], "relevance": shares[i]} for i in seen],
                "recommendations": self._list(result.lists, at),
            }
            rows.append(row)
        return pd.DataFrame(rows)

    def evaluate(self, outputs: Sequence[Output]) -> dict[str, Estimate]:
        assessment = Assessment(output_holding(outputs, MANIFEST).path)
        columns = self.columns(assessment)
        keys = {item: self.items[at]["repaired_key"] for item, at in enumerate(columns) if at >= 0}
        marked = assessment.with_keys({item: key for item, key in keys.items() if key})
        # The default size, so that every version is judged on the same students.
        answers, items, is_held_out = draw_sample(
            marked, TeachingSettings().sample_size, score_shards(outputs)
        )
        correct = np.full((len(answers), self.own), -1, np.int8)
        correct[:, columns[items][columns[items] >= 0]] = answers[:, columns[items] >= 0]
        if not (correct[is_held_out] >= 0).any():
            return {}
        area = self.recommender.bank.area[: self.own]
        return predict_held_out(self.fitted, correct[is_held_out], area, correct[~is_held_out]).log_losses()

    def get_raw_model(self) -> DeepMachine:
        """MLflow's name for the model within: here the paper's two layers, to sample from."""
        return DeepMachine.from_machine(self.fitted.machine, self.fitted.axes.overall)

    def example(self) -> pd.DataFrame:
        """An invented student, who gets every other one of a few items right."""
        items = [self.items[index]["item_id"] for index in np.flatnonzero(self.fitted.respondents)[::3][:40]]
        answers = pd.DataFrame({"student_id": "example", "item_id": items})
        answers["correct"] = answers.index % 2
        # An empty cell makes the column optional in the model's signature.
        both = [answers.assign(item_assessment_id=owner) for owner in (None, self.assessment_id)]
        return pd.concat(both, ignore_index=True)

    def _exam_theta(self, correct: np.ndarray) -> np.ndarray | None:
        """The tables start from published scores: on each area's own grid, and rounded."""
        if "scales" not in self.summary:  # The first release did not save them.
            return None
        scales = [AreaScale(**row) for row in self.summary["scales"]]
        theta = self.recommender.theta(correct, np.arange(self.own), [scale.grid for scale in scales])
        for area, scale in enumerate(scales):
            tenths = np.rint(10 * scale.scale.score(theta[:, area]))
            theta[:, area] = theta_of_tenths(tenths, scale.slope, scale.intercept)
        return theta

    def _sheets(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, pd.Index]:
        frame = frame.dropna(subset="correct")
        if not len(frame) or not frame["correct"].isin([0, 1]).all() or frame["student_id"].isna().any():
            raise ValueError("Give at least one answer. Each needs a student_id, and `correct` as 0 or 1.")
        owners = frame.get("item_assessment_id", pd.Series(None, frame.index, object)).fillna(
            self.assessment_id
        )
        names = list(zip(owners, frame["item_id"].astype(str), strict=True))
        if unknown := sorted(set(names) - self.index.keys()):
            raise ValueError(
                f"{len(unknown)} items are not in this model, such as {unknown[0]}. Leave them out."
            )
        student, students = pd.factorize(frame["student_id"])
        answers = latest(
            np.column_stack([student, [self.index[name] for name in names], frame["correct"].astype(int)])
        )
        correct = np.full((len(students), self.own), -1, np.int8)
        own = answers[answers[:, 1] < self.own]
        correct[own[:, 0], own[:, 1]] = own[:, 2]
        return correct, answers[answers[:, 1] >= self.own], students

    def _list(self, lists: RankedLists, student: int) -> list[dict[str, Any]]:
        shown = ("item_assessment_id", "item_id", "area", "skill", "year", "colour", "place", "basis")
        rows = []
        for at, item in enumerate(lists.item[student][lists.item[student] >= 0]):
            because = lists.because[student, at]
            miss = self.described[because] if because >= 0 else {}
            row: dict[str, Any] = {"rank": at + 1, "kind": "review" if item == because else "practice"}
            row |= {name: self.described[item][name] for name in shown}
            row["expected_success"] = round(float(lists.expected_success[student, at]), 3)
            row |= {"because_item_id": miss.get("item_id"), "relevance": miss.get("miss_relevance")}
            rows.append(row | {"is_widened": bool(lists.is_widened[student, at])})
        return rows


def latest(answers: np.ndarray) -> np.ndarray:
    """Of (student, item, right) rows, oldest first, the last for each student and item, in their order."""
    _, last = np.unique(answers[::-1, :2], axis=0, return_index=True)
    return answers[::-1][last]


def _name(item: dict[str, Any]) -> tuple[str, str]:
    return item["item_assessment_id"], item["item_id"]
