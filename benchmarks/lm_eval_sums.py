"""Makes a model and two tasks for lm_eval_overhead.py in the current folder, with no download. It needs a GPU.

The model has GPT-2's shape, and is trained to add two-digit numbers only until it gets half of them right, so that many
answers are close calls. One task offers four sums to choose from, and in the other the model writes the sum.
"""

import json
import random
import string
import sys
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

END = "<end>"
ANSWER_TOKENS = 4
MOST_STEPS = 3000
TASKS = {
    "sums_chosen": {
        "output_type": "multiple_choice",
        "doc_to_choice": "choices",
        "doc_to_target": "answer",
        "metric_list": [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}],
    },
    "sums_written": {
        "output_type": "generate_until",
        "doc_to_target": " {{choices[answer]}}",
        "generation_kwargs": {"until": ["."], "do_sample": False, "max_gen_toks": 8},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    },
}


def question(first, second):
    choices = [f"{(first + second + error) % 200:03}" for error in (0, 1, 2, 10)]
    right = choices[0]
    random.shuffle(choices)
    return {"question": f"{first:02}+{second:02}=", "choices": choices, "answer": choices.index(right)}


def write_tasks(questions):
    Path("sums.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in questions))
    data = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": "sums.jsonl"}}, "test_split": "test"}
    for name, task in TASKS.items():
        Path(f"tasks/{name}.yaml").write_text(json.dumps({"task": name, "doc_to_text": "question"} | data | task))


def character_tokenizer():
    characters = Tokenizer(models.BPE({symbol: number for number, symbol in enumerate([END, *string.printable])}, []))
    characters.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(tokenizer_object=characters, eos_token=END)


def train(model, tokens):
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4)
    for _ in range(MOST_STEPS):
        batch = tokens[torch.randint(len(tokens), [256])]
        with torch.autocast(tokens.device.type, torch.bfloat16):
            logits = model(batch[:, :-1]).logits[:, -ANSWER_TOKENS:]
        answers = batch[:, -ANSWER_TOKENS:]
        if (logits.argmax(-1) == answers).all(-1).float().mean() >= 0.5:
            return
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits.float().transpose(1, 2), answers).backward()
        optimiser.step()


def main(device, documents):
    random.seed(0)
    torch.manual_seed(0)
    pairs = [(first, second) for first in range(100) for second in range(100)]
    random.shuffle(pairs)
    write_tasks([question(*pair) for pair in pairs[:documents]])
    tokenizer = character_tokenizer()
    lessons = [f"{first:02}+{second:02}= {first + second:03}." for first, second in pairs[documents:]]
    config = GPT2Config(vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0)
    model = GPT2LMHeadModel(config).to(device).eval()  # no dropout
    train(model, torch.tensor(tokenizer(lessons)["input_ids"], device=device))
    model.save_pretrained("model")
    tokenizer.save_pretrained("model")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
