import pytest

from dawnbench.config import entries, settings, yaml_files
from dawnbench.config.composition import entry_config, harness_settings
from dawnbench.config.overrides import by_device, dotted_keys, route
from dawnbench.config.yaml_files import read_yaml
from dawnbench.system import UserError, paths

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
        overrides = route(arguments, entry)
        return entry_config(entry, overrides, harness_settings(overrides).smoke)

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


UNTIDY = """\
defaults:
  - optimizer: sgd
  - _self_
task: digits  # a comment
rate: 0.001
decay: 1
gap: "a\tb:\xa0"  # a:\xa0b
by_device:
  cpu:
    - entry.decay=0.001
smoke:
  rate: 0.001
"""


@pytest.mark.parametrize(
    "save",
    [
        lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("  ", "\t").encode(),
        lambda text: text.replace(": ", ":\t").replace("001\n", "001\t\n").encode(),
        lambda text: text.replace("0.001", "1e-3").encode(),
    ],
    ids=["Windows", "UTF-16", "tabs to indent", "tabs between", "exponents"],
)
def test_a_config_reads_the_same_however_it_was_saved(make_entry, save):
    folder = make_entry()
    (folder / "optimizer").mkdir()
    (folder / "config.yaml").write_bytes(save(UNTIDY))
    (folder / "optimizer" / "sgd.yaml").write_bytes(save("# @package _global_\nstep: 0.001\n"))
    entry = entries.find(str(folder))
    overrides = route([], entry, by_device(entry)["cpu"])
    numbers = dict.fromkeys(("rate", "decay", "step"), 0.001)
    assert entry_config(entry, overrides, True) == {
        "task": "digits",
        "gap": "a\tb:\xa0",
        **numbers,
    }
    assert read_yaml(folder / "config.yaml")["rate"] == 0.001


@pytest.mark.parametrize(
    ("argument", "hint"),
    [
        ("time_limt=5", "'time_limit'"),
        ("width=5", "'entry.width'"),
        ("entry.widht=5", "'entry.width'"),
        ("optimizer=adma", "no optimizer 'adma'. Did you mean 'adam'"),
        ("optimiser=adam", "mean 'optimizer'"),
        ("profiler=NSYS", "mean 'nsys'"),
        ("optimizer=../../other", "one file of the entry's"),
        ("runtime=podman", "docker"),
        ("task.target=0.1", "no key"),
        ("profiler.skip=3", "no key 'profiler.skip'"),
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


def multiplied(first, form, reference, joint=","):
    """Twelve levels, each of which refers nine times to the one before."""
    levels = (
        f"a{n}: &a{n} " + form.replace("_", joint.join([reference.replace("_", f"a{n - 1}")] * 9))
        for n in range(1, 12)
    )
    return "\n".join([f"a0: &a0 {first}", *levels])


@pytest.mark.parametrize(
    ("lines", "limit"),
    [
        (multiplied("1", "[_]", "*_"), "10,000 keys"),
        (multiplied("{k: 1}", "{<<: [_]}", "*_"), "10,000 keys"),
        (multiplied("x" * 10**5, "[_]", "*_").partition("a2")[0], "256 KiB of text"),
        (multiplied("x" * 10**5, "_", "${_}", "").partition("a2")[0], "256 KiB of text"),
        (multiplied("1", "[_]", "'${_}'"), "0.5 s or 256 MiB"),
        (multiplied("x", "_", "${_}", ""), "0.5 s or 256 MiB"),
        ("a: &a [*a]", "32 levels"),
        ("a: " + "{a: " * 50_000, "32 levels|nesting depth"),
        ("a: " + "[" * 40 + "]" * 40, "32 levels"),
        ("#" * 2**18, "256 KiB"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_config_that_expands_without_bound_is_refused(compose, monkeypatch, lines, limit):
    if "0.5 s" in limit:
        monkeypatch.setattr(yaml_files, "MAX_SECONDS", 0.5)
    with pytest.raises(UserError, match=limit):
        compose(text=f"task: digits\n{lines}\n")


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
        ("a:\n  b:\n\tc: 1", "line 4 with a tab"),
        ("a:\n\xa0\xa0b: 1", "no-break space .* line 3"),
        ("a:\n  b:\xa01", "no-break space .* line 3"),
        ("a: [1,\xa02]", "no-break space .* line 2"),
        ("a: [{b: 1, b: 2}]", "'b' comes twice at line 2"),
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
    overrides = route([f"entry.assets.model.run={path}"], entry)
    assert entry_config(entry, overrides, smoke=False)["assets"]["model"]["run"] == path


def test_every_setting_of_the_config_files_can_be_overridden():
    values = read_yaml(paths.CONF / "config.yaml") | {
        "runtime": read_yaml(paths.CONF / "runtime" / "auto.yaml"),
        "profiler": read_yaml(paths.CONF / "profiler" / "framework.yaml"),
    }
    assert set(settings.KEYS) == set(dotted_keys(values)) - {"defaults"}
