"""What an installed wattline and a model's folder look like to vLLM. It imports no vLLM."""

import json

from support.wattline import PACKAGES, ROOT

VOCABULARY = 1000
GROUP = "vllm.general_plugins"


def install(folder):
    """Writes the entry points that pip would. Returns the variables with which vLLM finds them."""
    import tomllib  # From Python 3.11.

    ours = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    machine = {"vllm.platform_plugins": {"made_up": "support.vllm_install:platform"}}
    for name, groups in [("wattline", ours), ("made_up", machine)]:
        info = folder / f"{name}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        with open(info / "entry_points.txt", "w") as file:
            for group, points in groups.items():
                print(f"[{group}]", *map(" = ".join, points.items()), sep="\n", file=file)
    return {
        "PYTHONPATH": f"{folder}:{ROOT / 'tests'}:{PACKAGES}",
        "HF_HUB_OFFLINE": "1",
        "VLLM_NO_USAGE_STATS": "1",
        "VLLM_HOST_IP": "127.0.0.1",
        "VLLM_CACHE_ROOT": str(ROOT / "build/vllm-cache"),
        "CUDA_VISIBLE_DEVICES": "",
    }


def platform():
    return "support.vllm_platform.MadeUpPlatform"


def write_model(folder):
    """A Llama with no weights, whose words are t0, t1 and so on."""
    words = {f"t{number}": number for number in range(VOCABULARY)}
    files = {
        "config.json": {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "hidden_size": 64,
            "num_attention_heads": 1,
            "num_hidden_layers": 2,
            "vocab_size": VOCABULARY,
            "max_position_embeddings": 4096,
        },
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "WhitespaceSplit"},
            "model": {"type": "WordLevel", "vocab": words, "unk_token": "t0"},
        },
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "chat_template": "{% for each in messages %}{{ each.content }} {% endfor %}",
        },
    }
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder
