"""How format_1.tar.xz was made. It needs commit 3d3580a, which wrote that format, on PYTHONPATH:

    python -P make_format_1.py /srv/trilha format_1.tar.xz

Everything in the workspace is simulated.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from trilha.simulate.enem import simulate_enem
from trilha.simulate.institutions import write_study
from trilha.simulate.school import pupil_ids, write_class_test, write_mock_exam, write_practice
from trilha.simulate.texts import simulate_texts, write_rows

root, archive = Path(sys.argv[1]), Path(sys.argv[2]).resolve()
inbox = root / "inbox"


def trilha(*arguments):
    # MLflow records the program's path, which `-c` leaves empty.
    command = [sys.executable, "-P", "-c", "from trilha.cli import main; main()", *arguments]
    subprocess.run([*command, "--workspace", root], check=True, cwd=root)


simulate_enem(inbox / "enem", 400, other_years=[2016])
write_class_test(inbox / "assessments/maths", students=40, items=12)
write_class_test(inbox / "assessments/dropped", students=20, items=8, seed=1, roster="north")
write_mock_exam(inbox / "assessments/mock", inbox / "enem/ITENS_PROVA_2016.csv", 2016, students=12)
write_practice(inbox / "practice/april.csv", "maths")
write_study(inbox / "institutions/programmes", institutions=120)
simulate_texts(inbox, pupil_ids(40), roster="school")
(root / "trilha.toml").write_text('[conditions]\nmodel = "linear"\n')
trilha("run")
trilha("review", "close", "038", "--note", "met with the family", "--by", "counsellor")
trilha("drop", "dropped")
write_rows(inbox / "texts/students/school/later.csv", ("student_id", "text"), [("001", "A calm day.")])
trilha("run")

write_class_test(inbox / "assessments/maths", students=45, items=12)
write_class_test(inbox / "assessments/rolled-back", students=15, items=8, seed=2, roster="south")
trilha("run")
trilha("rollback")
trilha("forget", "040", "--roster", "school")

shutil.rmtree(inbox)
inbox.mkdir()
for cache in ("store/checksums.json", "store/recognised.json"):
    (root / cache).unlink()
anonymous = ["--owner=0", "--group=0", "--numeric-owner"]
subprocess.run(["tar", "-I", "xz -9e", "-cf", archive, *anonymous, "-C", root, "."], check=True)
