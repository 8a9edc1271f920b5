"""The batch interface."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from support import ACTION, BONUS, EARNED, EPISODE, ID, LUCK, TALLY, allowed, assert_logged
from throng import Actions, Batch, Game, GameError, Gaussian, Uniform


def tally(**options: Any) -> Game:
    return Game("tally", binary=TALLY, **options)


def answer(batches: Mapping[str, Batch], declined: Any = None) -> dict[str, Actions]:
    rows = batches["Counter"].decisions
    mine = Actions(continuous=rows.ids / 16, discrete=allowed(rows.masks), declined=declined)
    return {"Counter": mine, **({"Owl": Actions(discrete=3)} if "Owl" in batches else {})}


def test_the_spec_is_the_behaviours() -> None:
    with tally(latency=2) as game:
        spec = game.specs["Counter"]
        assert list(spec.fields.items()) == [("who", (2,)), ("ledger", (2, 2)), ("action", (3,))]
        assert (spec.width, spec.continuous, spec.branches) == (9, 1, (3, 2))
        assert (spec.period, spec.latency) == (3, 2)
        rows = game.reset()["Counter"].decisions
        assert spec.split(rows.observations)["ledger"].shape == (len(rows), 2, 2)
        assert rows.first.all() and not rows.rewards.any()


@pytest.mark.parametrize("options", [{}, {"aligned": True, "latency": 2}, {"max_decisions": 2}])
def test_rows_carry_each_agents_own_masks_actions_and_rewards(options: dict[str, Any]) -> None:
    totals, checked = Counter[int](), 0
    with tally(**options) as game:
        batches = game.reset()
        for _ in range(200):
            rows, ends = batches["Counter"].decisions, batches["Counter"].terminals
            for at, agent in enumerate(ends.ids.tolist()):
                assert ends.seen[at] == (agent in totals)
                assert totals.pop(agent, 0) + ends.rewards[at] == ends.observations[at, EARNED]
                assert ends.interrupted[at] == ends.observations[at, EPISODE] % 2
                checked += 1
            for at, agent in enumerate(rows.ids.tolist()):
                seen = rows.observations[at]
                assert seen[ID] == agent and rows.first[at] == (agent not in totals)
                assert np.flatnonzero(~rows.masks[at]) == [(agent + seen[EPISODE]) % 3]
                chosen = [agent / 16, *allowed(rows.masks[at : at + 1])[0]]
                assert seen[ACTION:].tolist() == ([0, 0, 0] if rows.first[at] else chosen)
                totals[agent] += rows.rewards[at]
            batches = game.step(answer(batches))
    assert checked > 100


def test_a_declined_row_lands_nothing_and_comes_again() -> None:
    with tally(agents=1) as game:
        batches = game.step(answer(game.reset(), declined=[True]))
        rows = batches["Counter"].decisions
        assert rows.first[0] and not rows.observations[0, ACTION:].any()
        rows = game.step(answer(batches))["Counter"].decisions
        assert rows.rewards[0] == rows.observations[0, EARNED] > 0


def test_behaviours_and_agents_may_join() -> None:
    ids, owls = set[int](), 0
    with tally(agents=2, parameters={"birth_at": 10, "owls_at": 20}) as game:
        batches = game.reset()
        assert list(game.specs) == ["Counter"]
        for _ in range(40):
            batches = game.step(answer(batches))
            ids.update(batches["Counter"].decisions.ids.tolist())
            if "Owl" in batches:
                assert (batches["Owl"].decisions.observations == 0.5).all()
                owls += len(batches["Owl"].decisions)
        assert game.specs["Owl"].branches == (4,)
    assert ids == {0, 1, 2} and owls > 10


@pytest.mark.parametrize(
    ("scene", "options"),
    [
        ("balance", {"agents": 20}),
        ("corridor", {"agents": 5}),
        ("forage", {"agents": 30, "parameters": {"episode_ticks": 90}}),
        ("recall", {"agents": 9}),
    ],
)
def test_rewards_add_up_to_the_games_own_log(
    scene: str, options: dict[str, Any], tmp_path: Path
) -> None:
    running, returns = Counter[int](), []
    with Game(scene, episode_log=tmp_path / "log.csv", **options) as game:
        ((name, spec),) = game.specs.items()
        batch = game.reset()[name]
        for _ in range(400):
            actions = Actions(continuous=[0.5] * spec.continuous, discrete=[1] * len(spec.branches))
            batch = game.step({name: actions})[name]
            ends = batch.terminals
            for agent, reward in zip(ends.ids[ends.seen].tolist(), ends.rewards[ends.seen]):
                returns.append(running.pop(agent, 0) + reward)
            running.update(dict(zip(batch.decisions.ids.tolist(), batch.decisions.rewards)))
    assert_logged(returns, tmp_path / "log.csv")


def test_an_opponent_is_shown_only_in_self_play() -> None:
    with Game("skirmish", opponent="scripted", aligned=True) as game:
        rows = game.reset()["Skirmish"].decisions
    assert rows.teams.tolist() == [0] * 4 and len(set(rows.groups)) == 1 and rows.groups[0] > 0
    with Game("skirmish", opponent="self", aligned=True) as game:
        assert sorted(game.reset()["Skirmish"].decisions.teams) == [0] * 4 + [1] * 3


def test_a_seed_repeats_everything_and_no_seed_goes_on() -> None:
    def luck(game: Game, **seed: int) -> list[float]:
        batches, seen = game.reset(**seed), []
        for _ in range(10):
            seen += batches["Counter"].decisions.observations[:, LUCK].tolist()
            batches = game.step(answer(batches))
        return seen

    with tally(seed=5) as game:
        first, later = luck(game), luck(game)
        assert first != later and first != luck(game, seed=2**64 - 1)
        assert (first, later) == (luck(game, seed=5), luck(game))


def test_arrays_outlive_the_step() -> None:
    with tally() as game:
        batches = game.reset()
        kept = batches["Counter"].decisions.observations
        before = kept.copy()
        for _ in range(3):
            batches = game.step(answer(batches))
    assert np.array_equal(kept, before)


def test_a_batch_may_be_larger_than_a_pipe() -> None:
    with tally(agents=150_000, aligned=True) as game:
        rows = game.step(answer(game.reset()))["Counter"].decisions
    assert np.array_equal(rows.observations[:, ID], rows.ids) and len(rows) == 150_000
    assert np.array_equal(rows.observations[~rows.first, ACTION], rows.ids[~rows.first] / 16)


def test_parameters_reach_the_first_episodes() -> None:
    def bonus(game: Game, **seed: int) -> float:
        return float(game.reset(**seed)["Counter"].decisions.observations[0, BONUS])

    with tally(aligned=True, parameters={"bonus": 1}) as game:
        assert bonus(game) == 1
        game.set_parameters({"bonus": 2})
        assert bonus(game) == bonus(game, seed=1) == 2
        game.set_parameters({"bonus": Uniform(3, 4)})
        drawn = [bonus(game, seed=1), *(bonus(game) for _ in range(200))]
        assert 3 <= min(drawn) < 3.1 and 3.9 < max(drawn) <= 4
        assert bonus(game, seed=1) == drawn[0] != bonus(game, seed=2)
        game.set_parameters({"bonus": Gaussian(10, 2)})
        drawn = [bonus(game) for _ in range(400)]
        assert (np.mean(drawn), np.std(drawn)) == pytest.approx((10, 2), abs=0.4)


def test_a_bad_parameter_is_refused_and_forgotten() -> None:
    with tally() as game:
        for bad in (float("nan"), 1e39, Uniform(2, 1), Gaussian(0, -1)):
            with pytest.raises(ValueError, match="`bonus` cannot be"):
                game.set_parameters({"bonus": bad})
        game.set_parameters({"bonsu": 1})
        with pytest.raises(GameError, match="did you mean `bonus`"):
            game.reset()
        game.step(answer(game.reset()))


def test_statistics_come_once_and_by_name() -> None:
    with tally(aligned=True) as game:
        batches, ended = game.reset(), 0
        assert game.take_statistics()["episode"].tolist()[:11] == [0] * 11
        assert game.take_statistics() == {}
        for _ in range(20):
            batches = game.step(answer(batches))
            ended += len(batches["Counter"].terminals)
        taken = game.take_statistics()
    assert len(taken["episode"]) == len(taken["Environment/Win Rate"]) == ended
    assert taken["episode"].max() > 5 and set(taken["Environment/Win Rate"]) == {0, 1}


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ({}, r"needs continuous actions of shape \(11, 1\)"),
        ({"Countess": Actions()}, r"behaviours are \['Counter'\]"),
        ({"Counter": np.zeros(3)}, "takes `throng.Actions`"),
        ({"Counter": Actions(continuous=np.zeros(12), discrete=[0, 0])}, r"not \(12,\)"),
        ({"Counter": Actions(continuous=np.nan, discrete=[0, 0])}, "finite numbers, but row 0"),
        ({"Counter": Actions(continuous="1", discrete=[0, 0])}, "cannot be of type"),
        ({"Counter": Actions(continuous=0, discrete=[0, 2])}, r"below \[3, 2\], but row 0"),
        ({"Counter": Actions(continuous=0, discrete=[-1, 0])}, "whole numbers"),
        ({"Counter": Actions(continuous=0, discrete=[0.5, 0])}, "whole numbers"),
        ({"Counter": Actions(continuous=0, discrete=[0, 0], declined=[3, 4])}, "of type"),
    ],
)
def test_bad_actions_are_refused_and_the_game_goes_on(actions: Any, cause: str) -> None:
    with tally(aligned=True) as game:
        batches = game.reset()
        with pytest.raises((ValueError, TypeError), match=cause):
            game.step(actions)
        assert len(game.step(answer(batches))["Counter"].decisions) == 11


@pytest.mark.parametrize(
    ("scene", "options", "cause"),
    [
        ("balanse", {}, "did you mean `balance`"),
        ("balance", {"agnets": 3}, "unexpected argument '--agnets"),
        ("balance", {"parameters": {"gravity": -1}}, "gravity"),
        ("balance", {"latency": "ready"}, "training needs a fixed latency"),
        ("balance", {"binary": "no-such-game"}, "there is no program `no-such-game`"),
    ],
)
def test_a_game_that_cannot_start_says_why(scene: str, options: Any, cause: str) -> None:
    with pytest.raises(GameError, match=cause):
        Game(scene, **options)


def test_a_file_is_found_again_after_a_change_of_folder(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (tmp_path / "-my ball é.ron").write_text('(version: 1, scene: "balance", agents: 3)')
    monkeypatch.chdir(tmp_path)
    with Game("-my ball é.ron") as game:
        monkeypatch.chdir("/")
        assert len(game.reset(seed=9)["Balance"].decisions) == 3


def test_nested_parameters_are_written_as_ron() -> None:
    parameters = {
        "rays": {"length": np.float32(4)},
        "patch.obstacles": ["Circle(at: (5, 5), radius: 1)"],
    }
    with Game("forage", agents=np.int64(2), parameters=parameters, aligned=True) as game:  # type: ignore[arg-type]
        assert len(game.reset()["Forage"].decisions) == 2
