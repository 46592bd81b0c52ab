"""Chats with a .litertlm model, one line at a time. Needs `pip install tokenizers jinja2`."""

import argparse
import json
import sys

import numpy as np
from jinja2.sandbox import SandboxedEnvironment
from tokenizers import Tokenizer, decoders

import splice


class Context:
    """The tokens so far, and their KV cache, which both signatures update in place."""

    def __init__(self, model):
        prefill = model.signatures[min(k for k in model.signatures if k.startswith("prefill"))]
        decode = model.signatures["decode"]
        cache = decode.create_cache()
        self.prefill, self.decode = (s.bind(inputs=cache, outputs=cache) for s in (prefill, decode))
        self.mask = next((port for port in decode.inputs if port.name == "mask"), None)
        self.size = self.mask.shape[-1] if self.mask else cache["kv_cache_k_0"].shape[1]
        self.tokens = []

    def logits(self, tokens):
        """Scores the token that follows `tokens`. What is in the cache is not computed again."""
        same = (a == b for a, b in zip(self.tokens, tokens[:-1], strict=False))
        del self.tokens[[*same, False].index(False) :]
        chunk = self.prefill.inputs["tokens"].size
        while len(self.tokens) <= min(len(tokens) - 3, self.size - chunk):
            self._run(self.prefill, tokens[len(self.tokens) : -1][:chunk])
        for token in tokens[len(self.tokens) :]:
            self._run(self.decode, [token])
        return self.decode.outputs["logits"][0, -1]

    def _run(self, step, tokens):
        # A short chunk also writes later positions, which stay masked until they are rewritten.
        step.inputs["tokens"][0, : len(tokens)] = tokens
        positions = step.inputs["input_pos"]
        positions[:] = len(self.tokens) + np.arange(positions.size)
        if self.mask:
            step.inputs["mask"][:] = np.where(np.arange(self.size) > positions[:, None], -1e30, 0)
        step.run()
        self.tokens += tokens


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a .litertlm, .tflite or .splice file")
    parser.add_argument("--vendors", type=lambda names: names.split(","), help="as in acme,cpu")
    parser.add_argument("--tokenizer", metavar="BUNDLE", help="take it from this .litertlm file")
    parser.add_argument("--max-tokens", type=int, default=256, help="in one reply")
    options = parser.parse_args()
    model = splice.load(options.model, options.vendors)
    files = (splice.load(options.tokenizer) if options.tokenizer else model).metadata
    chat = json.loads(files.get("chat.json", "{}"))
    if "tokenizer.json" not in files or not chat.get("template"):
        sys.exit("the model lacks a tokenizer.json or a chat template; give --tokenizer")
    tokenizer = Tokenizer.from_buffer(files["tokenizer.json"])
    stops = [[tokenizer.token_to_id(t)] if isinstance(t, str) else t for t in chat["stop_tokens"]]
    jinja = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    start = t if isinstance(t := chat["start_token"] or "", str) else tokenizer.decode(t, False)
    template, context, messages = jinja.from_string(chat["template"]), Context(model), []
    for line in sys.stdin:
        messages.append({"role": "user", "content": line.strip()})
        prompt = template.render(messages=messages, add_generation_prompt=True, bos_token=start)
        tokens = tokenizer.encode(prompt, add_special_tokens=False).ids
        reply, stream = [], decoders.DecodeStream(skip_special_tokens=True)
        while len(reply) < options.max_tokens and not any(reply[-len(s) :] == s for s in stops):
            if len(tokens + reply) > context.size:
                sys.exit(f"\nthe model's context of {context.size} tokens is full")
            reply.append(int(context.logits(tokens + reply).argmax()))
            print(stream.step(tokenizer, reply[-1]) or "", end="", flush=True)
        print()
        messages.append({"role": "assistant", "content": tokenizer.decode(reply)})


if __name__ == "__main__":
    main()
