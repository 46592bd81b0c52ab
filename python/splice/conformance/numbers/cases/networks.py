"""Random graphs of many operators, which catch what a compiler does across operators."""

from splice.conformance.numbers.cases.case import Case, Outputs
from splice.conformance.numbers.cases.forms import forms
from splice.conformance.numbers.cases.motifs import MOTIFS
from splice.conformance.numbers.cases.network import Network

_MOST_ELEMENTS = 6000
_MOST_CHANNELS = 48


def _smaller(net: Network, x: int) -> int:
    while net.case.tensors[x].size > _MOST_ELEMENTS or net.shape(x)[3] > _MOST_CHANNELS:
        sizes = list(net.shape(x))
        axis = sizes.index(max(sizes))
        sizes[axis] //= 2
        x = net.move("SLICE", x, [0] * 4, sizes)
    return x


def _classifier(net: Network, x: int) -> list[int]:
    """The scores are an output too, or SOFTMAX would hide small errors in them."""
    case = net.case
    if case.flag():
        x = net.apply("MEAN", [x, case.ints([1, 2])], net.steps(-2, 2), keep_dims=0)
    else:
        x = net.move("RESHAPE", x, [net.shape(x)[0], -1])
    scores = net.dense(x, case.integer(2, 20))
    return [scores, net.squash("SOFTMAX", scores)][: case.integer(1, 2)]


def network(case: Case, dtype: str) -> Outputs:
    """A chain of motifs, with side branches and outputs taken from inside it.

    Those are what forbid a fusion: a tensor that would vanish has another reader.
    """
    net = Network(case, dtype)
    image = case.choice(1, 1, 1, 2), case.integer(2, 14), case.integer(2, 14)
    x = _smaller(net, net.input((*image, case.choice(3, net.channels(), net.channels()))))
    for _ in range(case.integer(1, 5)):
        x = _smaller(net, case.choice(*MOTIFS)(net, x))
    outputs = _classifier(net, x) if not case.integer(0, 5) else [x]
    results = [index for op in case.operators for index in op.outputs]
    inner = [i for i in results if len(net.shape(i)) == 4 and str(case.tensors[i].type) == dtype]
    for _ in range(case.choice(0, 0, 0, 1, 1, 2)):
        tapped = case.choice(*inner)
        outputs.append(tapped if case.flag() else case.choice(*MOTIFS)(net, _smaller(net, tapped)))
    return list(dict.fromkeys(outputs))


FORMS = forms(network, "float32 uint8", micro="int8 int16")
