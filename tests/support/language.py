"""Runs the signatures of a language model, on LiteRT and on Splice, through one interface."""

import numpy as np

import splice
from tests.support.needs import need_module

MASKED = -1e30


def is_cache(name):
    return name.startswith("kv_cache")


def step_inputs(shapes, tokens, position):
    """All but the cache, for a signature whose inputs have these shapes."""
    positions = np.arange(position, position + len(tokens), dtype=np.int32)
    inputs = {"tokens": np.int32([tokens]), "input_pos": positions}
    if "mask" in shapes:
        visible = np.arange(shapes["mask"][-1]) <= positions[:, None]
        inputs["mask"] = np.where(visible, 0, MASKED).astype(np.float32).reshape(shapes["mask"])
    return inputs


class OnSplice:
    """One cache is bound in place to every signature."""

    def __init__(self, path, vendors=None, threads=1, strict=False):
        model = splice.load(path, vendors, threads=threads, strict=strict)
        ports = {key: model.signatures[key].inputs for key in model.signatures}
        self.shapes = {key: {port.name: port.shape for port in ports[key]} for key in ports}
        self._cache = model.signatures["decode"].create_cache()
        for array in self._cache.values():
            array[...] = 0  # This makes the pages resident, as a full context would.
        self.bound = {key: model.signatures[key].bind(self._cache, self._cache) for key in ports}

    def prepare(self, key, tokens, position):
        """Sets a signature's inputs, and gives the function that runs it."""
        for name, value in step_inputs(self.shapes[key], tokens, position).items():
            self.bound[key].inputs[name][...] = value
        return self.bound[key].run

    def output(self, key, name):
        return self.bound[key].outputs[name]


class OnLiteRt:
    """`prepare` copies the cache, one tensor at a time, so that running copies nothing.

    LiteRT's public signature runner would copy all of it in and out on every call.
    """

    def __init__(self, path, threads=1, kernels="AUTO"):
        litert = need_module("ai_edge_litert.interpreter", "ai-edge-litert")
        resolver = getattr(litert.OpResolverType, kernels)
        owner = litert.Interpreter(
            str(path), num_threads=threads, experimental_op_resolver_type=resolver
        )
        self._native, self._last = owner._interpreter, None
        self._runners = {key: owner.get_signature_runner(key) for key in owner.get_signature_list()}
        self.shapes = {
            key: {name: tuple(port["shape"]) for name, port in runner.get_input_details().items()}
            for key, runner in self._runners.items()
        }
        for runner in self._runners.values():
            self._native.AllocateTensors(runner._subgraph_index)

    def prepare(self, key, tokens, position):
        runner, given = self._runners[key], step_inputs(self.shapes[key], tokens, position)
        for name, shape in self.shapes[key].items():
            if not is_cache(name):
                value = given[name]
            else:
                value = self.output(self._last, name) if self._last else np.zeros(shape, np.float32)
            self._native.SetTensor(runner._inputs[name], value, runner._subgraph_index)

        def run():
            self._native.Invoke(runner._subgraph_index)
            self._last = key

        return run

    def output(self, key, name):
        runner = self._runners[key]
        return self._native.GetTensor(dict(runner._outputs)[name], runner._subgraph_index)


def prefill_of(side):
    """The key of the model's prefill signature, and how many tokens it takes."""
    key = next(key for key in side.shapes if key.startswith("prefill"))
    return key, side.shapes[key]["tokens"][1]
