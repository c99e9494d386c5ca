import copy
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from recbole_newsfb.host.run import configure
from recbole_newsfb.model.layers.memory import FUSIONS, purify
from tests.support import prepared, write_log

SMALL = {"embedding_size": 8, "memory_slots": 16, "memory_size": 6, "controller_size": 8, "like_seconds": 60.0}
FIELDS = {"click": "item_id_list", "unclick": "unclick_list", "like": "like_list", "dislike": "dislike_list"}
OPPOSITE = {"click": "unclick", "unclick": "click", "like": "dislike", "dislike": "like"}


def built(small, **settings):
    trainer, train, _, _ = prepared("DUMN", valid_share=0.1, recent_share=0, **small, **SMALL, **settings)
    for name, weight in trainer.model.named_parameters():  # large enough for every term to show
        if "embedding" in name or "tables" in name:
            torch.nn.init.normal_(weight)
    return trainer.model.eval(), next(iter(train))[:24]


def history_vector(reader, x, query):
    if not len(x):
        return torch.zeros(x.shape[1])
    states = reader.output(reader.attention(x[None], torch.ones(1, len(x), dtype=torch.bool))[0])
    weight = torch.cat([reader.query_score.weight[0], reader.state_score.weight[0]])
    return (torch.cat([query.expand(len(x), -1), states], dim=1) @ weight).relu().softmax(dim=0) @ states


def addressed(memory, key):
    return (F.cosine_similarity(key[None], memory.slots) / memory.temperature).softmax(dim=0)


def by_the_equations(model, batch, row):
    """One row's click probability, triplet loss, and for each history its write as (erased, added)."""
    user = 0.1 * model.user_tables[0].weight[batch["session_id"][row]] + model.last_article(batch["last_item"])[row]
    item = model.articles(batch["item_id"])[row]
    lists = {kind: batch[field][row] for kind, field in FIELDS.items()}
    lists = {kind: model.articles(items)[items > 0] for kind, items in lists.items()}
    query = torch.cat([user, item]) if model.target_attention else user
    f = {kind: history_vector(reader, lists[kind], query) for kind, reader in zip(FIELDS, model.readers, strict=True)}
    for kind, opposite in (("click", "dislike"), ("unclick", "like")):
        if len(lists[opposite]):
            f[kind] = f[kind] - f[kind] @ f[opposite] / f[opposite].square().sum() * f[opposite]
    parts, triplets, writes = [user], 0, {}
    for kind, memory, fusion in zip(FIELDS, model.memories, model.fusions, strict=True):
        x = torch.cat([f[kind], user])
        rho = addressed(memory, memory.read_head(x))
        r = rho @ memory.slots
        parts += [f[kind] * fusion.gates[0](f[kind]).sigmoid(), r * fusion.gates[1](r).sigmoid()]
        if len(lists[kind]):
            key, erase, add = memory.write_head(x).chunk(3)
            omega = addressed(memory, key)
            writes[kind] = erased, added = omega.outer(erase.sigmoid()), omega.outer(add.tanh())
            anchor = rho @ (memory.learned + (1 - erased) * memory.written + added)
            own, other = (
                1 - F.cosine_similarity(anchor[None], model.to_memory(lists[k])) for k in (kind, OPPOSITE[kind])
            )
            triplets += (own.max() - other.min() + model.margin).relu() if len(other) else 0
    parts += [torch.tensor([1.0 + len(items) for items in lists.values()]).log()]
    parts += [table.weight[value] for table, value in zip(model.context.tables, batch["context"][row], strict=True)]
    x = F.linear(torch.cat([*parts, item]), torch.cat([model.from_request.weight, model.from_item.weight], dim=1))
    x = x + model.from_request.bias
    for layer in model.mlp:
        x = layer(F.leaky_relu(x, 0.1))
    return x.sigmoid()[0], triplets, writes


@pytest.mark.parametrize("target_attention", [False, True])
@torch.no_grad()
def test_it_follows_the_papers_equations(target_attention, small):
    model, batch = built(small, target_attention=target_attention)
    assert all(0 < batch[FIELDS[kind]].any(dim=1).sum() < 24 for kind in ("like", "dislike"))
    for memory in model.memories:
        memory.written.normal_()
    chances, triplets, writes = zip(*(by_the_equations(model, batch, row) for row in range(24)), strict=True)
    chances, everything = torch.stack(chances), model.full_sort_predict(batch)
    torch.testing.assert_close(model.predict(batch), chances)
    torch.testing.assert_close(everything[range(24), batch["item_id"]], chances)

    expected = []
    for kind, memory in zip(FIELDS, model.memories, strict=True):
        erased, added = torch.stack([torch.stack(write[kind]) for write in writes if kind in write]).mean(dim=0)
        expected.append((1 - erased) * memory.written + added)
    log_loss = -torch.cat([chances[:, None], 1 - everything.gather(1, batch["negative_items"])], dim=1).log().mean()
    torch.testing.assert_close(model.train().calculate_loss(batch), log_loss + sum(triplets) / 24)
    torch.testing.assert_close([memory.written for memory in model.memories], expected)


@pytest.mark.parametrize("on", [True, False])
def test_purified_vectors_are_orthogonal_to_their_explicit_opposites(on, small):
    model, batch = built(small, use_purification=on)
    readings = model.read(batch, None)[1]
    for kind, opposite in (("click", "dislike"), ("unclick", "like")):
        assert ((readings[kind].vector * readings[opposite].vector).sum(dim=-1).abs().max() < 1e-5) == on
    assert purify(torch.tensor([[3.0, 4], [3, 4]]), torch.tensor([[2.0, 0], [0, 0]])).tolist() == [[0, 4], [3, 4]]


def test_memory_stays_distinct_is_saved_and_is_never_written_in_evaluation(small):
    trainer, train, _, test = prepared("DUMN", **small | {"epochs": 3, "train_batch_size": 128}, catch_up=False)
    trainer.fit(train, None, verbose=False, saved=False)
    model, before = trainer.model, copy.deepcopy(trainer.model.state_dict())
    for number, memory in enumerate(model.memories):
        slots = F.normalize(memory.slots)
        assert (slots @ slots.T).fill_diagonal_(0).max() < 0.8
        assert before[f"memories.{number}.written"].abs().mean() > 0.01
    trainer.evaluate(test, load_best_model=False)
    model.eval().calculate_loss(next(iter(train)))
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize("target_attention", [False, True])
def test_ranking_reads_each_history_once(target_attention, small):
    model, batch = built(small, target_attention=target_attention)
    rows = []
    model.readers[0].output.register_forward_hook(lambda layer, given, states: rows.append(len(states)))
    model.full_sort_predict(batch)
    assert sum(rows) == len(batch)


def test_every_ablation_trains_and_is_another_model(small):
    switches = [{}, {"use_purification": False}, {"use_memory": False}, {"share_memory": True}]
    switches += [{"use_triplet_loss": False}, {"triplet_mining": "random"}, {"use_counts": False}]
    switches += [{"feedback_histories": kind} for kind in ("implicit", "clicks", "merged")]
    switches += [{"feedback_fusion": kind} for kind in FUSIONS[1:]]
    losses = set()
    for switch in switches:
        model, batch = built(small, **switch)
        loss = model.train().calculate_loss(batch)
        loss.backward()
        assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.grad is not None)
        assert switch or all(weight.grad is not None for weight in model.parameters())
        losses.add(loss.item())
    assert len(losses) == len(switches)


def test_the_user_is_the_reader_wherever_there_are_reader_ids(small):
    anonymous = write_log("anonymous", [(1, "a", 0), (1, "b", 60)])
    assert configure("DUMN", "small", small).user == "reader"
    assert configure("DUMN", "small", small | {"user": "last_article"}).user == "last_article"
    assert configure("DUMN", anonymous, {}).user == "last_article"


def test_on_recboles_own_split_histories_are_the_training_rows_before_each_time():
    rows = [(user, (user + step) % 12, 1 + (user * step) % 5, step // 2) for user in range(6) for step in range(10)]
    Path("atomic_files/rated").mkdir(parents=True)
    lines = ["user_id:token\titem_id:token\trating:float\ttimestamp:float", *("\t".join(map(str, r)) for r in rows)]
    Path("atomic_files/rated/rated.inter").write_text("\n".join(lines))
    columns = {"inter": ["user_id", "item_id", "rating", "timestamp"]}
    trainer, train, _, test = prepared("DUMN", "rated", load_col=columns, threshold={"rating": 3})
    known = train.dataset.inter_feat
    for batch in (known, test.dataset.inter_feat):
        for label, lists in zip((1, 0), trainer.model.histories(batch), strict=False):
            for user, time, found in zip(batch["user_id"], batch["timestamp"], lists, strict=True):
                earlier = (known["user_id"] == user) & (known["timestamp"] < time) & (known["label"] == label)
                assert sorted(found[found > 0]) == sorted(known["item_id"][earlier])
    assert trainer.model.calculate_loss(next(iter(train))).isfinite()
