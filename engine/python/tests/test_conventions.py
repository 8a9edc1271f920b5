"""What Gymnasium's users expect of seeds, of `num_envs` and of `render_mode`."""

import warnings
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from support import BONUS, TALLY, TARGET
from throng import Game, Uniform
from throng._seed import default_seed
from throng.gym import ThrongEnv, ThrongVectorEnv
from throng.sb3 import ThrongVecEnv

ID = "throng.gym:Throng-v0"
CLASSES = [ThrongEnv, ThrongVectorEnv, ThrongVecEnv]


def start(make: Any, scene: Any, **options: Any) -> bytes:
    """The first observation of a new environment."""
    with make(scene, agents=1, **options) as env:
        first = env.reset()
    return bytes((first if make is ThrongVecEnv else first[0]).tobytes())


def scene_file(folder: Path, keys: str, encoding: str = "utf-8") -> Path:
    path = folder / "mine.ron"
    path.write_text(f'(version: 1, scene: "balance", {keys})', encoding)
    return path


@pytest.mark.parametrize("make", CLASSES)
def test_environments_with_no_seed_differ(make: Any, tmp_path: Path) -> None:
    for scene in ("balance", scene_file(tmp_path, "")):
        assert start(make, scene) != start(make, scene, seed=None)


@pytest.mark.parametrize("make", CLASSES)
def test_the_seed_of_the_caller_or_of_their_file_holds(make: Any, tmp_path: Path) -> None:
    for seed in (0, 7):
        path = scene_file(tmp_path, f"seed: {seed}")
        assert start(make, path) == start(make, "balance", seed=seed)
    assert start(make, path, seed=8) == start(make, "balance", seed=8) != start(make, path)


@pytest.mark.parametrize(
    ("keys", "encoding", "has_seed"),
    [
        ("seed: Some(7)", "utf-8", True),
        ("seed /* mine */ : 7", "utf-8-sig", True),
        ("seed: 7", "utf-16", True),
        ("// :-(\r seed: 7", "utf-8", True),
        ("parameters: (episode_ticks: 99), /* ( /* ( */ ( */ seed: 7", "utf-8", True),
        ("seed: None", "utf-8", False),
        ("// seed: 7\n", "utf-8", False),
        ("/* /* */ seed: 7 */", "utf-16", False),
    ],
)
def test_a_file_is_read_as_the_game_reads_it(
    keys: str, encoding: str, has_seed: bool, tmp_path: Path
) -> None:
    path = scene_file(tmp_path, keys, encoding)
    assert (start(ThrongEnv, path) == start(ThrongEnv, "balance", seed=7)) == has_seed
    assert (default_seed(path) is None) == has_seed


@pytest.mark.parametrize(
    ("keys", "has_seed"),
    [
        ("parameters: (seed: 7)", False),
        (r'policy: "a \" seed: 7"', False),
        ('policy: r#"a " seed: 7"#', False),
        ('policy: "a//(.onnx", seed: 7', True),
        (r'policy: r"models\", seed: 7', True),
        ("parameters: (wall: '(', quote: '\"'), seed: 7", True),
    ],
)
def test_strings_and_parameters_hide_no_seed_and_give_none(
    keys: str, has_seed: bool, tmp_path: Path
) -> None:
    assert (default_seed(scene_file(tmp_path, keys)) is None) == has_seed


def test_a_file_that_only_the_game_can_read_keeps_its_seed(tmp_path: Path) -> None:
    scene_file(tmp_path, "seed: 7")
    elsewhere = ["sh", "-c", 'cd "$0" && exec "$THRONG_BINARY" "$@"', tmp_path]
    assert start(ThrongEnv, "mine.ron", binary=elsewhere) == start(ThrongEnv, "balance", seed=7)


def test_games_with_the_training_plugin_differ_too() -> None:
    guesser = TARGET / "debug" / "examples" / "plugin_test_game"
    first = start(ThrongVectorEnv, None, binary=guesser)
    assert first != start(ThrongVectorEnv, None, binary=guesser)


@pytest.mark.parametrize("make", [ThrongEnv, ThrongVectorEnv])
def test_np_random_seed_repeats_an_environment_that_had_no_seed(make: Any) -> None:
    with make("balance", agents=1) as env:
        first, _ = env.reset()
        assert first.tobytes() == start(make, "balance", seed=env.np_random_seed)


def test_environments_with_no_seed_draw_different_parameters() -> None:
    bonuses = []
    for _ in range(2):
        with ThrongVectorEnv("tally", binary=TALLY) as envs:
            observations, _ = envs.reset(options={"parameters": {"bonus": Uniform(0, 1)}})
        bonuses.append(observations[:, BONUS])
    assert not np.array_equal(*bonuses)


def test_the_batch_interface_keeps_the_scenes_seed() -> None:
    with Game("balance", agents=1, aligned=True) as game:
        first = game.reset()["Balance"].decisions.observations
    assert first.tobytes() == start(ThrongEnv, "balance", seed=0)


@pytest.mark.parametrize(
    ("options", "count"), [({"scene": "skirmish"}, 8), ({"scene": "balance", "agents": 3}, 3)]
)
def test_make_vec_warns_of_another_number_of_environments(options: Any, count: int) -> None:
    with pytest.warns(UserWarning, match=f"`num_envs` is 14, but there are {count} environments"):
        envs = gymnasium.make_vec(ID, 14, **options)
    envs.close()
    assert envs.num_envs == count


@pytest.mark.parametrize(("count", "options"), [(14, {"opponent": "self"}), (8, {"agents": 14})])
def test_make_vec_is_silent_when_it_gives_what_was_asked(count: int, options: Any) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        envs = gymnasium.make_vec(ID, count, scene="skirmish", render_mode=None, **options)
    envs.close()
    assert envs.num_envs == count


@pytest.mark.filterwarnings("ignore:.*(render|infinity)")
@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_render_mode_is_ignored_with_a_warning(make: Any) -> None:
    with pytest.warns(UserWarning, match="`render_mode='human'` is ignored"):
        env = make(ID, scene="balance", render_mode="human")
    env.reset()
    env.step(env.action_space.sample())
    assert env.render_mode is None
    assert env.render() is None
    env.close()


def test_stable_baselines3_may_pass_a_render_mode() -> None:
    with pytest.warns(UserWarning, match="is ignored"):
        own = ThrongVecEnv("balance", agents=2, render_mode="human")
    with pytest.warns(UserWarning, match="render_mode='rgb_array'"):
        made = make_vec_env(ID, 2, env_kwargs={"scene": "balance"})
    for envs in (own, made):
        assert np.shape(envs.reset()) == (2, 8)
        envs.close()


def test_a_step_limit_for_a_vector_environment_is_refused_with_advice() -> None:
    with pytest.raises(ValueError, match="`episode_ticks`"):
        gymnasium.make_vec(ID, 2, scene="balance", max_episode_steps=10)
