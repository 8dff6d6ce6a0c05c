"""Study files and sweeps, as far as planning them."""

import pytest

from dawnbench.config import groups
from dawnbench.run.launchers import slurm
from dawnbench.studies import definition, points, sweeps
from dawnbench.system import UserError

SHIPPED = groups.names("study")


@pytest.fixture
def plan(tmp_path):
    def plan(text, *overrides, small=False):
        (path := tmp_path / "mine.yaml").write_bytes(text.encode() if type(text) is str else text)
        return points.of(definition.find(str(path), small, overrides), overrides)

    return plan


@pytest.mark.parametrize("small", [False, True])
@pytest.mark.parametrize("name", SHIPPED)
def test_every_point_of_a_shipped_study_composes_and_differs_from_the_rest(name, small):
    planned = points.of(definition.find(name, small, []), [])
    assert len({point.content for point in planned}) == len(planned) > 1
    for point in planned:
        assert point.config.settings.runs > 1
        if name != "loader":
            assert point.config.task.name == "cifar10"
            assert ("recipe=small" if small else "entry.depth=56") in point.overrides


@pytest.mark.parametrize("small", [False, True])
def test_the_loader_study_has_every_loader(small):
    planned = points.of(definition.find("loader", small, []), [])
    chosen = [each for point in planned for each in point.overrides if each.startswith("loader=")]
    assert sorted(chosen) == [f"loader={name}" for name in groups.names("loader")]


@pytest.mark.parametrize("name", SHIPPED)
def test_on_slurm_no_shipped_study_compares_points_on_gpus_with_points_on_none(name):
    planned = points.of(definition.find(name, False, []), [])
    assert len({slurm.gpus_for(point.config.settings) > 0 for point in planned}) == 1


@pytest.mark.parametrize(
    ("override", "values"),
    [
        ("a=64,256", ["64", "256"]),
        ("a=range(1,4)", ["1", "2", "3"]),
        ("a=choice(x,y,x)", ["x", "y"]),
        ("a=[1,2],[3]", ["[1,2]", "[3]"]),
        ("a=[1,2]", ["[1,2]"]),
        ("a='x, y'", ["'x, y'"]),
        ("output=runs,old", ["runs,old"]),
    ],
)
def test_a_sweep_is_read_as_hydra_reads_it(override, values):
    assert [choice.partition("=")[2] for choice in sweeps.choices(override)] == values


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("entry.hidden=range(1000000000000)", "1,000 runs"),
        ("entry.hidden=range(999) entry.epochs=range(999) entry.batch_size=range(999)", "1,000"),
        ("entry.hidden=range(500) runs=1000", "1,000 runs"),
        ("entry.hidden=shuffle(range(1000000000000))", "shuffle"),
        ("entry.hidden=range(3,1)", "no values"),
        ("entry.hidden=range(1,3,0)", "not a sweep"),
        ("entry.hidden=interval(0,1)", "does not list"),
        ("entry.hiden=1,2", "Did you mean 'entry.hidden'"),
        ("target=0.5,2", "'target=2'"),
    ],
)
def test_a_wrong_sweep_is_refused_with_its_cause(overrides, message):
    with pytest.raises(UserError, match=message):
        points.of(definition.of_sweep("digits-mlp"), overrides.split())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "key: value"),
        ("title: x", "entry: Field required"),
        ("schema: 2\nentry: digits-mlp", "schema"),
        ("entry: digits-mlp\npionts: {}", "pionts.*did you mean 'points'"),
        ("entry: digits-mlp\noverrides: &a [*a]", "32 levels"),
        (f"title: &a {'x' * 10**5}\noverrides: [*a, *a]", "256 KiB of text"),
        ("entry: digits-mlp\nthresholds: [94]", "thresholds"),
        ("entry: digits-mlp\npoints:\n  a: runs=1\n  a: runs=2", "'a' comes twice.*line 4"),
        ("entry: digits-mlp\noverrides: entry.x='open", "closing quotation"),
        ("entry: digits-mlp\noverrides: [entry.hidden=1,2]", "'2' is not an override"),
        ("entry: digits-mlp\ntune: [entry.hidden]", "`tune` names 'entry.hidden'"),
        ("entry: digits-mlp\npoints: {fast: ''}\ncombine: {b: [fast, fats]}", "mean 'fast'"),
        ("entry: digits-mlp\npoints: {a: 'runs=1,2', b: ''}\ncombine: {c: [a, b]}", "`tune`"),
        ("entry: digits-mlp\npoints: {a: output=a, b: output=b}", "one output="),
        ("entry: digits-mlp\n#" + "x" * 2**18, "256 KiB"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_wrong_file_is_refused_with_its_cause(plan, text, message):
    with pytest.raises(UserError, match=message):
        plan(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_stay_as_they_are_typed(plan, encoding):
    text = "entry: digits-mlp\r\npoints:\r\n\toff:\r\n\t1e-3: runs=2\r\n\tgrößer: runs=3\r\n"
    assert [point.name for point in plan(text.encode(encoding))] == ["off", "1e-3", "größer"]


def test_small_replaces_the_keys_that_it_has_and_the_command_line_comes_last(plan):
    text = "entry: digits-mlp\noverrides: runs=5 seed=3\npoints: {a: 'entry.hidden=1,2'}\n"
    text += "small: {overrides: runs=2}"
    assert [(p.config.settings.runs, p.config.settings.seed) for p in plan(text, small=True)] == [
        (2, None)
    ] * 2
    (point,) = plan(text, "entry.hidden=7", "runs=2")
    assert [trial.seed for trial in point.trials] == [3, 4]
    assert [len(point.trials) for point in plan(text, "smoke=true")] == [1, 1]


def test_a_run_is_known_by_its_content_and_not_by_its_name_or_spelling(plan, make_entry):
    def keys(words, code="", name="a"):
        make_entry(code, "task: digits\nsize: 1\n")
        (point,) = plan(f"entry: scripted\npoints: {{{name}: {words}}}")
        return [trial.key for trial in point.trials]

    first, second = keys("runs=2")
    assert first != second
    assert keys("entry.size=1 output=elsewhere", name="b") == [first]
    changes = ["entry.size=2", "seed=0", "target=0.5", "time_limit=9", "smoke=true", "gpus=2"]
    others = [*(keys(change)[0] for change in changes), *keys("runs=1", code="edited = True")]
    assert len({first, *others}) == len(others) + 1
