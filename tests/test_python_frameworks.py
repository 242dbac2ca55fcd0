"""Real training runs, on the processor. `make test-frameworks` installs what they need."""

import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.python import span_counts
from support.wattline import by_name, losses, record, report, script

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="`make test-frameworks` runs these")

LIGHTNING = """
import os, torch, wattline, {package} as L
from wattline.lightning import WattlineCallback

class Model(L.LightningModule):
    def __init__(self, fails_at=None):
        super().__init__()
        self.layer, self.fails_at = torch.nn.Linear(4, 1), fails_at

    def forward(self, batch):
        return self.layer(batch).square().mean()

    @wattline.span("forward")
    def training_step(self, batch, index):
        if index == self.fails_at:
            raise KeyError
        return self(batch)

    def validation_step(self, batch, index):
        return self(batch)

    test_step = validation_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

def data():
    return torch.utils.data.DataLoader(torch.ones(12, 4), batch_size=2)

def trainer(callback, **options):
    return L.Trainer(
        accelerator="cpu", max_epochs=2, logger=False, enable_checkpointing=False,
        enable_progress_bar=False, enable_model_summary=False, callbacks=[callback], **options)
"""

TRANSFORMERS = """
import os, torch, transformers, wattline
from wattline.transformers import WattlineCallback

data = [{"input_ids": torch.arange(4), "labels": torch.arange(4)}] * 12

def trainer(callback, eval_dataset=data, **options):
    config = transformers.GPT2Config(
        vocab_size=8, n_positions=4, n_embd=4, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0)
    options = {"save_strategy": "no", **options}
    arguments = transformers.TrainingArguments(
        "out", use_cpu=True, num_train_epochs=2, per_device_train_batch_size=2, report_to=[],
        disable_tqdm=True, **options)
    return transformers.Trainer(
        transformers.GPT2LMHeadModel(config), arguments, train_dataset=data,
        eval_dataset=eval_dataset, callbacks=[callback])
"""


def train(source, preamble):
    done = subprocess.run(script(source, preamble), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stderr


def counts(path):
    result = report(path)
    assert losses(result) == {}
    return span_counts(result)


@pytest.mark.parametrize("package", ["lightning.pytorch", "pytorch_lightning"])
def test_lightning_records_a_fit_whatever_happens_to_it(package):
    Path("file").touch()
    source = """
        callback = WattlineCallback("fit.pftrace")
        fitted = trainer(callback)
        fitted.fit(Model(), data(), data())
        fitted.test(Model(), data())
        assert os.path.samefile(callback.path, "fit.pftrace")

        try:
            trainer(WattlineCallback("failed.pftrace")).fit(Model(fails_at=2), data())
        except KeyError:
            assert wattline.level() == "off"

        unrecorded = trainer(WattlineCallback("file/run.pftrace"))
        unrecorded.fit(Model(), data())
        assert unrecorded.global_step == 12

        with wattline.Recorder("outer.pftrace"):
            trainer(WattlineCallback()).test(Model(), data())
            trainer(WattlineCallback()).predict(Model(), data())
    """
    logged = train(source, LIGHTNING.format(package=package))
    # The third validation is Lightning's check before training.
    assert counts("fit.pftrace") == {"epoch": 2, "step": 12, "forward": 12, "validation": 3}
    assert counts("failed.pftrace") == {"epoch": 1, "step": 3, "forward": 3}
    assert counts("outer.pftrace") == {"test": 1, "prediction": 1}
    assert "wattline: cannot record to file/run.pftrace" in logged


def test_lightning_gives_each_spawned_rank_its_file(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    source = """
        if __name__ == "__main__":
            callback = WattlineCallback("runs/", dimensions={"model": "tiny"})
            trainer(callback, devices=2, strategy="ddp_spawn").fit(Model(), data())
    """
    train(source, LIGHTNING.format(package="lightning.pytorch"))
    rows = report("runs", "--by", "rank,model")["spans"]
    steps = {
        tuple(sorted(row["dimensions"].items())): row["count"]
        for row in rows
        if row["name"] == "step"
    }
    assert steps == {(("model", "tiny"), ("rank", rank)): 6 for rank in (0, 1)}


def test_the_trainer_records_training_whatever_happens_to_it():
    source = """
        import pickle
        callback = pickle.loads(pickle.dumps(WattlineCallback("train.pftrace")))
        trained = trainer(callback, gradient_accumulation_steps=2, eval_strategy="epoch",
                          eval_on_start=True, save_strategy="epoch")
        trained.train()
        trained.evaluate()
        assert (trained.state.global_step, wattline.level()) == (6, "off")

        trainer(WattlineCallback("two.pftrace"), {"a": data, "b": data},
                eval_strategy="steps", eval_steps=4).train()

        def failing(callback):
            made = trainer(callback)
            made.model.register_forward_hook(lambda *_: 1 / (2 - made.state.global_step) and None)
            return made

        try:
            with WattlineCallback("failed.pftrace") as callback:
                failing(callback).train()
        except ZeroDivisionError:
            assert wattline.level() == "off"

        try:
            failing(WattlineCallback("exited.pftrace")).train()
        except ZeroDivisionError:
            pass
    """
    train(source, TRANSFORMERS)
    assert counts("train.pftrace") == {"epoch": 2, "step": 6, "validation": 3}
    assert counts("two.pftrace") == {"epoch": 2, "step": 12, "validation": 6}
    assert counts("failed.pftrace") == counts("exited.pftrace") == {"epoch": 1, "step": 3}


def test_the_trainers_steps_reach_run_and_tensors_are_numbers():
    source = """
        trainer(WattlineCallback()).train()
        wattline.kernel("k").record(torch.tensor(2.0))
        wattline.kernel("k").record(torch.tensor(3))
    """
    run = record(*script(source, TRANSFORMERS))
    assert span_counts(run.report) == {"epoch": 2, "step": 12}
    assert by_name(run.report["kernels"], "total_ns") == {"k": 5}


def test_a_compiled_function_may_hold_spans():
    source = """
        import torch, wattline

        @torch.compile(backend="eager")
        def forward(x):
            with wattline.span("inside"):
                return x.sin() + 1

        with wattline.Recorder("run.pftrace"):
            for _ in range(3):
                assert forward(torch.zeros(1)) == 1
    """
    train(source, "")
    assert counts("run.pftrace") == {"inside": 3}
