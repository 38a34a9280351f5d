"""Time the review page and the commands that read the queue, when every text of a large school is flagged.

python -m benchmarks.review_page [FLAGS]

One flag a student, all in the counsellor's roster, which is the slowest case.
"""

import re
import statistics
import sys
import tempfile
from pathlib import Path

import httpx

from benchmarks.served_night import free_ports, serving
from benchmarks.timing import TRILHA, trilha
from trilha.simulate.texts import write_rows

TEXTS = ("Hoje foi um dia comum.", "Eu quero morrer.", "Vou me matar hoje.")
TRIES = 9


def hidden(name: str, page: httpx.Response) -> str:
    return re.findall(rf'name="{name}" value="(.*?)"', page.text)[0]


def main(flags: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root, [port] = Path(folder), free_ports(1)
        rows = ((at, TEXTS[at % len(TEXTS)]) for at in range(flags))
        write_rows(root / "inbox/texts/students/all.csv", ("student_id", "text"), rows)
        (root / "trilha.toml").write_text(f"[conditions]\nconcern_model = false\n[review]\nport = {port}\n")
        for command in (["run"], ["status"], ["review", "list"], ["review", "close", "7"]):
            print(trilha(root, *command), "trilha", *command)
        made = trilha(root, "counsellors", "add", "ana", "--roster", "default").output
        login = {"name": "ana", "password": re.findall(r"Password +(\S+)", made)[0]}
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)
        with serving(str(TRILHA), root, "review"), client:
            client.post("/login", data=login | {"token": hidden("token", client.get("/login"))})
            answers = []
            for _ in range(TRIES):
                queue, last = client.get("/"), client.get(f"/?page={flags // 50}")
                address = re.findall(r"/students/\d+", queue.text)[0]
                student = client.get(address)
                form = {name: hidden(name, student) for name in ("token", "flag")} | {"outcome": "confirmed"}
                answers.append((queue, last, student, client.post(f"{address}/close", data=form)))
    for title, alike in zip(
        ("queue", "its last page", "a student", "closing"), zip(*answers, strict=True), strict=True
    ):
        seconds = [answer.elapsed.total_seconds() for answer in alike if not answer.is_error]
        print(f"{statistics.median(seconds):7.2f} s, at most {max(seconds):.2f} s in {len(seconds)}: {title}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
