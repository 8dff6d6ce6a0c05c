import pytest

from dawnbench import config, entries
from dawnbench.errors import UserError

CONFIG = """
defaults: [optimizer: sgd, _self_]
task: digits
rate: 1e-3
width: 8
label: w${width}
smoke: {width: 2, rate: 1}
"""


@pytest.fixture
def compose(make_entry):
    def call(*arguments, text=CONFIG):
        folder = make_entry(config="")
        (folder / "config.yaml").write_bytes(text.encode())
        (folder / "optimizer").mkdir(exist_ok=True)
        for name in ("sgd", "adam"):
            (folder / "optimizer" / f"{name}.yaml").write_text(f"name: {name}")
        entry = entries.find(str(folder))
        overrides = config.route(arguments, entry)
        return config.entry_config(entry, overrides, config.settings(overrides).smoke)

    return call


def test_groups_go_by_their_bare_names_and_values_under_entry(compose):
    assert compose("optimizer=adam", "entry.width=64", "+entry.extra=[1,2]", "runs=2") == {
        "optimizer": {"name": "adam"},
        "task": "digits",
        "rate": 0.001,
        "width": 64,
        "label": "w64",
        "extra": [1, 2],
    }


def test_an_override_wins_over_the_smoke_block(compose):
    values = compose("smoke=true", "entry.rate=0.5")
    assert (values["rate"], values["width"], values["label"]) == (0.5, 2, "w2")


def test_a_config_saved_on_windows_reads_the_same(compose):
    assert compose(text="\ufeff" + CONFIG.replace("\n", "\r\n")) == compose()


@pytest.mark.parametrize(
    ("argument", "hint"),
    [
        ("time_limt=5", "'time_limit'"),
        ("width=5", "'entry.width'"),
        ("entry.widht=5", "'entry.width'"),
        ("optimizer=adma", "adam"),
        ("optimizer=../../other", "one file of the entry's"),
        ("runtime=podman", "docker"),
        ("task.target=0.1", "no key"),
        ("runs=0", "runs"),
        ("time_limit=true", "time_limit"),
        ("smoke", "key=value"),
        ("price_per_hour=true", "a number"),
        ("runs=1,2", "several values"),
        ("entry.label=é", "quote text"),
    ],
)
def test_a_wrong_override_is_refused_with_a_hint(compose, argument, hint):
    with pytest.raises(UserError, match=hint):
        compose(argument)


BOMB = "a0: &a0 [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"a{n}: &a{n} [{','.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("key: ${oc.env:HOME}", "environment variables"),
        ("name: oc.env\nkey: ${${name}:HOME}", "environment variables"),
        ("hydra: {searchpath: ['pkg://this']}", "Hydra itself"),
        ("defaults: [../secrets]", "inside the entry"),
        ("key: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("key: [1", "line"),
        ("on: 1", "Quote keys"),
        (BOMB, "10,000"),
    ],
)
def test_an_entrys_config_is_data(compose, lines, cause):
    with pytest.raises(UserError, match=cause):
        compose(text=f"task: digits\n{lines}\n")


def test_a_config_without_a_task_says_what_to_add(compose):
    with pytest.raises(UserError, match="task: cifar10"):
        compose(text="width: 1")


@pytest.mark.parametrize("path", ["~/runs/one", "/data/José (2)/one"])
def test_a_runs_folder_needs_no_quotes(make_entry, path):
    text = "task: digits\nassets: {model: {entry: other, run: null}}"
    entry = entries.find(str(make_entry(config=text)))
    overrides = config.route([f"entry.assets.model.run={path}"], entry)
    assert config.entry_config(entry, overrides, smoke=False)["assets"]["model"]["run"] == path
