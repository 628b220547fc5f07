"""The transducer loss beside transformers' own, and beside a count of every alignment."""

import pytest
import torch
from support.ctc import items
from support.parakeet import save_parakeet, stock
from torch.utils._python_dispatch import TorchDispatchMode

from eartune.families.registry import load_family
from eartune.families.transducer import loss
from eartune.options import LoadOptions

CPU = torch.device("cpu")
TEXTS = ["the dog ran", "", "A cat, a hat.", "no"]


def gradients(model, total):
    model.zero_grad()
    total.backward()
    return torch.cat([weight.grad.flatten() for weight in model.parameters()])


def rnnt_by_definition(logits, labels, blank):
    """transformers leaves RNN-T to torchaudio, so this follows Graves (2012), one cell at a time."""
    scores, reached = logits.log_softmax(-1), {(0, 0): logits.new_zeros(())}
    for frame in range(len(logits)):
        for written in range(len(labels) + 1):
            ways = [reached[frame - 1, written] + scores[frame - 1, written, blank]] if frame else []
            if written:
                ways.append(reached[frame, written - 1] + scores[frame, written - 1, labels[written - 1]])
            if ways:
                reached[frame, written] = torch.stack(ways).logsumexp(0)
    return -reached[len(logits) - 1, len(labels)] - scores[-1, len(labels), blank]


def stock_total(head, model, batch):
    if head != "rnnt":
        if head == "ctc":
            model.config.ctc_loss_reduction = "sum"
        return model(**batch, **({"reduction": "sum"} if head == "tdt" else {})).loss
    found = model(**{name: value for name, value in batch.items() if name != "labels"})
    frames, blank = (
        model._get_subsampling_output_length(batch["attention_mask"].sum(1)),
        model.config.blank_token_id,
    )
    return sum(
        rnnt_by_definition(logits[:count], labels[labels != blank], blank)
        for logits, count, labels in zip(found.logits, frames, batch["labels"], strict=True)
    )


@pytest.mark.parametrize(
    ("head", "changes"), [("tdt", {}), ("tdt", {"durations": [0, 1, 3]}), ("rnnt", {}), ("ctc", {})]
)
def test_loss_and_gradients_are_those_of_transformers(tiny, monkeypatch, head, changes):
    monkeypatch.setattr(loss, "LOGITS_AT_ONCE", 2000)  # so that pieces end inside rows
    folder = tiny(save_parakeet, head=head, **changes)
    family, (model, _) = load_family(folder, LoadOptions()), stock(folder)
    batch = family.learner.collate(items(texts=TEXTS), CPU)
    ours, theirs = family.learner.loss(batch).total, stock_total(head, model, batch)
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-5)
    wanted = gradients(model, theirs).nan_to_num(nan=torch.inf)
    assert (gradients(family.model, ours) - wanted).norm() < 1e-4 * wanted.norm()

    other = family.learner.collate(items(texts=["the dog run", *TEXTS[1:]]), CPU)
    assert (gradients(family.model, family.learner.loss(other).total) - wanted).norm() > 1e-2 * wanted.norm()


@pytest.mark.parametrize("head", ["tdt", "rnnt", "ctc"])
def test_in_training_a_row_has_the_same_gradient_alone_and_in_a_batch(tiny, head):
    family = load_family(tiny(save_parakeet, head=head, dropout=0.0), LoadOptions())
    family.network.train()
    before = {name: value.clone() for name, value in family.model.named_buffers()}
    rows = items(texts=TEXTS, masked=True)

    def total(some):
        return family.learner.loss(family.learner.collate(some, CPU)).total

    together = gradients(family.model, total(rows))
    apart = gradients(family.model, sum(total([row]) for row in rows))
    assert (together - apart).norm() < 1e-5 * together.norm()
    assert (together - gradients(family.model, total(items(texts=TEXTS)))).norm() > 1e-2 * together.norm()
    assert all(torch.equal(value, before[name]) for name, value in family.model.named_buffers())


class Widest(TorchDispatchMode):
    """The most values in any tensor that has the vocabulary as its last axis."""

    def __init__(self, width):
        super().__init__()
        self.width, self.most = width, 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **keywords or {})
        if torch.is_tensor(result) and result.shape[-1:] == (self.width,):
            self.most = max(self.most, result.numel())
        return result


def test_the_whole_joint_output_is_neither_made_nor_kept(tiny, monkeypatch):
    monkeypatch.setattr(loss, "LOGITS_AT_ONCE", 5000)
    family = load_family(tiny(save_parakeet), LoadOptions())
    size, width = family.model.config.vocab_size, family.model.joint.head.out_features
    batch = family.learner.collate(items((4.0, 3.0), ["see the book we go home it is hot"] * 2), CPU)
    kept = []
    with (
        Widest(width) as ours,
        torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t),
    ):
        family.learner.loss(batch).total.backward()
    with Widest(width) as theirs:
        family.model(**batch)
    assert 0 < ours.most < 6000 < theirs.most / 10
    assert not [tensor for tensor in kept if tensor.shape[-1:] in ((size,), (width,))]


def test_a_row_that_no_alignment_fits_is_named_and_teaches_nothing(tiny):
    from eartune.options import TrainSettings

    family = load_family(tiny(save_parakeet, durations=[1, 2]), LoadOptions())
    fitting, crowded = items((1.3, 0.2), ["no", "see the book we go home"])
    (fault,) = family.learner.faults(crowded.unit.example, TrainSettings())
    assert fault.kind == "text_too_long_for_audio"
    both, alone = (
        family.learner.loss(family.learner.collate(rows, CPU)).total
        for rows in ([fitting, crowded], [fitting])
    )
    assert torch.allclose(gradients(family.model, both), gradients(family.model, alone), atol=1e-4)
