"""The quick paths of training give what the plain ones give."""

import numpy as np
import pytest
import torch
from samples import lessons, tiny_transformer

from spanlab import SpanlabError
from spanlab.pretraining.pretrained import QuickDropout
from spanlab.taggers.encoder import Encoder
from spanlab.taggers.recurrent import Recurrent
from spanlab.taggers.training import gradients
from spanlab.text.batches import Passes


def weights(tagger):
    return tagger.network.module.state_dict()


def test_dropout_drops_its_share_evenly_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = QuickDropout(0.1), torch.ones(250_001, 4)
    output = dropout(ones)
    assert (output == 0).float().mean(dim=0).tolist() == pytest.approx([0.1] * 4, abs=0.003)
    assert output.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert torch.equal(dropout.eval()(ones), ones)


def test_trimmed_embeddings_train_like_whole_ones_and_keep_the_vocabulary(backbones):
    trimmed, whole = (
        tiny_transformer(
            backbones,
            trim_embeddings=trim,
            weight_decay=0,
            bfloat16=False,
            epochs=1,
            learning_rate=1e-3,
        ).fit(lessons(10))
        for trim in (True, False)
    )
    for name, value in weights(whole).items():
        if "key.bias" not in name:  # its true gradient is 0, so Adam follows the rounding
            torch.testing.assert_close(weights(trimmed)[name], value, atol=1e-4, rtol=0)
    assert trimmed.tokenizer.to_str() == whole.tokenizer.to_str()


def test_exits_leave_the_taggers_own_weights_alone(backbones):
    first, second = (
        tiny_transformer(backbones, early_exit=e).fit(lessons(10)) for e in (True, False)
    )
    torch.testing.assert_close(weights(first), weights(second), atol=0, rtol=0)
    assert [e["loss"] for e in first.history] == [e["loss"] for e in second.history]


def test_a_published_recipe_gets_shuffled_batches_of_its_size_with_every_sentence(
    backbones, demo, monkeypatch
):
    batches, loss = [], Encoder.loss

    def watched(self, sequences, targets):
        assert not torch.is_autocast_enabled(self.device.type)
        batches.append([len(sequence) for sequence in sequences])
        return loss(self, sequences, targets)

    monkeypatch.setattr(Encoder, "loss", watched)
    settings = {"batch_size": 16, "negatives": 1, "bfloat16": False, "tuning_share": 0, "epochs": 1}
    tagger = tiny_transformer(backbones, **settings).fit(demo.training[:20])
    assert {len(batch) for batch in batches[:-1]} == {16}
    assert min(max(batch) - min(batch) for batch in batches[:-1]) > 10
    pieces = [tagger.tokenizer.encode(d.text, add_special_tokens=False) for d in demo.training[:20]]
    assert sum(map(sum, batches)) == sum(map(len, pieces))


def short_of_memory(monkeypatch, method, tokens):
    original = getattr(Encoder, method)

    def limited(self, sequences, *rest):
        if len(sequences) * len(sequences[0]) > tokens:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return original(self, sequences, *rest)

    monkeypatch.setattr(Encoder, method, limited)


def test_running_out_of_memory_keeps_the_gradient_and_the_predictions(backbones, monkeypatch):
    tagger = tiny_transformer(backbones, bfloat16=False).fit(lessons(40))
    tagger.exact, module = True, tagger.network.module.eval()
    batch = list(tagger._examples(lessons(12)))

    def outcome(passes):
        loss = gradients(tagger.network, batch, passes, module.zero_grad)
        found = [[m[:3] for m in d.mentions] for d in tagger.predict(lessons(12))]
        return loss, [w.grad.clone() for w in module.parameters() if w.grad is not None], found

    roomy, passes = outcome(Passes(10**6)), Passes(10**6)
    short_of_memory(monkeypatch, "loss", 150)
    short_of_memory(monkeypatch, "rows", 150)
    cramped = outcome(passes)
    torch.testing.assert_close(cramped[:2], roomy[:2])
    assert cramped[2] == roomy[2] and any(roomy[2]) and 75 <= passes.tokens < 300
    short_of_memory(monkeypatch, "loss", 3)
    with pytest.raises(SpanlabError, match="Out of memory on a single window"):
        outcome(passes)


@pytest.mark.parametrize("labels", [1, 21])
@pytest.mark.parametrize("lengths", [[1], [9, 9, 4, 2, 1], [200, 30]])
def test_the_bilstm_crf_has_flairs_loss_gradients_and_paths(labels, lengths):
    from flair.embeddings import WordEmbeddings
    from flair.models import SequenceTagger

    from spanlab.pretraining.characters import flair_dictionary
    from spanlab.text.tags import tag_set

    torch.manual_seed(0)
    generator, tags = np.random.default_rng(0), tag_set(map(str, range(labels)), "BIOES")
    embeddings = WordEmbeddings(None, vocab={}, embedding_length=6)
    theirs = SequenceTagger(
        embeddings, flair_dictionary(tags), "ner", hidden_size=5, reproject_embeddings=False
    ).eval()
    theirs.linear.weight.data *= 30  # confident scores, which a careless sum would overflow
    ours = Recurrent(theirs, bfloat16=False)
    words = [generator.normal(size=(n, 6)).astype(np.float32) for n in lengths]
    gold = [generator.integers(len(tags), size=n) for n in lengths]

    padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.from_numpy, words)), batch_first=True)
    scores = theirs(padded.to(ours.device), torch.tensor(lengths))
    losses = (
        ours.loss(words, gold),
        theirs.loss_function(scores, torch.tensor(np.concatenate(gold))),
    )
    torch.testing.assert_close(*losses, rtol=1e-4, atol=1e-4)
    trained = [w for w in theirs.parameters() if w.requires_grad]
    torch.testing.assert_close(
        *(torch.autograd.grad(x, trained) for x in losses), rtol=1e-2, atol=1e-2
    )
    for rows, path in zip(
        ours.infer(words), theirs.viterbi_decoder.decode(scores, False, [])[0], strict=True
    ):
        assert [tags[int(number)] for number in rows[:, 0]] == [tag for tag, _ in path]
        assert rows[:, 1] == pytest.approx([confidence for _, confidence in path], abs=1e-3)
