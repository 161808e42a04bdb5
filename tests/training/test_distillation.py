import numpy as np
import torch

import boostdenoise as bd
from boostdenoise.networks.extension import Extension
from boostdenoise.networks.saving import bundled, load_folder
from boostdenoise.training.distillation import DistillationObjective, narrowed
from boostdenoise.training.first_stage import draw_batch
from boostdenoise.training.loop import Schedule, fit
from boostdenoise.training.samples import SyntheticExamples
from support import photograph

CPU = torch.device("cpu")
BASE, TEACHER = bundled(bd.UTransformer, CPU), bundled(Extension, CPU)
EXAMPLES = SyntheticExamples([torch.tensor(photograph(128, colour=True)).permute(2, 0, 1)])
BATCH = draw_batch(EXAMPLES, 2, 32, np.random.default_rng(0))


def distance(student):
    with torch.no_grad():
        return float(DistillationObjective(student, TEACHER, BASE)(*BATCH))


def test_narrowing_to_the_full_width_changes_nothing():
    assert distance(narrowed(TEACHER, BASE, {"middle.5": 64}, [BATCH])) < 1e-6


def test_a_narrowed_extension_learns_its_former_results_and_loads(tmp_path):
    student = narrowed(TEACHER, BASE, {"middle.1": 0, "middle.5": 16}, [BATCH])
    before, objective = distance(student), DistillationObjective(student, TEACHER, BASE)
    schedule = Schedule(steps=8, learning_rate=2e-3)
    fit(objective, lambda _: BATCH, schedule, tmp_path, CPU, lambda _: None)
    student.save_pretrained(tmp_path)
    loaded = load_folder(Extension, tmp_path, CPU)
    assert [loaded.middle[index].hidden for index in (1, 5)] == [0, 32]
    assert distance(loaded) < 0.9 * before
