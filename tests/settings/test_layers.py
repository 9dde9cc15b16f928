import pytest

from orchestrator import InputError
from orchestrator.settings import layers, load_config, preset_names


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COUNCIL_STORE")
    monkeypatch.setattr(layers, "user_config", lambda: tmp_path / "user.toml")


def test_each_layer_outranks_the_ones_below(tmp_path, monkeypatch):
    seen = [load_config({}).max_tokens]
    for value, name in enumerate(["user.toml", "council.toml"], 1):
        (tmp_path / name).write_text(f"max_tokens = {value}")
        seen.append(load_config({}).max_tokens)
    (tmp_path / "named.toml").write_text("max_tokens = 3")
    seen.append(load_config({"config": "named.toml"}).max_tokens)
    monkeypatch.setenv("COUNCIL_MAX_TOKENS", "4")
    seen += [load_config({"config": "named.toml", "max_tokens": flag}).max_tokens for flag in (None, 5)]

    assert seen == [None, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "text",
    [
        'store = "x.db"',
        'prompts = "."',
        '[providers.openai]\nbase_url = "http://127.0.0.1:1"',
        '[providers.ollama]\napi_key_env = "HOME"',
    ],
)
def test_a_found_file_cannot_direct_keys_or_writes(tmp_path, text):
    (tmp_path / "council.toml").write_text(text)
    with pytest.raises(InputError, match=r"pass it with --config council\.toml"):
        load_config({})

    assert load_config({"config": "council.toml"}) != load_config({}, use_found=False)


def test_a_key_does_not_follow_a_providers_name_to_another_endpoint(tmp_path):
    (tmp_path / "user.toml").write_text('[providers.lab]\nbase_url = "http://127.0.0.1:1"\napi_key_env = "LAB_KEY"')
    moved = load_config({"config": {"providers": {"lab": {"base_url": "http://127.0.0.1:2"}}}})
    tuned = load_config({"config": {"providers": {"lab": {"max_concurrency": 2}}}})

    assert (moved.provider("lab").api_key_env, tuned.provider("lab").api_key_env) == (None, "LAB_KEY")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[retry]\natempts = 2", "attempts"),
        ('pool = ["sonnet"]', "provider/model"),
        ('[providers.lab]\nbase_url = "http://me:hunter2@127.0.0.1"', "no password"),
        ('[providers.lab]\napi_key_env = "sk-hunter2"', "not the key itself"),
        ('[models."a/b"]\ninput_price = 1', "both input_price and output_price"),
        ('preset = "nope"', "architecture"),
        ("max_cost = nan", "max_cost"),
    ],
)
def test_a_bad_config_names_the_cure_and_repeats_no_secret(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=message) as error:
        load_config({"config": "bad.toml"})

    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_seats_a_council(name):
    config = load_config({"preset": name})

    assert len({lens.name for lens in config.lenses}) == 3
    assert len(config.rubric) == 5
