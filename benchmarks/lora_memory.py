"""How much memory does one LoRA update of whisper-large-v3-turbo take? The peak of a process, from loading to saving.

Whatever is already in --out is kept, so the sides can be run one at a time.
"""

import argparse
import json
import os
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import Trainer, TrainingArguments

import eartune
from benchmarks import trainer_recipes
from benchmarks.cases import CASES
from benchmarks.isolation import Isolation
from benchmarks.job import Job, read_rows
from benchmarks.materials import RandomMaterials, RealMaterials
from benchmarks.meters import UpdateMeter, peak_bytes
from benchmarks.tables import markdown

RANK = 16
LAYERS = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]  # those that eartune adapts


def with_eartune(job: Job, precision: str) -> dict[str, Any]:
    os.environ["EARTUNE_CACHE"] = str(job.out / "cache")  # so that making the cached padding counts
    meter = UpdateMeter(job)
    eartune.train(
        job.table,
        out=job.out / "run",
        model=job.model,
        language="en",
        style="learn",
        no_eval=True,
        lora_rank=RANK,
        max_steps=1,
        batch_size=job.batch_size,
        lr=job.lr,
        device=job.device,
        precision=precision,
    )
    return meter.figures() | {"peak_bytes": peak_bytes(job)}


def with_trainer(job: Job, lean: bool) -> dict[str, Any]:
    recipe = trainer_recipes.whisper(job, torch.bfloat16 if lean else torch.float32)
    model = get_peft_model(recipe.model, LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules=LAYERS))
    arguments = TrainingArguments(
        output_dir=str(job.out),
        per_device_train_batch_size=1 if lean else job.batch_size,
        gradient_accumulation_steps=job.batch_size if lean else 1,
        gradient_checkpointing=lean,
        max_steps=1,
        learning_rate=job.lr,
        optim="adamw_torch_fused",
        bf16=True,
        use_cpu=not job.on_gpu,
        remove_unused_columns=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    meter, rows = UpdateMeter(job), [recipe.features(row) for row in read_rows(job.table)]
    Trainer(model, arguments, data_collator=recipe.collate, train_dataset=rows).train()
    if not all(value.any() for name, value in model.named_parameters() if ".lora_B." in name):
        raise RuntimeError("Some of the peer's adapters learnt nothing, so its memory would mean nothing.")
    model.save_pretrained(job.out / "adapter")
    return meter.figures() | {"peak_bytes": peak_bytes(job)}


SIDES = {
    "eartune": partial(with_eartune, precision="bf16"),
    "eartune-fp32": partial(with_eartune, precision="fp32"),
    "trainer": partial(with_trainer, lean=False),
    "trainer-lean": partial(with_trainer, lean=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lora_memory", description=__doc__)
    parser.add_argument("sides", nargs="*", metavar="SIDE", help=f"of {', '.join(SIDES)} (default: all)")
    parser.add_argument("--random-weights", action="store_true", help="a made-up model and made-up clips")
    parser.add_argument("--clips", type=int, default=2, help="in the update")
    parser.add_argument("--out", type=Path, default=Path("runs/lora-memory"))
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    options = parser.parse_args()
    if unknown := set(options.sides) - set(SIDES):
        parser.error(f"no side is named {', '.join(sorted(unknown))}")
    out = options.out.resolve() / f"{options.clips}-{options.device}{'-random' * options.random_weights}"
    out.mkdir(parents=True, exist_ok=True)
    isolation, record = Isolation(options.device), out / "results.json"
    made = RandomMaterials(out, isolation, False) if options.random_weights else RealMaterials(out, isolation)
    case = next(case for case in CASES if case.name == "whisper-turbo")
    model, table = made.model(case.model), made.table(case, options.clips)
    found = json.loads(record.read_text()) if record.exists() else {}
    for side in options.sides or SIDES:
        if side not in found:
            job = Job(model, table, out / side, options.device, batch_size=options.clips, lr=1e-4)
            try:
                found[side] = isolation.run(SIDES[side], job)
            finally:
                shutil.rmtree(job.out, ignore_errors=True)
            record.write_text(json.dumps(found, indent=2))
    lines = [
        [side, f"{each['trainable']:,}", str(each["updates"]), f"{each['peak_bytes'] / 1e9:.1f}"]
        for side, each in found.items()
    ]
    print(markdown(["side", "weights trained", "updates", "peak GB"], lines))


if __name__ == "__main__":
    main()
